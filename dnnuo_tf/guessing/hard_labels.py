"""Guesses as plain labels, for the recipes that learn from them for a while.

A network left alone with a few labels often gives a whole cluster the wrong
class, and then takes most of its training to undo that. Guesses start it right.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from dnnuo_tf.data import rows
from dnnuo_tf.guessing.committee import Guess, guess
from dnnuo_tf.guessing.graph import Graph, one_hot, unit, with_sample
from dnnuo_tf.guessing.space import WIDE
from dnnuo_tf.numerics.pca import Projection

_MAX_GRAPH_ROWS = 100_000
_MAX_VALUES = 1 << 27


def _graph(x: Any) -> Graph:
    scores = Projection.fit(x, WIDE)(x)
    return Graph(unit(scores) if np.prod(x.shape[1:]) > WIDE else scores)


def _sample(x: Any, y: np.ndarray) -> np.ndarray:
    row_values = int(np.prod(x.shape[1:])) + 32 * (int(y.max()) + 1)
    return with_sample(y, min(_MAX_GRAPH_ROWS, max(_MAX_VALUES // row_values, 1000)))


def _by_graph(x: Any, y: np.ndarray) -> np.ndarray:
    """Poisson learning (Calder et al., 2020), for classes that form clusters."""
    graph, known = _graph(x), one_hot(y, y.max() + 1)
    shares = known[y >= 0].mean(axis=0)
    votes = graph.diffuse((known - shares) * (y >= 0)[:, None], 1, 100)
    return graph.settle(softmax(2 * votes / votes.std(), axis=1), known, shares, 20)


def guess_labels(x: Any, y: np.ndarray, method: str, keep: float = 1.0) -> np.ndarray:
    """Returns `y` with guesses in place of some of its -1s.

    On large data only a sample of the rows gets a guess, so that time and
    memory stay bounded.

    Args:
        x: All rows, scaled as for the network.
        y: Class numbers, and -1 for an unlabelled row.
        method: `"committee"`; or `"graph"`, which takes the classes to be as frequent
            among all rows as among the labels.
        keep: The share of each class's guesses to keep, the surest first.
    """
    if method == "committee":
        found = guess(x, y, int(y.max()) + 1)
        return fill_in(y, found.rows, found.probabilities, keep)
    if method != "graph":
        raise ValueError(
            f'`method` must be "graph" or "committee". Received: {method!r}'
        )
    index = _sample(x, y)
    return fill_in(y, index, _by_graph(rows.view(x, index), y[index]), keep)


def wary_of_rare_classes(y: np.ndarray, made: Guess) -> np.ndarray:
    """Returns `y` with the committee's guesses for a pool of uneven classes.

    There most wrong guesses give a rare class to a row of a common one, and the graph
    can pass one such label to a whole cluster. So doubt goes to the common class, as
    does a row that the labels alone give to it.
    """
    votes = made.probabilities * made.shares**0.2
    overruled = made.shares[made.labels_only] > 2 * made.shares[votes.argmax(axis=1)]
    votes[overruled] = one_hot(made.labels_only[overruled], len(made.shares))
    return fill_in(y, made.rows, votes)


def relabel(read: Callable, x: Any, y: np.ndarray) -> np.ndarray:
    """Returns `y` with a network's predictions, put to a vote of their neighbours.

    `read` returns some rows' predictions and their features, by which rows are
    neighbours. A network that learned its own predictions would only grow sure of its
    mistakes.
    """
    index = _sample(x, y)
    votes, features = read(rows.view(x, index))
    graph = _graph(features)
    for _ in range(4):
        votes = graph.walk @ votes
    return fill_in(y, index, votes)


def fill_in(
    y: np.ndarray, index: np.ndarray, votes: np.ndarray, keep: float = 1.0
) -> np.ndarray:
    """Gives the surest unlabelled rows among `index` their likeliest class."""
    guessed, best = y.copy(), votes.argmax(axis=1)
    for label in range(votes.shape[1]):
        members = np.flatnonzero((best == label) & (y[index] < 0))
        surest = members[np.argsort(-votes[members, label], kind="stable")]
        guessed[index[surest[: round(keep * len(surest))]]] = label
    return guessed
