"""How like the labelled classes each region of the data is."""

from typing import NamedTuple

import numpy as np

from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.graph import one_hot, unit
from dnnuo_tf.numerics import neighbors

_MAX_ANCHORS = 2000


class Landmarks(NamedTuple):
    """Points among the principal scores, each a mean of several rows.

    Attributes:
        anchors: They cover the rows.
        levels: How much the labels reach the rows around each anchor.
        centres: One for each class: its labelled rows with their neighbours.
        reach: The squared distance to a centre beyond which a row is far out, and
            the deviation of such distances.
    """

    anchors: np.ndarray
    levels: np.ndarray
    centres: np.ndarray
    reach: np.ndarray


def _standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-6)


def landmarks(guess: Guess) -> Landmarks:
    """Only real labels count: guessed ones would absorb the classes that have none."""
    space, known = guess.space, one_hot(guess.y, len(guess.shares))
    graph, places, known = space.graph, space.places, known[:, known.any(axis=0)]

    def means(members: np.ndarray, points: np.ndarray) -> np.ndarray:
        found = members.T @ points / members.sum(axis=0)[:, None]
        return unit(found) if space.is_wide else found

    def distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return neighbors.neighbor_search(centres)(points, 1)[0][:, 0]

    reached = graph.diffuse(graph.diffuse(known, 0.95, 25).max(axis=1), 0.5, 3)
    smoothed = graph.walk @ (graph.walk @ places)
    smoothed = unit(smoothed) if space.is_wide else smoothed
    levels = _standardized(np.log(reached + 1e-3))
    levels -= 0.6 * _standardized(distances(smoothed, means(known, smoothed)))

    distinct = np.unique(places, axis=0)
    anchors = neighbors.local_means(distinct, max(3, len(distinct) // _MAX_ANCHORS))
    anchors = unit(anchors) if space.is_wide else anchors
    around = neighbors.neighbor_search(places)(anchors, min(5, len(places)))[1]
    centres = means(known + 3 * (graph.walk.T @ known), places)
    far = distances(places, centres)
    reach = np.array([far.mean() + far.std(), far.std() + 1e-3])
    return Landmarks(anchors, levels[around].mean(axis=1), centres, reach)
