from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import PseudoLabelCost
from dnnuo_tf.models import graph
from dnnuo_tf.models.backbone import (
    build_backbone,
    check_backbone,
    check_input_shape,
    mixed_policy,
)
from dnnuo_tf.models.base import Batch, SemiSupervisedModel
from dnnuo_tf.models.losses import probabilities


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class CoTraining(SemiSupervisedModel):
    """One classifier a view, each trained toward their joint prediction.

    Each backbone gets the compiled loss on the labelled rows. On the others
    its label is the product of all the views' probabilities, normalised (Blum
    and Mitchell, 1998). The model predicts the mean of the backbones' outputs.

    Args:
        backbones: Two or more classifiers, trained in place. The input is a
            list with one array for each, or one array that they all take.
        weight: The final weight of the unlabelled rows' cross-entropy.
        sharpness: The final exponent of the joint probabilities in a label.
        ramp_steps: The steps over which both rise.
    """

    def __init__(
        self,
        backbones: Sequence[keras.Model],
        weight: float = 1.0,
        sharpness: float = 1.0,
        ramp_steps: int = 1000,
        **kwargs: Any,
    ) -> None:
        if not isinstance(backbones, Sequence) or len(backbones) < 2:
            raise ValueError(
                f"`backbones` must list two or more. Received: {backbones}"
            )
        backbones = [check_backbone(model, "backbones") for model in backbones]
        kwargs.setdefault("dtype", mixed_policy(backbones[0]))
        super().__init__(**kwargs)
        self.backbones = backbones
        self.cost = PseudoLabelCost(weight, sharpness, ramp_steps, name="agreement")

    def _views(self, x: Any) -> list[tuple[keras.Model, Any]]:
        is_list = isinstance(x, list | tuple) and not isinstance(x[0], int | None)
        views = x if is_list else [x] * len(self.backbones)
        if len(views) != len(self.backbones):
            raise ValueError(
                f"The input must be one array, or {len(self.backbones)}: one for each "
                f"backbone. Received: {len(views)}"
            )
        return list(zip(self.backbones, views, strict=True))

    def _build_network(self, input_shape: Any) -> tuple:
        shapes = {build_backbone(*pair) for pair in self._views(input_shape)}
        if len(shapes) > 1:
            raise ValueError(f"The backbones' outputs must agree. Received: {shapes}")
        return shapes.pop()

    def _check_shape(self, shape: Any) -> None:
        check_input_shape(self._built_shapes.input, shape)

    def call(self, inputs: Any, training: bool = False) -> Any:
        batch = Batch.of(inputs)
        outputs = [
            model(x, training=training) for model, x in self._views(batch.labeled)
        ]
        if training:
            self._each_view = lambda: outputs
            guesses = outputs
            if batch.unlabeled is not None:
                guesses = [graph.call_aside(*p) for p in self._views(batch.unlabeled)]
            each = ops.stack([probabilities(guess, self.loss) for guess in guesses])
            joint = ops.softmax(ops.sum(ops.log(each + 1e-30), axis=0, keepdims=True))
            self.cost([each, joint], training=True)
        return sum(outputs) / len(outputs)

    def _supervised_outputs(self, y_pred: Any) -> list:
        return self._each_view()

    def inference_model(self) -> keras.Model:
        """Returns the mean of the backbones, as a model with no training state."""
        inputs = keras.tree.map_shape_structure(
            lambda shape: keras.Input(shape[1:]), self._built_shapes.input
        )
        outputs = [graph.for_inference(model)(x) for model, x in self._views(inputs)]
        return keras.Model(inputs, keras.layers.Average()(outputs), name=self.name)

    def get_config(self) -> dict[str, Any]:
        backbones = keras.saving.serialize_keras_object(list(self.backbones))
        return {**super().get_config(), "backbones": backbones, **self.cost.settings()}
