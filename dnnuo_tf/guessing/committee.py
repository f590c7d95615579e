"""Labels guessed for unlabelled rows, in seconds, before or during training.

A network left alone with a few labels often gives a whole cluster the wrong
class, and then takes most of its training to undo that. Guesses start it right.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from dnnuo_tf.data import rows
from dnnuo_tf.guessing.folds import deal
from dnnuo_tf.numerics import neighbors
from dnnuo_tf.numerics.pca import principal_scores

_WIDTH = 50
_FOLDS = 4
_TRIAL_ROWS = 2500
_MAX_GRAPH_ROWS = 100_000
_MAX_VALUES = 1 << 27


def _normalize(votes: np.ndarray) -> np.ndarray:
    votes = votes + 1e-12
    return votes / votes.sum(axis=-1, keepdims=True)


def _one_hot(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Unlabelled rows are all zero."""
    return (y[:, None] == np.arange(n_classes)).astype("float32")


class _Graph:
    """A random walk among nearest neighbours."""

    def __init__(self, points: np.ndarray) -> None:
        # Copies of a row would be each other's only neighbours.
        jitter = np.random.default_rng(0).normal(0, 1e-3 * points.std(), points.shape)
        edges = neighbors.adjacency((points + jitter).astype("float32"), 10)
        self.walk = (edges / np.maximum(edges.sum(axis=1), 1e-9)[:, None]).tocsr()

    def diffuse(self, sources: np.ndarray, decay: float, steps: int) -> np.ndarray:
        votes = sources
        for _ in range(steps):
            votes = decay * (self.walk @ votes) + sources
        return votes

    def settle(
        self, votes: np.ndarray, known: np.ndarray, shares: np.ndarray, rounds: int
    ) -> np.ndarray:
        """Moves class boundaries to where the graph is thin, keeping the class shares.

        This is a soft form of the volume-constrained MBO scheme.
        """
        labeled = known.any(axis=1)
        for _ in range(rounds):
            votes = (votes + 1e-4) ** 3
            for _ in range(5):
                votes = _normalize(votes * (shares / votes.mean(axis=0)))
            for _ in range(10):
                votes[labeled] = known[labeled]
                votes = self.walk @ votes
        return _normalize(votes)


def _principal(x: Any) -> tuple[np.ndarray, _Graph]:
    """Returns the rows' principal scores, and their neighbour graph."""
    points = scores = principal_scores(x, _WIDTH)
    if np.prod(x.shape[1:]) > _WIDTH:
        points = scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-12)
    return scores, _Graph(points)


def by_graph(x: Any, y: np.ndarray) -> np.ndarray:
    """Poisson learning (Calder et al., 2020), for classes that form clusters.

    The classes are taken to be as frequent among all rows as among the labels.
    """
    graph, known = _principal(x)[1], _one_hot(y, y.max() + 1)
    shares = known[y >= 0].mean(axis=0)
    votes = graph.diffuse((known - shares) * (y >= 0)[:, None], 1, 100)
    return graph.settle(softmax(2 * votes / votes.std(), axis=1), known, shares, 20)


def by_committee(x: Any, y: np.ndarray) -> np.ndarray:
    """A vote among unlike methods, for data whose structure is not known.

    Each method counts by how well it predicts held-out labels.
    """
    x, n_classes = rows.take(x, slice(None)).reshape(len(y), -1), y.max() + 1
    trial = _with_sample_of_unlabeled(y, _TRIAL_ROWS)
    trial_x, trial_y, parts = x[trial], y[trial], _principal(x[trial])
    errors = np.zeros(len(_PRIOR_TRUST))
    for held_out in deal(trial_y, _FOLDS):
        fewer = trial_y.copy()
        fewer[held_out] = -1
        if len(held_out) and len(np.unique(fewer[fewer >= 0])) > 1:
            votes = _members(trial_x, fewer, n_classes, *parts)[:, held_out]
            errors += np.sum(votes.argmax(axis=-1) != trial_y[held_out], axis=-1)
    # A gap counts in units of the noise in so few errors.
    trust = np.exp((errors.min() - errors) / (0.5 + 1.2 * np.sqrt(errors.min())))
    votes = _members(
        x, y, n_classes, *(parts if len(trial) == len(y) else _principal(x))
    )
    return np.average(votes, axis=0, weights=trust * _PRIOR_TRUST)


# In the order of `_members`.
_PRIOR_TRUST = np.array([1, 1, 1, 1, 2, 2, 4])


