"""A vote among unlike methods, each counted by how well it predicts held-out labels.

The labels are held out once. The weights of the methods, the calibration, the
estimate of accuracy and the doubts about labels all read those same predictions.
"""

import dataclasses
from typing import Any

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from dnnuo_tf.data import rows
from dnnuo_tf.guessing import calibration, members, posterior
from dnnuo_tf.guessing.folds import deal
from dnnuo_tf.guessing.graph import normalize, with_sample
from dnnuo_tf.guessing.space import Space

_PRIOR_TRUST = {
    "labels": 2.0,
    "smoothed": 2.0,
    "discriminant": 1.0,
    "neighbors": 4.0,
    "gaussians": 3.0,
    "clusters": 8.0,
    "rules": 2.5,
    "few columns": 2.0,
}
# These go astray where the classes overlap, which the held-out labels show.
_NEED_CLEAR_CLASSES = ("neighbors", "gaussians", "clusters")
_MAX_ROWS = 30_000
_MAX_VALUES = 1 << 27


@dataclasses.dataclass(frozen=True, eq=False)
class Guess:
    """What the committee makes of a sample of the rows: all, unless they are many.

    Attributes:
        rows: The sample's row numbers. The arrays below follow their order.
        y: Their class numbers, or -1.
        probabilities: Calibrated, for the pool's class shares. Those of a labelled row
            were made without its label.
        labels_only: The class that the labels alone give each row, likewise.
        held_out: Marks the rows whose own label was held out.
        shares: The classes' estimated shares among the unlabelled rows.
        doubt: From 0 to 1, how unlikely each label is; NaN unless it was held out.
        space: The rows as the methods saw them.
    """

    rows: np.ndarray
    y: np.ndarray
    probabilities: np.ndarray
    labels_only: np.ndarray
    held_out: np.ndarray
    shares: np.ndarray
    doubt: np.ndarray
    space: Space


