"""What changes as training goes on."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.feed import Feed
from dnnuo_tf.layers.objective import Objective
from dnnuo_tf.models.callbacks import FeedCallback
from dnnuo_tf.models.ladder import LadderNetwork
from dnnuo_tf.training.guesses import guess_labels, relabel
from dnnuo_tf.training.recipes import Recipe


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
    """Adds guesses to the real labels, in the epochs that a recipe names.

    Each epoch's labels follow from the data and the model's weights, so a
    resumed run gets the same ones.
    """

    def __init__(self, recipe: Recipe, x: Any, y: np.ndarray) -> None:
        super().__init__()
        self.recipe, self.x, self.y = recipe, x, y

    def before_fit(self, feed: Feed, initial_epoch: int, epochs: int) -> int:
        if self.recipe.relabel and not isinstance(self.model, LadderNetwork):
            raise ValueError(
                "`relabel` needs a `LadderNetwork`. Received: "
                f"{type(self.model).__name__}"
            )
        assert feed.sampler is not None
        self.sampler = feed.sampler
        return initial_epoch

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        y = self._labels(epoch)
        index = np.flatnonzero(y >= 0)
        self.sampler.x_labeled, self.sampler.y = rows.view(self.x, index), y[index]

    def _labels(self, epoch: int) -> np.ndarray:
        recipe = self.recipe
        if epoch >= max(round((1 - recipe.relabel) * recipe.epochs), 1):
            return relabel(self.model, self.x, self.y)
        if recipe.guess and (
            recipe.guess_epochs is None or epoch < recipe.guess_epochs
        ):
            return self._first_guess
        return self.y

    @functools.cached_property
    def _first_guess(self) -> np.ndarray:
        assert self.recipe.guess
        return guess_labels(self.x, self.y, self.recipe.guess, self.recipe.guess_share)
