"""Nearest-neighbour graphs and their Laplacian eigenmaps."""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

Search = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]

_MAX_EXACT_ROWS = 10_000


def neighbor_search(points: np.ndarray) -> Search:
    """Returns `search(queries, k)`, giving squared distances and row numbers."""
    import faiss

    width = points.shape[1]
    index = exact = faiss.IndexFlatL2(width)
    exact.add(points)
    if len(points) > _MAX_EXACT_ROWS:
        cells = int(2 * math.sqrt(len(points)))
        index = faiss.index_factory(width, f"IVF{cells},Flat")
        index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
        index.train(points)
        index.add(points)
        index.nprobe = 12

    def search(queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        distances, rows = index.search(queries, k)
        # The probed cells may hold fewer than k points; faiss crashes on no queries.
        if (short := rows[:, -1] < 0).any():
            distances[short], rows[short] = exact.search(queries[short], k)
        return np.maximum(distances, 0), rows

    return search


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


def mainland(graph: scipy.sparse.csr_array) -> np.ndarray:
    """Marks the nodes outside tiny islands, which would each use up an eigenmap."""
    _, part = connected_components(graph, directed=False)
    sizes = np.bincount(part)
    return sizes[part] >= 0.01 * sizes.max()


def eigenmaps(graph: scipy.sparse.csr_array, count: int) -> np.ndarray:
    """Returns the `count` smoothest non-constant functions on a graph.

    They are eigenvectors of the random-walk Laplacian, one a column, with mean
    0 and variance 1. Columns that the graph is too small for are zero.
    """
    n = graph.shape[0]
    rng = np.random.default_rng(0)
    root = np.sqrt(np.maximum(graph.sum(axis=1), 1e-12))
    walk = (graph / root[:, None] / root[None, :]).tocsr()

    # Each connected part has the eigenvalue 1, and Lanczos cannot find a
    # repeated eigenvalue. So these eigenvectors are written down directly.
    parts, part = connected_components(graph, directed=False)
    volumes = np.bincount(part, root**2)
    unit = (root / np.sqrt(volumes[part])).astype(root.dtype)
    known = scipy.sparse.csr_array((unit, (np.arange(n), part)))
    contrasts = min(parts - 1, count)
    mixes = np.column_stack([np.sqrt(volumes), rng.normal(size=(parts, contrasts))])
    vectors = known @ np.linalg.qr(mixes)[0][:, 1:]

    if (rest := min(count - contrasts, n - parts - 1)) > 0:
        deflated = LinearOperator(
            (n, n), lambda v: walk @ v - 2 * (known @ (known.T @ v)), dtype=root.dtype
        )
        start = rng.normal(size=n).astype(root.dtype)
        basis = min(n, 3 * rest + 20)
        found = eigsh(deflated, rest, which="LA", v0=start, ncv=basis, tol=1e-4, rng=0)
        vectors = np.hstack([vectors, found[1][:, ::-1]])
    maps = vectors / root[:, None]
    maps = (maps - maps.mean(axis=0)) / maps.std(axis=0)
    return np.pad(maps, ((0, 0), (0, count - maps.shape[1]))).astype("float32")
