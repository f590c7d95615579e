"""What changes as training goes on."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.feed import Feed
from dnnuo_tf.layers.objective import Objective
from dnnuo_tf.models.callbacks import FeedCallback


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class LateLinearDecay(keras.optimizers.schedules.LearningRateSchedule):
    """A constant rate that falls linearly to 0 over the last `decay` of `steps`."""

    def __init__(self, rate: float, steps: int, decay: float) -> None:
        self.rate, self.steps, self.decay = rate, steps, decay

    def __call__(self, step: Any) -> Any:
        left = 1 - keras.ops.cast(step, "float32") / self.steps
        return self.rate * keras.ops.clip(left / max(self.decay, 1e-9), 0, 1)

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


class GuessedLabels(FeedCallback):
    """Has guessed labels stand in for the real ones in the first epochs.

    Args:
        x: All rows.
        guess: Returns their class numbers, -1 where there is no guess. It is
            not called if training resumes after those epochs.
        epochs: How many epochs; `None` for all.
    """

    def __init__(
        self, x: Any, guess: Callable[[], np.ndarray], epochs: int | None
    ) -> None:
        super().__init__()
        self.x, self.guess, self.epochs = x, guess, np.inf if epochs is None else epochs

    def before_fit(self, feed: Feed, initial_epoch: int, epochs: int) -> int:
        assert feed.sampler is not None
        self.sampler = feed.sampler
        self.real = self.guessed = feed.sampler.x_labeled, feed.sampler.y
        if initial_epoch < min(self.epochs, epochs):
            y = self.guess()
            index = np.flatnonzero(y >= 0)
            self.guessed = rows.view(self.x, index), y[index]
        return initial_epoch

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        labeled = self.guessed if epoch < self.epochs else self.real
        self.sampler.x_labeled, self.sampler.y = labeled