def sample_for(x: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Returns as many row numbers as time and memory allow."""
    row_values = min(int(np.prod(x.shape[1:])), 1024) + 8 * n_classes
    room = min(_MAX_ROWS, max(_MAX_VALUES // row_values, 1000))
    return with_sample(y, room, max(3000, 5 * n_classes))


def guess(
    x: Any,
    y: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None = None,
) -> Guess:
    """Guesses the class of each row.

    Args:
        x: All rows, scaled as for the network.
        y: Class numbers, and -1 for an unlabelled row.
        n_classes: How many classes there are.
        weights: How much each row's label counts, above 0.
    """
    index = sample_for(x, y, n_classes)
    y, space = y[index], Space(rows.view(x, index))
    weights = np.ones(len(y), "float32") if weights is None else weights[index]
    # NumPy's, SciPy's and scikit-learn's threads would spin against each other between
    # these many small products; one thread is twice as fast.
    with threadpool_limits(1):
        votes, held_out = held_out_votes(space, y, n_classes, weights)
    probabilities, shares, doubt = count(votes, y, held_out, weights)
    if share := posterior.trust(space.columns, y, n_classes):
        assert space.columns is not None
        sampled = posterior.votes(space.columns, y, n_classes, weights, _folds(y))
        probabilities = normalize(probabilities ** (1 - share) * sampled**share)
        shares = probabilities[y < 0].mean(axis=0)
    alone = votes["labels"].argmax(axis=1)
    return Guess(index, y, probabilities, alone, held_out, shares, doubt, space)


def _folds(y: np.ndarray) -> list[np.ndarray]:
    """A class's only label is in no fold, and so is never tested."""
    return [fold[np.bincount(y[y >= 0])[y[fold]] > 1] for fold in deal(y, 5)]


def held_out_votes(
    space: Space, y: np.ndarray, n_classes: int, weights: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Returns each method's votes, and marks the rows that were voted on unlabelled."""
    votes = members.votes(space, y, n_classes, weights)
    held_out = np.zeros(len(y), bool)
    for fold in _folds(y):
        fewer = y.copy()
        fewer[fold], held_out[fold] = -1, True
        for name, found in members.votes(space, fewer, n_classes, weights).items():
            votes[name][fold] = found[fold]
    return votes, held_out


def count(
    votes: dict[str, np.ndarray],
    y: np.ndarray,
    held_out: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the `probabilities`, `shares` and `doubt` of a `Guess`."""
    n_classes = next(iter(votes.values())).shape[1]
    trusted = _weigh(votes, y, held_out)
    logs = np.log(sum(trusted[name] * votes[name] for name in votes) + 0.01 / n_classes)
    logs *= calibration.sharpness(logs[held_out], y[held_out])
    counts = np.bincount(y[y >= 0], weights[y >= 0], n_classes)
    counts = np.where(counts > 0, counts, counts[counts > 0].min())
    shares = label_shares = counts / counts.sum()
    doubt = np.where(held_out, 1 - softmax(logs, axis=1)[np.arange(len(y)), y], np.nan)
    if (y < 0).any():
        # Rows that all lean one way, the labelled ones too, show a bias and no share.
        if held_out.sum() == np.sum(y >= 0):
            logs -= 0.5 * np.log(
                np.average(softmax(logs[held_out], axis=1), 0, weights[held_out])
                / shares
                + 1e-6
            )
        n_labels = min(np.sum(y >= 0), np.sum(y < 0))
        worth = 4 * np.sqrt(n_labels) * _clarity(logs, y, held_out)
        shares = calibration.pool_shares(
            softmax(1.2 * logs[y < 0], axis=1), label_shares, worth
        )
        logs += 0.9 * np.log(shares / label_shares)
        logs, shares = _steadied(logs, shares, y, _clarity(logs, y, held_out))
    return softmax(logs, axis=1), shares, doubt


def _steadied(
    logs: np.ndarray, shares: np.ndarray, y: np.ndarray, clarity: float
) -> tuple[np.ndarray, np.ndarray]:
    """Keeps a few unclear labels of unequal counts from giving all rows one class.

    Unequal counts came from the pool, and so already tell its shares: the way that the
    votes lean must not count on top. The less clear the classes, the more those shares
    are drawn toward even ones.
    """
    counts = np.bincount(y[y >= 0])
    counts = counts[counts > 0]
    unequal = min(1, 2 * counts.var(ddof=1) / counts.mean()) if len(counts) > 1 else 0
    wanted = normalize(shares * counts.sum() + 60 * (1 - clarity) ** 2)
    lean = softmax(logs[y < 0], axis=1).mean(axis=0) + 1e-6
    shift = (unequal * np.log(wanted / lean)).astype(logs.dtype)
    return logs + shift, shares + unequal * (wanted - shares)


def _weigh(
    votes: dict[str, np.ndarray],
    y: np.ndarray,
    held_out: np.ndarray,
) -> dict[str, float]:
    errors = {
        name: int(np.sum(v[held_out].argmax(axis=1) != y[held_out]))
        for name, v in votes.items()
    }
    fewest = min(errors.values())
    clarity = max(_clarity(found, y, held_out) for found in votes.values())
    trust = {
        name: _PRIOR_TRUST[name]
        * (clarity**5 if name in _NEED_CLEAR_CLASSES else 1)
        # A gap counts in units of the noise in so few errors.
        * np.exp((fewest - errors[name]) / (0.33 + np.sqrt(fewest)))
        for name in votes
    }
    return {name: float(value / sum(trust.values())) for name, value in trust.items()}


def _clarity(votes: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> float:
    """Returns the held-out accuracy on a scale from chance, at 0, to 1."""
    wrong = np.sum(votes[held_out].argmax(axis=1) != y[held_out]) / max(
        held_out.sum(), 1
    )
    return max(1 - wrong / (1 - 1 / votes.shape[1]), 0.02)
