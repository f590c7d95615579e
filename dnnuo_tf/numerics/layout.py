"""A map of the columns, on which those that vary together lie close."""

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from dnnuo_tf.numerics.pca import top_eigenpairs

_LINKS = 5
_MIN_CORRELATION = 0.3
# As a share of the mean deviation. Such a column's correlations are mostly chance.
_MIN_DEVIATION = 0.05


def column_layout(covariance: np.ndarray, axes: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's place, and the number of its group of linked columns.

    A column is linked to those that it is most correlated with, and distances on the
    map follow the shortest chains of links (Isomap, Tenenbaum et al., 2000). Their
    unit is the usual distance to the nearest column. Each group has its own map.
    """
    lengths = _links(covariance)
    count, groups = connected_components(lengths, directed=False)
    places = np.zeros((len(groups), axes))
    for group in range(count):
        if len(members := np.flatnonzero(groups == group)) > 1:
            found = _places(lengths[np.ix_(members, members)], axes)
            places[members, : found.shape[1]] = found
    return places, groups


def _links(covariance: np.ndarray) -> np.ndarray:
    """Returns the length of each link, `√(1 - correlation)`, or 0 for no link."""
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 0))
    varies = deviations > _MIN_DEVIATION * deviations.mean()
    scales = np.where(varies, deviations, np.inf)
    correlations = covariance / scales / scales[:, None]
    np.fill_diagonal(correlations, 0)
    weakest = np.sort(correlations)[:, -_LINKS:][:, :1]
    linked = correlations >= np.maximum(weakest, _MIN_CORRELATION)
    return linked * np.sqrt(np.maximum(1 - correlations, 1e-6))


def _places(lengths: np.ndarray, axes: int) -> np.ndarray:
    distances = shortest_path(lengths, directed=False)
    distances /= np.median(np.partition(distances, 1)[:, 1])
    products = -(distances**2) / 2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    values, vectors = top_eigenpairs(products, axes)
    return vectors * np.sqrt(np.maximum(values, 0))
