"""Laplacian eigenmaps of a neighbour graph."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh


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
        found = eigsh(deflated, rest, which="LA", v0=start, ncv=basis, tol=1e-4)
        vectors = np.hstack([vectors, found[1][:, ::-1]])
    maps = vectors / root[:, None]
    maps = (maps - maps.mean(axis=0)) / maps.std(axis=0)
    return np.pad(maps, ((0, 0), (0, count - maps.shape[1]))).astype("float32")
