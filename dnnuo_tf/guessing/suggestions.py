"""Which rows to label next."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from dnnuo_tf.data import rows
from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.graph import unit
from dnnuo_tf.guessing.space import Space

_MIN_SAMPLE, _SAMPLE_A_GROUP = 1000, 100


def typical(
    space: Space,
    among: np.ndarray,
    count: int,
    seed: int,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Splits the rows `among` into groups, and returns the most central of each.

    A sample of the rows is enough, and lets another seed suggest other rows.
    """
    if count >= len(among):
        return among
    sample = np.random.default_rng(seed).permutation(len(among))
    sample = sample[: max(_MIN_SAMPLE, _SAMPLE_A_GROUP * count)]
    among, weights = among[sample], rows.take(weights, sample)
    walk = space.graph.walk
    points = space.places + walk @ (walk @ space.places)
    points = (unit(points) if space.is_wide else points)[among]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        gaps = KMeans(count, n_init=1, max_iter=15, random_state=seed).fit_transform(
            points, sample_weight=weights
        )
    chosen: list[int] = []
    for group in gaps.T:
        group[chosen] = np.inf
        chosen.append(int(group.argmin()))
    return among[chosen]


def first_rows(space: Space, y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """With no classes to tell apart yet, returns typical rows from all over."""
    return typical(space, np.flatnonzero(y < 0), count, seed)


def next_rows(guess: Guess, count: int, seed: int) -> np.ndarray:
    """Returns typical rows, most of them from where two classes are close."""
    unlabeled = np.flatnonzero(guess.y < 0)
    second, best = np.partition(guess.probabilities[unlabeled], -2, axis=1)[:, -2:].T
    return typical(guess.space, unlabeled, count, seed, (1 - best + second) ** 3 + 1e-4)
