from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.pca_target import score_scale
from dnnuo_tf.layers.target import Target
from dnnuo_tf.numerics import neighbors
from dnnuo_tf.numerics.batches import Chunks
from dnnuo_tf.numerics.eigenmaps import eigenmaps, mainland
from dnnuo_tf.numerics.pca import principal_axes

_SEARCH_WIDTH = 50
# Projected rows have about unit length, so no search reaches a spare anchor.
_FAR_AWAY = 1e6
_ROWS_AN_ANCHOR = 3
_BLENDED_ANCHORS = 4


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class SpectralTarget(Target):
    """Laplacian eigenmaps as unsupervised labels.

    Rows that are linked by chains of near neighbours get similar targets,
    however far apart they lie. `adapt` projects the rows on 50 principal
    axes, links each to its neighbours with weights `exp(-4 d² / dₖ²)`, and
    finds the graph's smoothest eigenvectors. It keeps their values at anchors,
    each the mean of three or more nearby rows, so no row can be read back. Any
    row, seen or not, gets the weighted mean of its nearest anchors' values.

    The size of the weights depends on the data, so call `adapt` before the
    layer is put in a model; otherwise it reserves room for `max_rows`.

    Args:
        n_components: How many eigenmaps. A little above the number of classes
            works well.
        scaling: `"total"` makes the variances equal and sum to 1. `"whiten"`
            and `"none"` give each the variance 1.
        n_neighbors: Links a row.
        metric: `"cosine"` scales the projected rows to unit length, which
            suits images and embeddings. `"auto"` does so for rows of more than
            50 values, and is `"euclidean"` otherwise.
        max_rows: Larger data is sampled down to this many rows, so that
            time grows linearly and memory not at all.

    Example:

    >>> x = np.random.default_rng(0).normal(size=(200, 8))
    >>> target = SpectralTarget(3)
    >>> target.adapt(x)
    >>> target.transform(x[:5] + 0.1).shape
    (5, 3)
    """

    n_components: int

    def __init__(
        self,
        n_components: int = 15,
        scaling: str = "total",
        n_neighbors: int = 10,
        metric: str = "auto",
        max_rows: int = 65_536,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.n_components = arguments.positive_integer("n_components", n_components)
        self.scaling = arguments.one_of("scaling", scaling, ("total", "none", "whiten"))
        self.n_neighbors = arguments.positive_integer("n_neighbors", n_neighbors)
        self.metric = arguments.one_of(
            "metric", metric, ("auto", "cosine", "euclidean")
        )
        self.max_rows = arguments.positive_integer("max_rows", max_rows)
        self._capacity = self.max_rows

    def _add_state(self) -> None:
        width = min(_SEARCH_WIDTH, self.n_features)
        self.mean = self._state("mean", (self.n_features,))
        self.projection = self._state("projection", (self.n_features, width))
        self.anchors = self._state("anchors", (self._capacity, width))
        self.values = self._state("values", (self._capacity, self.n_components))

    def _fit(self, chunks: Chunks, width: int) -> int:
        axes = principal_axes(chunks, width, min(_SEARCH_WIDTH, width))
        if not self.built:
            self._capacity = min(axes.rows, self.max_rows)
            self.build((None, width))
        self.mean.assign(axes.mean)
        self.projection.assign(axes.components * score_scale(axes.variances, "total"))

        points = np.unique(self._sample(chunks, axes.rows), axis=0)
        graph = neighbors.adjacency(points, self.n_neighbors)
        keep = mainland(graph)
        points, maps = points[keep], eigenmaps(graph[keep][:, keep], self.n_components)
        maps *= score_scale(maps.var(axis=0), self.scaling)
        anchors = neighbors.local_means(points, _ROWS_AN_ANCHOR)
        search = neighbors.neighbor_search(points)
        nearest = search(anchors, min(_ROWS_AN_ANCHOR, len(points)))[1]
        self._store(anchors, maps[nearest].mean(axis=1))
        return axes.rows

    def _store(self, anchors: np.ndarray, values: np.ndarray) -> None:
        spare = ((0, self._capacity - len(values)), (0, 0))
        self.anchors.assign(np.pad(anchors, spare, constant_values=_FAR_AWAY))
        self.values.assign(np.pad(values, spare))

    def load_own_variables(self, store: Any) -> None:
        # In a subclassed model the layer is built anew, with room for `max_rows`.
        *state, anchors, values = (np.asarray(store[str(i)]) for i in range(5))
        padded = [*state, self.anchors.numpy(), self.values.numpy()]
        super().load_own_variables({str(i): value for i, value in enumerate(padded)})
        real = anchors[:, 0] < _FAR_AWAY
        self._store(anchors[real], values[real])

    def _sample(self, chunks: Chunks, rows: int) -> np.ndarray:
        """Returns as many projected rows as there is room for, drawn evenly."""
        size = min(rows, self._capacity)
        chosen = np.random.default_rng(0).choice(rows, size, replace=False)
        points, start = [], 0
        for chunk in chunks():
            inside = chosen[(chosen >= start) & (chosen < start + len(chunk))]
            points.append(self._project_array(chunk)[inside - start])
            start += len(chunk)
        return np.concatenate(points)

    def _project(self, rows: Any) -> Any:
        points = ops.matmul(rows - self.mean, self.projection)
        wide = self.n_features > _SEARCH_WIDTH
        if self.metric == "cosine" or (self.metric == "auto" and wide):
            return ops.normalize(points)
        return points

    def _project_array(self, rows: np.ndarray) -> np.ndarray:
        return ops.convert_to_numpy(self._project(ops.convert_to_tensor(rows)))

    @property
    def _reach(self) -> int:
        return min(_BLENDED_ANCHORS, self._capacity)

    def _blend(self, distances: Any, nearest: Any) -> Any:
        real = ops.cast(distances < _FAR_AWAY**2 / 4, distances.dtype)
        weights = real * neighbors.edge_weights(distances, ops.exp)
        values = ops.take(self.values, nearest, axis=0)
        total = ops.sum(ops.expand_dims(weights, -1) * values, axis=1)
        return ops.divide_no_nan(total, ops.sum(weights, axis=1, keepdims=True))

    def _embed(self, rows: Any) -> Any:
        points = self._project(rows)
        closeness = 2 * ops.matmul(points, ops.transpose(self.anchors))
        closeness -= ops.sum(ops.square(self.anchors), axis=1)
        closeness, nearest = ops.top_k(closeness, self._reach)
        distances = ops.sum(ops.square(points), axis=1, keepdims=True) - closeness
        return self._blend(ops.relu(distances), nearest)

    def _array_embedder(self) -> Callable[[np.ndarray], np.ndarray]:
        anchors = self.anchors.numpy()
        real = max(np.sum(anchors[:, 0] < _FAR_AWAY), self._reach)
        search = neighbors.neighbor_search(anchors[:real])

        def embed(rows: np.ndarray) -> np.ndarray:
            found = search(self._project_array(rows), self._reach)
            return ops.convert_to_numpy(self._blend(*map(ops.convert_to_tensor, found)))

        return embed

    def get_build_config(self) -> dict[str, Any] | None:
        if not self.built:
            return None
        return {"input_shape": (None, self.n_features), "anchors": self._capacity}

    def build_from_config(self, config: dict[str, Any]) -> None:
        self._capacity = config["anchors"]
        self.build(tuple(config["input_shape"]))

    def get_config(self) -> dict[str, Any]:
        config = {
            "n_components": self.n_components,
            "scaling": self.scaling,
            "n_neighbors": self.n_neighbors,
            "metric": self.metric,
            "max_rows": self.max_rows,
        }
        return {**super().get_config(), **config}
