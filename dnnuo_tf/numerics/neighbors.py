"""Nearest neighbours, and the graph that they form."""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse

Found = tuple[np.ndarray, np.ndarray]

_MAX_EXACT_ROWS = 5000
_PROBED_CELLS = 8
_BLOCK_VALUES = 1 << 22


def _exact(points: np.ndarray, queries: np.ndarray, k: int) -> Found:
    """Compares each query with each point. The k nearest come in any order."""
    half_norms = np.square(points).sum(axis=1) / 2
    distances, rows = [], []
    for block in np.array_split(
        queries, 1 + len(queries) * len(points) // _BLOCK_VALUES
    ):
        gaps = half_norms - block @ points.T
        best = gaps.argmin(1)[:, None] if k == 1 else gaps.argpartition(k - 1)[:, :k]
        rows.append(best.copy())
        distances.append(np.take_along_axis(gaps, best, axis=1))
    norms = np.square(queries).sum(axis=1, keepdims=True)
    return np.maximum(2 * np.concatenate(distances) + norms, 0), np.concatenate(rows)


def _groups(members: np.ndarray, count: int) -> list[np.ndarray]:
    """Returns, for each number below `count`, the places at which `members` has it."""
    ends = np.cumsum(np.bincount(members, minlength=count))
    return np.split(np.argsort(members, kind="stable"), ends[:-1])


def group_means(points: np.ndarray, members: np.ndarray, least: int = 1) -> np.ndarray:
    """Returns the mean of each group that has at least `least` points."""
    sizes = np.bincount(members)
    chosen = np.ones(len(points), points.dtype), (members, np.arange(len(points)))
    sums = scipy.sparse.csr_array(chosen) @ points
    return sums[sizes >= least] / sizes[sizes >= least, None].astype(points.dtype)


def neighbor_search(points: np.ndarray) -> Callable[[np.ndarray, int], Found]:
    """Returns `search(queries, k)`: squared distances and row numbers, nearest first.

    Many points are sorted into cells by k-means, and only the cells nearest to a
    query are searched, which finds nearly all of its neighbours.
    """
    centres = points[:1]
    if len(points) > _MAX_EXACT_ROWS:
        rng = np.random.default_rng(0)
        centres = rng.choice(points, math.isqrt(len(points)), replace=False)
        sample = rng.choice(points, 40 * len(centres), replace=False)
        for _ in range(5):
            centres = group_means(sample, _exact(centres, sample, 1)[1][:, 0])
    cells = _groups(_exact(centres, points, 1)[1][:, 0], len(centres))
    probes = min(_PROBED_CELLS, len(cells))

    def search(queries: np.ndarray, k: int) -> Found:
        distances: np.ndarray = np.full(
            (len(queries) * probes, k), np.inf, points.dtype
        )
        rows: np.ndarray = np.zeros(distances.shape, "int32")
        visits = _groups(_exact(centres, queries, probes)[1].ravel(), len(cells))
        for cell, places in zip(cells, visits, strict=True):
            if (n := min(k, len(cell))) and len(places):
                near, found = _exact(points[cell], queries[places // probes], n)
                distances[places, :n], rows[places, :n] = near, cell[found]
        distances, rows = (a.reshape(len(queries), -1) for a in (distances, rows))
        if (short := np.isfinite(distances).sum(axis=1) < k).any():
            distances[short] = np.inf
            distances[short, :k], rows[short, :k] = _exact(points, queries[short], k)
        order = distances.argsort(axis=1)[:, :k]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(
            rows, order, 1
        )

    return search


def local_means(points: np.ndarray, least: int) -> np.ndarray:
    """Returns means of `least` or more nearby points each, which cover the points."""
    if len(points) < 4 * least:
        return points.mean(axis=0, keepdims=True)
    means = np.random.default_rng(0).permutation(points)[:: least + 1]
    for _ in range(2):
        means = group_means(points, neighbor_search(means)(points, 1)[1][:, 0], least)
    return means


def edge_weights(distances: np.ndarray, exp: Callable = np.exp) -> np.ndarray:
    """Returns `exp(-4 d² / dₖ²)` from each row's sorted squared distances."""
    return exp(-4 * distances / (distances[:, -1:] + 1e-12))


def adjacency(points: np.ndarray, n_neighbors: int) -> scipy.sparse.csr_array:
    """Returns the symmetric, weighted graph of each point's nearest neighbours."""
    n = len(points)
    distances, rows = neighbor_search(points)(points, min(n_neighbors + 1, n))
    sources = np.repeat(np.arange(n), rows.shape[1])
    weights = edge_weights(distances).ravel() * (sources != rows.ravel())
    graph = scipy.sparse.csr_array((weights, (sources, rows.ravel())), shape=(n, n))
    return (graph + graph.T) / 2
