import math
from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.objective import Objective


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class AuxiliaryHead(Objective):
    """Makes a hidden layer predict a target: adds `(weight / 2) ‖T(h) - target‖²`.

    `T` is an affine map, learned from zero. The squared error is summed over
    components, averaged over the batch, and logged under the layer's name.
    The layer is called on `[h, target]` and returns `h` unchanged: use that
    output, since a Functional model drops a layer that leads nowhere.

    Args:
        weight: The factor λ. Assign to the attribute between epochs to change
            it; nothing is recompiled.
        pooling: How a sequence or feature map becomes a vector: `"flatten"`,
            `"average"` (over unmasked positions), or `"auto"`, which flattens
            if the shape is fixed and holds at most 65,536 values.

    Example:

    >>> inputs = keras.Input((8,))
    >>> h = keras.layers.Dense(4)(inputs)
    >>> AuxiliaryHead(weight=0.5)([h, inputs]).shape
    (None, 4)
    """

    def __init__(
        self, weight: float = 1.0, pooling: str = "auto", **kwargs: Any
    ) -> None:
        super().__init__(weight, **kwargs)
        self.pooling = arguments.one_of(
            "pooling", pooling, ("auto", "flatten", "average")
        )
        self.supports_masking = True

    def build(self, input_shape: Any) -> None:
        hidden, target = arguments.pair_shapes(
            "AuxiliaryHead", "h, target", input_shape
        )
        size = None if None in hidden else math.prod(hidden)
        if self.pooling == "auto":
            self._flatten = size is not None and size <= 65_536
        else:
            self._flatten = self.pooling == "flatten"
        width = size if self._flatten or not hidden else hidden[-1]
        if not hidden or width is None or len(target) != 1 or target[0] is None:
            raise ValueError(
                "`h` must have rank 2 or more and a known size, and `target` the "
                f"shape (batch, components). Received: input_shape={input_shape}"
            )
        # A random map would begin with a large error that `h` can only lower by
        # shrinking, which kills ReLU units.
        self.kernel = self.add_weight(
            name="kernel", shape=(width, target[0]), initializer="zeros"
        )
        self.bias = self.add_weight(
            name="bias", shape=target, initializer="zeros", autocast=False
        )

    def call(self, inputs: Any, mask: Any = None) -> Any:
        hidden, target = inputs
        if tuple(target.shape[1:]) != tuple(self.bias.shape):
            raise ValueError(
                f"This head was built for targets of {self.bias.shape[0]} "
                f"components. Received: target.shape={target.shape}"
            )
        vector = self._pool(hidden, mask[0] if mask else None)
        predicted = ops.matmul(vector, ops.cast(self.kernel, vector.dtype))
        target = ops.stop_gradient(ops.cast(target, self.variable_dtype))
        error = ops.cast(predicted, self.variable_dtype) + self.bias - target
        self.add_cost(0.5 * ops.sum(ops.square(error), axis=-1))
        return hidden

    def _pool(self, hidden: Any, mask: Any) -> Any:
        x = ops.cast(hidden, self.compute_dtype)
        positions = tuple(range(1, len(x.shape) - 1))
        if not positions:
            return x
        present = ops.ones_like(x[..., 0]) if mask is None else ops.cast(mask, x.dtype)
        present = ops.expand_dims(present, -1)
        if self._flatten:
            return ops.reshape(x * present, (-1, self.kernel.shape[0]))
        share = ops.mean(present, positions)
        return ops.divide_no_nan(ops.mean(x * present, positions), share)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return previous_mask[0] if previous_mask else None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pooling": self.pooling}
