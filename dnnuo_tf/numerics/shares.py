"""Whether a pool holds the classes in the shares that the labels do."""

import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier

from dnnuo_tf.numerics.batches import flat_chunks

_SAMPLE_ROWS = 2000


def evening_weights(x: np.ndarray, y: np.ndarray, pool: Any) -> np.ndarray | None:
    """Returns weights that give the pool the labels' shares; `None` if it has them.

    The pool's classes are guessed by a linear model of the labelled rows `x`.
    """
    x, (_, y, counts) = x.reshape(len(x), -1), np.unique(y, False, True, True)
    if len(counts) < 2:
        return None
    # With few labels, scikit-learn suspects that the classes are a measurement.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = RidgeClassifier(x.var(axis=0).sum() + 1e-6).fit(x, y)

    def guess(rows: Any) -> tuple[np.ndarray, np.ndarray]:
        classes = np.concatenate([model.predict(part) for part in flat_chunks(rows)])
        return classes, np.bincount(classes, minlength=len(counts)) / len(classes)

    sample = np.sort(np.random.default_rng(0).permutation(len(pool))[:_SAMPLE_ROWS])
    gap = np.abs(guess(pool[sample])[1] - counts / len(y)).sum() / 2
    # A guess from so few labels can be nearly this far out on an even pool.
    if gap < 0.17 + 0.3 / counts.mean():
        return None
    classes, shares = guess(pool)
    return counts[classes] / shares[classes]
