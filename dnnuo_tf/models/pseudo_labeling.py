from typing import Any

import keras

from dnnuo_tf.layers import PseudoLabelCost
from dnnuo_tf.models import graph
from dnnuo_tf.models.base import Batch
from dnnuo_tf.models.losses import probabilities
from dnnuo_tf.models.supervised import Supervised


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class PseudoLabeling(Supervised):
    """Trains a classifier toward its own predictions, rounded (Lee, 2013).

    A prediction used as its own label gives no gradient, so the labels are
    rounded toward 0 and 1, gradually, while their weight rises from 0.

    Args:
        backbone: A Functional or Sequential classifier, trained in place.
        weight: The final weight of the unlabelled rows' cross-entropy.
        sharpness: The final exponent of the probabilities in a label.
        ramp_steps: The steps over which both rise.
    """

    def __init__(
        self,
        backbone: keras.Model,
        weight: float = 1.0,
        sharpness: float = 4.0,
        ramp_steps: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, **kwargs)
        self.cost = PseudoLabelCost(weight, sharpness, ramp_steps, name="pseudo_label")

    def call(self, inputs: Any, training: bool = False) -> Any:
        batch = Batch.of(inputs)
        outputs = self.backbone(batch.labeled, training=training)
        if training:
            own = batch.unlabeled is None
            guess = outputs if own else graph.call_aside(self.backbone, batch.unlabeled)
            self.cost([probabilities(guess, self.loss)] * 2, training=True)
        return outputs

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.cost.settings()}
