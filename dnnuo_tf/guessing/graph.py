"""Votes that travel between neighbouring rows."""

import numpy as np

from dnnuo_tf.numerics import neighbors

_NEIGHBORS = 10


def normalize(votes: np.ndarray) -> np.ndarray:
    votes = votes + 1e-12
    return votes / votes.sum(axis=-1, keepdims=True)


def unit(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)


def one_hot(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Unlabelled rows are all zero."""
    return (y[:, None] == np.arange(n_classes)).astype("float32")


def with_sample(
    y: np.ndarray, unlabeled: int, labeled: int | None = None
) -> np.ndarray:
    """Returns the numbers of up to so many rows of each kind, and of every class."""
    order = np.random.default_rng(0).permutation(len(y))
    known = order[y[order] >= 0]
    if labeled is not None and len(known) > labeled:
        firsts = known[np.unique(y[known], return_index=True)[1]]
        known = np.union1d(firsts, known[:labeled])
    return np.union1d(order[y[order] < 0][:unlabeled], known)


class Graph:
    """A random walk among nearest neighbours."""

    def __init__(self, points: np.ndarray) -> None:
        # Copies of a row would be each other's only neighbours.
        jitter = np.random.default_rng(0).normal(0, 1e-3 * points.std(), points.shape)
        edges = neighbors.adjacency((points + jitter).astype("float32"), _NEIGHBORS)
        degrees = np.maximum(edges.sum(axis=1), 1e-9)[:, None]
        self.walk = (edges / degrees).tocsr().astype("float32")

    def diffuse(self, sources: np.ndarray, decay: float, steps: int) -> np.ndarray:
        votes = sources
        for _ in range(steps):
            votes = decay * (self.walk @ votes) + sources
        return votes

    def smooth(self, votes: np.ndarray, known: np.ndarray, steps: int) -> np.ndarray:
        """Averages votes over neighbours; a labelled row votes for its label."""
        labeled, votes = np.flatnonzero(known.any(axis=1)), votes.astype("float32")
        for _ in range(steps):
            votes[labeled] = known[labeled]
            votes = self.walk @ votes
        return normalize(votes)

    def settle(
        self, votes: np.ndarray, known: np.ndarray, shares: np.ndarray, rounds: int
    ) -> np.ndarray:
        """Moves class boundaries to where the graph is thin, keeping the class shares.

        This is a soft form of the volume-constrained MBO scheme.
        """
        for _ in range(rounds):
            votes = votes + 1e-4
            votes, factors = votes * votes * votes, np.ones(len(shares), "float32")
            for _ in range(5):
                factors = (
                    shares / ((1 / (votes @ factors)) @ votes) * len(votes)
                ).astype("float32")
            votes = self.smooth(normalize(votes * factors), known, 10)
        return votes
