"""Trains recipes on MNIST or Fashion-MNIST with few labels, and records the errors.

python -m benchmarks.mnist ladder-paper --seeds 0 1 2
"""

import argparse
import tempfile
import time
from pathlib import Path

import keras
import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import LabelSpreading

from benchmarks import measures, records
from benchmarks.baselines import GaussianMixtureClassifier
from dnnuo_tf.data import hide_labels
from dnnuo_tf.data.datasets.mnist import load_fashion_mnist, load_mnist
from dnnuo_tf.training import train
from dnnuo_tf.training.checkpoint import Checkpoint
from dnnuo_tf.training.recipes import RECIPES
from dnnuo_tf.training.strategy import describe_device

LOADERS = {"mnist": load_mnist, "fashion": load_fashion_mnist}
CLASSICAL = {
    "label-spreading": lambda: LabelSpreading(
        "knn", n_neighbors=10, alpha=0.99, max_iter=100
    ),
    "gaussian-mixture": lambda: GaussianMixtureClassifier(random_state=0),
}


def load(data: str, labels: int, seed: int, validation: bool = False) -> tuple:
    """Returns `x, y, x_test, y_test`, with all but `labels` of `y` hidden.

    With `validation`, the last 10,000 training images stand in for the test set.
    """
    (x, y), (x_test, y_test) = LOADERS[data]()
    if validation:
        x, y, x_test, y_test = x[:-10_000], y[:-10_000], x[-10_000:], y[-10_000:]
    x, x_test = (images[..., None] / np.float32(255) for images in (x, x_test))
    return x, hide_labels(y, min(labels, len(y)), seed), x_test, y_test


def error(model: keras.Model, x: np.ndarray, y: np.ndarray) -> float:
    """Returns the error rate in percent."""
    predicted = model.predict(x, batch_size=1000, verbose=0).argmax(axis=1)
    return measures.percent(predicted != y)


class Curve(keras.callbacks.Callback):
    """Keeps `(epoch, error)` pairs in a file, off the training clock."""

    def __init__(self, path: Path, x: np.ndarray, y: np.ndarray, every: int) -> None:
        super().__init__()
        self.path, self.x, self.y, self.every = path, x, y, every
        self.seconds, self.earlier_epochs = 0.0, 0

    def on_train_end(self, logs: dict | None = None) -> None:
        self.earlier_epochs += self.params["epochs"]

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        epoch += self.earlier_epochs
        if epoch < 10 or (epoch + 1) % self.every == 0:
            start = time.perf_counter()
            with self.path.open("a") as file:
                print(epoch + 1, error(self.model, self.x, self.y), file=file)
            self.seconds += time.perf_counter() - start

    def points(self) -> list:
        pairs = {int(epoch): value for epoch, value in np.loadtxt(self.path, ndmin=2)}
        return sorted(pairs.items())


def run(
    name: str,
    data: str,
    labels: int,
    seed: int,
    epochs: int | None,
    validation: bool,
    timed: bool,
):
    recipe = RECIPES.get(name)
    recipe = recipe and recipe.replace(epochs=epochs or recipe.epochs)
    key = {"recipe": name, "data": data, "labels": labels, "seed": seed}
    key |= {
        "epochs": recipe and recipe.epochs,
        "split": "validation" if validation else "test",
    }
    if records.read("mnist", **key):
        return
    x, y, x_test, y_test = load(data, labels, seed, validation)
    if name in CLASSICAL:
        start = time.perf_counter()
        pipeline = make_pipeline(PCA(50, random_state=seed), CLASSICAL[name]())
        pipeline.fit(x.reshape(len(x), -1), y)
        seconds = round(time.perf_counter() - start) if timed else None
        wrong = 1 - pipeline.score(x_test.reshape(len(x_test), -1), y_test)
        records.append("mnist", **key, error=measures.percent(wrong), seconds=seconds)
        return
    folder = Path(tempfile.gettempdir(), "dnnuo-" + "-".join(map(str, key.values())))
    folder.mkdir(exist_ok=True)
    checkpoint, curve = Checkpoint(folder), Curve(folder / "curve", x_test, y_test, 5)
    resumed = curve.path.exists()
    start = time.perf_counter()
    model = train(recipe, x, y, seed=seed, callbacks=[curve, checkpoint], verbose=0)
    seconds = round(time.perf_counter() - start - curve.seconds)
    records.append(
        "mnist",
        **key,
        error=error(model, x_test, y_test),
        seconds=seconds if timed and not resumed else None,
        device=describe_device(),
        curve=curve.points(),
    )
    checkpoint.delete()
    curve.path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--data", choices=LOADERS, default="mnist")
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--timed", action="store_true", help="nothing else is running")
    a = parser.parse_args()
    for seed in a.seeds:
        for name in a.recipes:
            run(name, a.data, a.labels, seed, a.epochs, a.validation, a.timed)
