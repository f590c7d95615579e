"""One network with and without the unsupervised term, on the same seeds."""

from typing import ClassVar

import keras
import numpy as np
import scipy.stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

import dnnuo_tf as dn
from benchmarks import measures, records
from dnnuo_tf.data.batches.sampler import BatchSampler
from dnnuo_tf.training.methods import build_model

SEEDS = range(10)
WEIGHTS = (0.1, 1, 10)
RATES = (0.001, 0.0003, 0.003)
DECAYS = (0, 0.1, 1)
CLASSICAL = {
    "Nearest mean": NearestCentroid(),
    "FDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
    "Linear SVM": SVC(kernel="linear"),
    "RBF SVM": SVC(C=10),
}
_CNN = dn.training.RECIPES["dnnuo-cnn"]
NETWORKS = {
    "MLP": dn.training.RECIPES["dnnuo-mlp"].replace(epochs=5, batch_size=24),
    "CNN": _CNN.replace(
        network_options={"width": 1 / 12, "stride": 2}, epochs=8, batch_size=24
    ),
    "full CNN": _CNN.replace(epochs=4, batch_size=16),
}


class Network(ClassifierMixin, BaseEstimator):
    """A DNNUO recipe that reuses its compiled step, to make many fits cheap."""

    compiled: ClassVar[dict] = {}

    def __init__(
        self,
        network="CNN",
        weight=1.0,
        rate=0.001,
        taps=("hidden_1",),
        components=30,
        target="pca",
        extra_rows=None,
        decay=0,
        seed=0,
    ):
        self.network, self.weight, self.rate, self.taps = network, weight, rate, taps
        self.components, self.target, self.extra_rows = components, target, extra_rows
        self.decay, self.seed = decay, seed

    def fit(self, x, y):
        self.classes_, y = np.unique(y, return_inverse=True)
        self.mean_, self.scale_ = x.mean(axis=0), x.std()
        x = self._scaled(x)
        target = {"pca": dn.layers.PCATarget, "spectral": dn.layers.SpectralTarget}[
            self.target
        ](self.components)
        target.adapt(
            x if self.extra_rows is None else np.r_[x, self._scaled(self.extra_rows)]
        )

        keras.utils.set_random_seed(self.seed)
        recipe = NETWORKS[self.network]
        options = {"taps": list(self.taps), "weight": self.weight, "target": None}
        fresh = build_model(
            recipe.replace(options=options, target=None),
            x.shape[1:],
            len(self.classes_),
            self.seed,
        )
        fresh.build({"labeled": x.shape, "targets": (None, self.components)})
        key = self.network, self.taps, self.components, self.decay, x.shape[1:], y.max()
        model = self.model_ = self.compiled.setdefault(key, fresh)
        if model is fresh:
            model.compile(
                keras.optimizers.Adam(weight_decay=self.decay or None),
                "sparse_categorical_crossentropy",
                steps_per_execution=40,
            )
        else:
            for old, new in zip(model.variables, fresh.variables, strict=True):
                old.assign(new)
            for variable in model.optimizer.variables:
                variable.assign(keras.ops.zeros_like(variable))

        schedule = dn.training.LateLinearDecay(self.rate, recipe.epochs, recipe.decay)
        batches = BatchSampler(
            x,
            y,
            None,
            recipe.batch_size,
            targets=target.transform(x),
            min_steps=recipe.min_epoch_steps,
        )
        rates = keras.callbacks.LearningRateScheduler(
            lambda epoch: float(schedule(epoch))
        )
        model.fit(batches, epochs=recipe.epochs, callbacks=[rates], verbose=0)
        return self

    def _scaled(self, x):
        return ((x - self.mean_) / self.scale_).astype("float32")

    def predict(self, x):
        """Valid until the next fit of the same network."""
        return self.classes_[np.argmax(self.model_(self._scaled(x)), axis=1)]


def measure(table: str, key: dict, data: tuple, seeds=SEEDS, **settings) -> None:
    """Records a network's test accuracy for each seed."""
    if not records.read(table, **key):
        x, y, x_test, y_test = data
        scores = [
            Network(seed=s, **settings).fit(x, y).score(x_test, y_test) for s in seeds
        ]
        shown = {k: settings[k] for k in ("weight", "rate", "decay") if k in settings}
        records.append(
            table, **key, **shown, accuracy=np.round(100 * np.array(scores), 2).tolist()
        )


def measure_pair(table: str, key: dict, network: str, data: tuple, groups) -> None:
    """Tunes a pair on the training rows, then tests it.

    Both get the learning rate that suits the plain network. Then each tries
    three strengths of one regulariser: λ with the term, weight decay without.
    """
    if records.read(table, **key, model=f"{network}-DNNUO"):
        return

    def best(grid: dict, **settings) -> dict:
        search = GridSearchCV(Network(**settings), grid, cv=GroupKFold(3), refit=False)
        return settings | search.fit(*data[:2], groups=groups).best_params_

    if not records.read(table, **key, model=network):
        plain = best(
            {"decay": DECAYS}, **best({"rate": RATES}, network=network, weight=0)
        )
        measure(table, {**key, "model": network}, data, **plain)
    rate = records.read(table, **key, model=network)[0]["rate"]
    tuned = best({"weight": WEIGHTS}, network=network, rate=rate)
    measure(table, {**key, "model": f"{network}-DNNUO"}, data, **tuned)


def measure_classical(table: str, key: dict, data: tuple, models=CLASSICAL) -> None:
    for name, model in models.items():
        if not records.read(table, **key, model=name):
            accuracy = measures.percent(model.fit(*data[:2]).score(*data[2:]))
            records.append(table, **key, model=name, accuracy=[accuracy])


def measure_auto(table: str, key: dict, data: tuple) -> None:
    """Records what a user gets from uint8 images, with the default encoder."""
    key = {**key, "model": "`auto`, pretrained"}
    if not records.read(table, **key):
        models = (dn.DNNUOClassifier(random_state=s).fit(*data[:2]) for s in range(3))
        scores = [measures.percent(model.score(*data[2:])) for model in models]
        records.append(table, **key, accuracy=scores)


def interval(differences) -> str:
    """The mean of paired differences, with Student's 95% interval."""
    half = scipy.stats.sem(differences) * scipy.stats.t.ppf(0.975, len(differences) - 1)
    mean = np.mean(differences)
    return f"{mean:+.1f} [{mean - half:+.1f}, {mean + half:+.1f}]"
