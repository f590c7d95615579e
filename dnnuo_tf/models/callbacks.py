"""The callbacks that `fit` itself relies on."""

from typing import Any

import keras

from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.data.batches.sampler import BatchSampler
from dnnuo_tf.layers.objective import FiniteSteps, LossTerm


class DataCallback(keras.callbacks.Callback):
    """A callback that needs the training data, or decides where training starts."""

    def before_fit(self, data: FitData, initial_epoch: int, epochs: int) -> int:
        """Runs once the model is built, and returns the epoch to start from."""
        return initial_epoch


class RowOrder(keras.callbacks.Callback):
    """Ties each epoch's order of rows to a state that checkpoints hold."""

    def __init__(self, sampler: BatchSampler, generator: Any) -> None:
        super().__init__()
        self.sampler, self.generator = sampler, generator

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        seed, count = keras.ops.convert_to_numpy(self.generator.next()).tolist()
        self.sampler.begin(epoch, (seed, count))

    def on_train_end(self, logs: Any = None) -> None:
        self.sampler.end()


class StopOnNaN(keras.callbacks.Callback):
    """Raises, with the term's name, after an epoch whose loss was not finite."""

    def __init__(self, loss: FiniteSteps) -> None:
        super().__init__()
        self.loss = loss

    def on_test_begin(self, logs: Any = None) -> None:
        # Validation is about to reset the counts.
        if not self.loss.failures or self.model.stop_training:
            return
        first = {
            f"`{metric.name}`"
            for metric in self.model.metrics
            if isinstance(metric, LossTerm) and metric.failures >= self.loss.failures
        }
        names = ", ".join(sorted(first)) or "`supervised`"
        raise FloatingPointError(
            f"Training stopped: the loss term {names} became NaN or infinite. Scale "
            "the inputs, or lower the learning rate or that term's weight."
        )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.on_test_begin()
