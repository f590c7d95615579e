"""What changes as training goes on."""

from collections.abc import Callable
from typing import Any

import keras

from dnnuo_tf.layers.objective import Objective


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class LateLinearDecay(keras.optimizers.schedules.LearningRateSchedule):
    """A constant rate that falls linearly to 0 over the last `decay` of `steps`.

    Any later step gets a tenth of the rate, so that a finished model can train on.
    """

    def __init__(self, rate: float, steps: int, decay: float) -> None:
        self.rate, self.steps, self.decay = rate, steps, decay

    def __call__(self, step: Any) -> Any:
        left = 1 - keras.ops.cast(step, "float32") / self.steps
        share = keras.ops.clip(left / max(self.decay, 1e-9), 0, 1)
        return self.rate * keras.ops.where(left < 0, 0.1, share)

    def get_config(self) -> dict[str, Any]:
        return {"rate": self.rate, "steps": self.steps, "decay": self.decay}


class WeightSchedule(keras.callbacks.Callback):
    """Sets an unsupervised term's weight before each epoch.

    Args:
        layer: The layer that adds the term, such as `model.heads[0]`.
        schedule: Takes the epoch, counted from 0, and returns the weight.
    """

    def __init__(self, layer: Objective, schedule: Callable[[int], float]) -> None:
        super().__init__()
        self.layer, self.schedule = layer, schedule

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.layer.weight = self.schedule(epoch)
