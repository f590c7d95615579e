"""The rows in each of the forms that the guessing methods compare them in."""

from typing import Any

import numpy as np

from dnnuo_tf.guessing.graph import Graph, unit
from dnnuo_tf.numerics.pca import Projection

# In wider rows, as embeddings and pixels are, direction says more than length.
WIDE = 50
_MAX_WIDTH = 1024
_AXES = 128
_MAX_COLUMNS = 300


def _centred(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(axis=0)
    return points / (np.sqrt(np.square(points).sum(axis=1).mean()) or 1)


def _evening(scores: np.ndarray) -> np.ndarray:
    """Returns factors that shrink the first axes, if these drown the others.

    In images they mostly measure brightness and outline, which classes share. Where
    the later axes are about equal they are noise, and the first ones are left alone.
    """
    shares = scores.var(axis=0) + 1e-12
    shares /= shares.sum()
    last = min(len(shares) - 1, len(scores) // 3)
    fall = shares[last // 4] / shares[last]
    strength = np.clip(min(10 * shares[0] - 1, fall - 3), 0, 1)
    return (1 + len(shares) * shares) ** (-strength / 2)


class Space:
    """All that guessing computes from the rows alone, and so only once.

    Attributes:
        points: The rows, centred and of about unit length.
        projection: The map to their first principal scores.
        places: Those scores, at unit length if the rows are wide.
        scores: The same, centred.
        graph: Their neighbour graph.
        smoothed: The points, each drawn halfway toward its neighbours.
        columns: The rows' own values, standardised, if they are few.
    """

    def __init__(self, x: Any) -> None:
        width = int(np.prod(x.shape[1:]))
        self.is_wide = width > WIDE
        mean, axes = Projection.fit(x, _AXES if width <= _MAX_WIDTH else 3 * _AXES)
        scores = Projection(mean, axes)(x)
        points = (
            scores
            if width > _MAX_WIDTH
            else np.asarray(x[:], "float32").reshape(len(x), -1) - mean
        )
        axes, scores = axes[:, :_AXES], scores[:, :_AXES]
        if width > _MAX_COLUMNS:
            factors = _evening(scores)
            axes, scores = axes * factors, scores * factors
        self.projection = Projection(mean, axes)
        self.places = unit(scores) if self.is_wide else scores
        self.points = _centred(unit(points) if self.is_wide else points)
        self.scores = _centred(self.places)
        self.graph = Graph(self.places)
        walk = self.graph.walk
        self.smoothed = _centred(self.points + walk @ (walk @ self.points))
        self.columns = None
        if width <= _MAX_COLUMNS:
            self.columns = points / (points.std(axis=0) + np.float32(1e-6))
