from typing import Any

import keras

from dnnuo_tf.models import graph
from dnnuo_tf.models.backbone import (
    build_backbone,
    check_backbone,
    check_input_shape,
    mixed_policy,
)
from dnnuo_tf.models.base import Batch, SemiSupervisedModel


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Supervised(SemiSupervisedModel):
    """A backbone trained on the labelled rows alone: the baseline for the others.

    It takes the same data and makes as many steps as they do.

    Args:
        backbone: A Functional or Sequential model with one output, which is
            trained in place.
    """

    def __init__(self, backbone: keras.Model, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", mixed_policy(check_backbone(backbone)))
        super().__init__(**kwargs)
        self.backbone = backbone

    def _build_network(self, input_shape: Any) -> tuple:
        return build_backbone(self.backbone, input_shape)

    def _check_shape(self, shape: Any) -> None:
        check_input_shape([x.shape for x in self.backbone.inputs], shape)

    def call(self, inputs: Any, training: bool = False) -> Any:
        return self.backbone(Batch.of(inputs).labeled, training=training)

    def inference_model(self) -> keras.Model:
        """Returns the backbone's own layers as a model with no training state."""
        if not self.backbone.built:
            raise ValueError(
                "The backbone is not built. Train it, or give it an `Input`."
            )
        return graph.for_inference(self.backbone)

    def get_config(self) -> dict[str, Any]:
        backbone = keras.saving.serialize_keras_object(self.backbone)
        return {**super().get_config(), "backbone": backbone}
