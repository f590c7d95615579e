"""Labels guessed for unlabelled rows, in seconds, before any network is trained.

A network left alone with a few labels often gives a whole cluster the wrong
class, and then takes most of its training to undo that. Guesses start it right.
"""

import warnings
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from dnnuo_tf.data import rows
from dnnuo_tf.layers import PCATarget, neighbor_graph

_WIDTH = 50
_FOLDS = 5
_MAX_VALUES = 1 << 27


def _normalize(votes: np.ndarray) -> np.ndarray:
    votes = votes + 1e-12
    return votes / votes.sum(axis=-1, keepdims=True)


class _Graph:
    """A random walk among nearest neighbours, with some nodes labelled."""

    def __init__(self, points: np.ndarray, y: np.ndarray) -> None:
        # Copies of a row would be each other's only neighbours.
        jitter = np.random.default_rng(0).normal(0, 1e-3 * points.std(), points.shape)
        edges = neighbor_graph.adjacency((points + jitter).astype("float32"), 10)
        self.walk = (edges / np.maximum(edges.sum(axis=1), 1e-9)[:, None]).tocsr()
        self.labeled = y >= 0
        self.known = np.eye(y.max() + 1, dtype="float32")[y] * self.labeled[:, None]

    def diffuse(self, sources: np.ndarray, decay: float, steps: int) -> np.ndarray:
        votes = sources
        for _ in range(steps):
            votes = decay * (self.walk @ votes) + sources
        return votes

    def settle(self, votes: np.ndarray, shares: np.ndarray, rounds: int) -> np.ndarray:
        """Moves class boundaries to where the graph is thin, keeping the class shares.

        This is a soft form of the volume-constrained MBO scheme.
        """
        for _ in range(rounds):
            votes = (votes + 1e-4) ** 3
            for _ in range(5):
                votes = _normalize(votes * (shares / votes.mean(axis=0)))
            for _ in range(10):
                votes[self.labeled] = self.known[self.labeled]
                votes = self.walk @ votes
        return _normalize(votes)


def _principal(x: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns principal scores, and the points among which to find neighbours."""
    pca = PCATarget()
    pca.adapt(x)
    scores = pca.transform(x)
    if pca.n_features <= _WIDTH:
        return scores, scores
    return scores, scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-12)


def by_graph(x: Any, y: np.ndarray) -> np.ndarray:
    """Poisson learning (Calder et al., 2020), for classes that form clusters.

    The classes are taken to be as frequent among all rows as among the labels.
    """
    graph = _Graph(_principal(x)[1], y)
    shares = graph.known[graph.labeled].mean(axis=0)
    votes = graph.diffuse((graph.known - shares) * graph.labeled[:, None], 1, 100)
    return graph.settle(softmax(2 * votes / votes.std(), axis=1), shares, 20)


def by_committee(x: Any, y: np.ndarray) -> np.ndarray:
    """A vote among unlike methods, for data whose structure is not known.

    A linear model, trees and the graph give first guesses, weighted by their
    cross-validated errors. Twice, these are then refined on the graph, by a
    Gaussian for each class, and on a graph in the metric that separates the
    guessed classes best.
    """
    scores, points = _principal(x)
    graph = _Graph(points, y)
    voters, trust = _first_votes(
        rows.take(x, slice(None)).reshape(len(y), -1), y, graph
    )
    votes = np.average(voters, axis=0, weights=trust)
    # Where a linear model fails outright, so do Gaussian classes.
    weights = [1, min(3 * trust[0] / trust.max(), 1), 2]
    for _ in range(2):
        shares = votes.mean(axis=0)
        near = graph.settle(votes, shares, 3)
        gaussian = _gaussian_classes(scores[:, :30], votes, graph)
        separated = _Graph(_discriminants(scores, near + votes), y).settle(
            votes, shares, 3
        )
        votes = np.average([near, gaussian, separated], axis=0, weights=weights)
    return votes


def _first_votes(
    x: np.ndarray, y: np.ndarray, graph: _Graph
) -> tuple[list, np.ndarray]:
    """Returns each method's probabilities, and how far to trust it."""
    models = LogisticRegression(), ExtraTreesClassifier(60, random_state=0)

    def vote(train: np.ndarray, asked: Any) -> list[np.ndarray]:
        votes = []
        for model, power in zip(models, (1, 2), strict=True):
            full = np.zeros((len(y[asked]), y.max() + 1))
            with warnings.catch_warnings(action="ignore"):
                fitted = clone(model).fit(x[train], y[train])
            full[:, fitted.classes_] = fitted.predict_proba(x[asked]) ** power
            votes.append(full)
        sources = np.zeros_like(graph.known)
        sources[train] = graph.known[train]
        return [*map(_normalize, [*votes, graph.diffuse(sources, 0.95, 40)[asked]])]

    labeled = np.flatnonzero(graph.labeled)
    labeled = labeled[np.argsort(y[labeled], kind="stable")]
    errors = np.zeros(3)
    for held_out in (labeled[fold::_FOLDS] for fold in range(_FOLDS)):
        train = np.setdiff1d(labeled, held_out)
        if len(held_out) and len(set(y[train])) > 1:
            errors += [
                (v.argmax(1) != y[held_out]).sum() for v in vote(train, held_out)
            ]
    # A gap counts in units of the noise in so few errors.
    trust = np.exp(-(errors - errors.min()) / (0.5 + 2 * np.sqrt(errors.min())))
    return vote(labeled, slice(None)), trust


def _gaussian_classes(
    points: np.ndarray, votes: np.ndarray, graph: _Graph
) -> np.ndarray:
    """Three steps of EM for one Gaussian a class, shrunk toward their common shape."""
    points, identity = points.astype(float), np.eye(points.shape[1])
    boost = max(1, 0.1 / graph.labeled.mean())
    for _ in range(3):
        votes = np.where(graph.labeled[:, None], boost * graph.known, votes) + 1e-12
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
_GUESSERS = {"graph": (by_graph, 100_000), "committee": (by_committee, 20_000)}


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
    guesser, max_rows = _GUESSERS[method]
    room = min(max_rows, max(_MAX_VALUES // int(np.prod(x.shape[1:])), 1000))
    unlabeled = np.random.default_rng(0).permutation(np.flatnonzero(y < 0))[:room]
    index = np.union1d(unlabeled, np.flatnonzero(y >= 0))
    votes = guesser(rows.view(x, index), y[index])
    guessed = y.copy()
    for label in range(votes.shape[1]):
        members = np.flatnonzero((votes.argmax(axis=1) == label) & (y[index] < 0))
        surest = members[np.argsort(-votes[members, label], kind="stable")]
        guessed[index[surest[: round(keep * len(surest))]]] = label
    return guessed
