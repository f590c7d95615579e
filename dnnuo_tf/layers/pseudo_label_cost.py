from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.objective import Objective


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class PseudoLabelCost(Objective):
    """Adds the cross-entropy of a prediction against a rounded guess.

    It is called on `[prediction, guess]`, two tensors of class probabilities,
    returns `prediction`, and logs the term under its name. The label is
    `q ∝ guess ** exponent`, and passes no gradient. Over the first
    `ramp_steps` training calls, the weight rises from 0 to `weight` and the
    exponent from 1 to `sharpness`.

    Args:
        weight: The final factor λ.
        sharpness: The final exponent: 1 leaves the guess as it is, and a large
            one rounds it to 0 and 1.
        ramp_steps: The length of the ramp; 0 for none.
    """

    def __init__(
        self,
        weight: float = 1.0,
        sharpness: float = 2.0,
        ramp_steps: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, **kwargs)
        self.sharpness = arguments.non_negative("sharpness", sharpness)
        self.ramp_steps = int(arguments.non_negative("ramp_steps", ramp_steps))
        self.steps = self.add_state("steps", (), 0.0)

    def call(self, inputs: Any, training: bool = False) -> Any:
        # The floor keeps logarithms finite where a probability has underflowed.
        prediction, guess = (
            ops.log(ops.cast(p, self.variable_dtype) + 1e-30) for p in inputs
        )
        progress = (
            ops.minimum(self.steps / self.ramp_steps, 1) if self.ramp_steps else 1
        )
        if training:
            self.steps.assign(self.steps + 1)
        exponent = 1 + progress * (self.sharpness - 1)
        label = ops.stop_gradient(ops.softmax(exponent * guess))
        self.add_cost(-progress * ops.sum(label * prediction, axis=-1))
        return inputs[0]

    def settings(self) -> dict[str, Any]:
        """Returns the arguments that a model passes on to this layer."""
        ramp = {"sharpness": self.sharpness, "ramp_steps": self.ramp_steps}
        return {"weight": self._initial_weight, **ramp}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.settings()}
