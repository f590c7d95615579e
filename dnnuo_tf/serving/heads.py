"""The layers that turn a network's outputs into answers to act on."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.familiarity import landmarks


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Calibration(keras.Layer):
    """Turns probabilities `p` into `class_weights * p ** sharpness`, normalised."""

    def __init__(
        self, sharpness: float, class_weights: Sequence[float], **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.sharpness, self.class_weights = sharpness, tuple(class_weights)

    def call(self, inputs: Any) -> Any:
        offsets = np.log(np.add(self.class_weights, 1e-30), dtype="float32")
        return ops.softmax(self.sharpness * ops.log(inputs + 1e-30) + offsets)

    def get_config(self) -> dict[str, Any]:
        config = {"sharpness": self.sharpness, "class_weights": self.class_weights}
        return {**super().get_config(), **config}


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Familiarity(keras.Layer):
    """Says from 0 to 1 how like the labelled classes a row is.

    A row takes the level of the anchors near it, less how far it lies beyond the
    reach of every class's centre. The weights are a `Projection` and `Landmarks`.

    Args:
        shapes: Those of the weights, by name.
        unit_length: Whether projected rows are scaled to length 1.
    """

    def __init__(
        self, shapes: dict[str, Sequence[int]], unit_length: bool, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self._shapes = lambda: shapes
        self.unit_length = unit_length
        for name in sorted(shapes):
            weight = self.add_weight(
                name=name, shape=shapes[name], initializer="zeros", trainable=False
            )
            setattr(self, name, weight)
        self.built = True

    @classmethod
    def of(cls, guess: Guess) -> Self:
        arrays = {**guess.space.projection._asdict(), **landmarks(guess)._asdict()}
        layer = cls({name: a.shape for name, a in arrays.items()}, guess.space.is_wide)
        layer.set_weights([arrays[name] for name in sorted(arrays)])
        return layer

    def call(self, inputs: Any) -> Any:
        x = ops.matmul(
            ops.reshape(inputs, (-1, self.mean.shape[0])) - self.mean, self.axes
        )
        x = ops.normalize(x) if self.unit_length else x

        def distances(points: Any) -> Any:
            lengths = ops.sum(ops.square(x), 1, keepdims=True) + ops.sum(
                ops.square(points), 1
            )
            return lengths - 2 * ops.matmul(x, ops.transpose(points))

        level = ops.sum(
            ops.softmax(-10 * distances(self.anchors)) * self.levels, axis=1
        )
        beyond = ops.relu(ops.min(distances(self.centres), axis=1) - self.reach[0])
        return ops.sigmoid(2 + level - beyond / self.reach[1])[:, None]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], 1)

    def get_config(self) -> dict[str, Any]:
        config = {"shapes": self._shapes(), "unit_length": self.unit_length}
        return {**super().get_config(), **config}
