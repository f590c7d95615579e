"""Whether a pool holds the classes in the shares that the labels do."""

import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier

from dnnuo_tf.numerics.batches import flat_chunks

_SAMPLE_ROWS = 2000


def is_uneven(scores: np.ndarray, y: np.ndarray) -> bool:
    """Whether the pool's likeliest classes are in far other shares than labels `y`."""
    guessed, labeled = (
        np.bincount(classes, minlength=scores.shape[1]) / len(classes)
        for classes in (scores.argmax(axis=1), y)
    )
    # A guess from so few labels can be nearly this far out on an even pool.
    slack = 0.17 + 0.3 * scores.shape[1] / len(y)
    return bool(np.abs(guessed - labeled).sum() / 2 >= slack)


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

    def scores(rows: Any) -> np.ndarray:
        found = np.concatenate([*map(model.decision_function, flat_chunks(rows))])
        return found if found.ndim > 1 else np.c_[-found, found]

    sample = np.sort(np.random.default_rng(0).permutation(len(pool))[:_SAMPLE_ROWS])
    if not is_uneven(scores(pool[sample]), y):
        return None
    return _topped_up(scores(pool), counts)


def _topped_up(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Gives each class the weight that it lacks, nearly all of it to its surest rows.

    The less sure guesses of a rare class are mostly rows of a common one.
    """
    classes, weights = scores.argmax(axis=1), np.ones(len(scores))
    sizes = np.bincount(classes, minlength=len(counts))
    lacks = counts * np.max(sizes / counts) - sizes
    for label in np.flatnonzero(sizes):
        members = np.flatnonzero(classes == label)
        sureness = (scores[members, label].argsort().argsort() + 1.0) ** 4
        weights[members] += lacks[label] * sureness / sureness.sum()
    return weights