def _members(
    x: np.ndarray, y: np.ndarray, n_classes: int, scores: np.ndarray, graph: _Graph
) -> np.ndarray:
    """Returns the probabilities of seven methods.

    A linear model, trees, a kernel machine and the graph guess first. Their
    mean is then refined on the graph, by a Gaussian for each class, and on a
    graph in the metric that best separates the guessed classes.
    """
    known, labeled = _one_hot(y, n_classes), y >= 0
    with warnings.catch_warnings(action="ignore"):
        linear = LogisticRegression().fit(x[labeled], y[labeled])
        trees = ExtraTreesClassifier(40, random_state=0).fit(x[labeled], y[labeled])
        margins = (
            SVC(C=10, random_state=0)
            .fit(scores[labeled], y[labeled])
            .decision_function(scores)
        )
    first = np.zeros((4, *known.shape))
    first[:3, :, linear.classes_] = [
        linear.predict_proba(x),
        trees.predict_proba(x) ** 2,
        softmax(
            2 * (np.c_[-margins, margins] if margins.ndim == 1 else margins), axis=1
        ),
    ]
    first[3] = graph.diffuse(known, 0.95, 40)
    first = _normalize(first)
    votes = np.average(first, axis=0, weights=[1, 1, 0.5, 1])
    shares = votes.mean(axis=0)
    near = graph.settle(votes, known, shares, 3)
    gaussian = _gaussian_classes(scores[:, :30], votes, known)
    separated = _Graph(_discriminants(scores, near + votes)).settle(
        votes, known, shares, 3
    )
    return np.array([*first, near, gaussian, separated])


def _with_sample_of_unlabeled(y: np.ndarray, count: int) -> np.ndarray:
    """Returns the numbers of all labelled rows, and of up to `count` others."""
    unlabeled = np.random.default_rng(0).permutation(np.flatnonzero(y < 0))
    return np.union1d(unlabeled[:count], np.flatnonzero(y >= 0))


def _gaussian_classes(
    points: np.ndarray, votes: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Three steps of EM for one Gaussian a class, shrunk toward their common shape."""
    points, identity = points.astype(float), np.eye(points.shape[1])
    labeled = known.any(axis=1, keepdims=True)
    boost = max(1, 0.1 / labeled.mean())
    for _ in range(3):
        votes = np.where(labeled, boost * known, votes) + 1e-12
        offsets = [points - np.average(points, axis=0, weights=w) for w in votes.T]
        spreads = [
            (d.T * w) @ d / w.sum() for d, w in zip(offsets, votes.T, strict=True)
        ]
        common = np.average(spreads, axis=0, weights=votes.sum(axis=0))
        prior = 0.3 * common + (0.03 * np.diag(common).mean() + 1e-12) * identity
        logs = []
        for offset, spread in zip(offsets, spreads, strict=True):
            root = np.linalg.cholesky(0.7 * spread + prior)
            distances = np.square(offset @ np.linalg.inv(root).T).sum(axis=1)
            logs.append(-distances / 2 - np.log(np.diag(root)).sum())
        votes = softmax(np.transpose(logs), axis=1)
    return votes


def _discriminants(points: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Projects on Fisher's directions for the guessed classes, and up to ten more."""
    points = points.astype(float)
    members = np.eye(votes.shape[1])[votes.argmax(axis=1)]
    means = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
    residuals = points - members @ means
    within = residuals.T @ residuals
    within += (0.01 * np.diag(within).mean() + 1e-9) * np.eye(len(within))
    directions = scipy.linalg.eigh(points.T @ points, within)[1][:, ::-1]
    projected = points @ directions[:, : votes.shape[1] + 9]
    return projected / (projected.std() or 1)


# Each method, and the most unlabelled rows that it is given.
_GUESSERS = {"graph": (by_graph, _MAX_GRAPH_ROWS), "committee": (by_committee, 20_000)}


def guess_labels(x: Any, y: np.ndarray, method: str, keep: float = 1.0) -> np.ndarray:
    """Returns `y` with guesses in place of some of its -1s.

    On large data only a sample of the rows gets a guess, so that time and
    memory stay bounded.

    Args:
        x: All rows, scaled as for the network.
        y: Class numbers, and -1 for an unlabelled row.
        method: `"graph"` or `"committee"`.
        keep: The share of each class's guesses to keep, the surest first.
    """
    return _fill_in(x, y, *_GUESSERS[method], keep)


def relabel(features: Callable, predict: Callable, x: Any, y: np.ndarray) -> np.ndarray:
    """Returns `y` with a ladder's predictions, put to a vote of their neighbours.

    Rows are neighbours if their last hidden features are alike. A network that
    learned its own predictions would only grow sure of its mistakes.
    """

    def by_features(x: Any, y: np.ndarray) -> np.ndarray:
        graph = _principal(features(x))[1]
        votes = predict(x)
        for _ in range(4):
            votes = graph.walk @ votes
        return votes

    return _fill_in(x, y, by_features, _MAX_GRAPH_ROWS)


def _fill_in(
    x: Any, y: np.ndarray, guesser: Callable, max_rows: int, keep: float = 1.0
) -> np.ndarray:
    row_values = int(np.prod(x.shape[1:])) + 32 * (int(y.max()) + 1)
    room = min(max_rows, max(_MAX_VALUES // row_values, 1000))
    index = _with_sample_of_unlabeled(y, room)
    votes = guesser(rows.view(x, index), y[index])
    guessed = y.copy()
    for label in range(votes.shape[1]):
        members = np.flatnonzero((votes.argmax(axis=1) == label) & (y[index] < 0))
        surest = members[np.argsort(-votes[members, label], kind="stable")]
        guessed[index[surest[: round(keep * len(surest))]]] = label
    return guessed
