"""Times the way to 1.1% test error on MNIST with 100 labels. Run it on an idle machine.

python -m benchmarks.race [SEED ...]

A machine's speed drifts in the hour that the plain ladder takes. So its whole run
gives only its epochs, and two of those are timed straight after ours.
"""

import sys
import time
from collections.abc import Callable

import keras

import dnnuo_tf as dn
from benchmarks import measures, records
from benchmarks.mnist import error, load
from benchmarks.plain_ladder import PlainLadder
from benchmarks.speed import LOSS, PAPER

GOAL = 1.1


class Finish(keras.callbacks.Callback):
    """Stops training at the goal. Its clock runs from now, except while it measures."""

    def __init__(self, measure: Callable[[keras.Model], float]) -> None:
        super().__init__()
        self.measure, self.start, self.times = measure, time.perf_counter(), []

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self.times.append(time.perf_counter() - self.start)
        reached = self.measure(self.model)
        self.result = {"epochs": epoch + 1, "error": reached}
        self.model.stop_training = reached <= GOAL
        self.start = time.perf_counter() - self.times[-1]


def plain(x, y, x_test, y_test, seed: int, epochs: int | None = None) -> Finish:
    """The paper's recipe on the plain ladder, or only its first `epochs`."""
    recipe = dn.training.RECIPES["ladder-paper"]
    x, x_test = (images.reshape(len(images), -1) for images in (x, x_test))
    finish = Finish(
        lambda model: measures.percent(model.classify(x_test, x[:10_000]) != y_test)
    )
    keras.utils.set_random_seed(seed)
    model = PlainLadder(PAPER, recipe.options["denoising_weights"])
    data = dn.data.semi_supervised_dataset(
        x[y >= 0], y[y >= 0], x, recipe.batch_size, seed=seed
    )
    steps = recipe.epochs * len(data)
    rate = dn.training.LateLinearDecay(recipe.learning_rate, steps, recipe.decay)
    model.compile(keras.optimizers.Adam(rate, epsilon=1e-8), LOSS)
    epochs = epochs or recipe.epochs
    model.fit(data, epochs=epochs, callbacks=[finish], shuffle=False, verbose=0)
    return finish


def best(x, y, x_test, y_test, seed: int) -> Finish:
    """`ladder-best` at two thirds of its length, with as much weight decay in all."""
    recipe = dn.training.RECIPES["ladder-best"].replace(epochs=40, weight_decay=0.075)
    finish = Finish(lambda model: error(model, x_test, y_test))
    dn.training.train(recipe, x, y, seed=seed, callbacks=[finish], verbose=0)
    return finish


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or [0, 1]):
        task = *load("mnist", 100, seed), seed
        if not records.read("race", seed=seed, runner="plain"):
            records.append("race", seed=seed, runner="plain", **plain(*task).result)
        if not records.read("race", seed=seed, runner="best"):
            ours, (first, _, third) = best(*task), plain(*task, epochs=3).times
            records.append(
                "race",
                seed=seed,
                runner="best",
                **ours.result,
                seconds=round(ours.times[-1]),
                plain_epoch_seconds=round((third - first) / 2, 1),
            )
