from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.layers import arguments, neighbor_graph
from dnnuo_tf.layers.pca_target import score_scale
from dnnuo_tf.layers.principal_axes import principal_axes
from dnnuo_tf.layers.target import Chunks, Target

_SEARCH_WIDTH = 50
# Projected rows have about unit length, so no search reaches a spare anchor.
_FAR_AWAY = 1e6


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class SpectralTarget(Target):
    """Laplacian eigenmaps as unsupervised labels.

    Rows that are linked by chains of near neighbours get similar targets,
    however far apart they lie. `adapt` projects the rows on 50 principal
    axes, links each to its neighbours with weights `exp(-4 d² / dₖ²)`, and
    keeps the rows as anchors with the graph's smoothest eigenvectors. Any row,
    seen or not, gets the weighted mean of its nearest anchors' values.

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
        max_rows: Larger data is sampled down to this many anchors, so that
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
        graph = neighbor_graph.adjacency(points, self.n_neighbors)
        keep = neighbor_graph.mainland(graph)
        values = neighbor_graph.eigenmaps(graph[keep][:, keep], self.n_components)
        values *= score_scale(values.var(axis=0), self.scaling)
        spare = ((0, self._capacity - len(values)), (0, 0))
        self.anchors.assign(np.pad(points[keep], spare, constant_values=_FAR_AWAY))
        self.values.assign(np.pad(values, spare))
        return axes.rows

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
        return min(self.n_neighbors + 1, self._capacity)

    def _blend(self, distances: Any, neighbors: Any) -> Any:
        real = ops.cast(distances < _FAR_AWAY**2 / 4, distances.dtype)
        weights = real * neighbor_graph.edge_weights(distances, ops.exp)
        values = ops.take(self.values, neighbors, axis=0)
        total = ops.sum(ops.expand_dims(weights, -1) * values, axis=1)
        return ops.divide_no_nan(total, ops.sum(weights, axis=1, keepdims=True))

    def _embed(self, rows: Any) -> Any:
        points = self._project(rows)
        closeness = 2 * ops.matmul(points, ops.transpose(self.anchors))
        closeness -= ops.sum(ops.square(self.anchors), axis=1)
        closeness, neighbors = ops.top_k(closeness, self._reach)
        distances = ops.sum(ops.square(points), axis=1, keepdims=True) - closeness
        return self._blend(ops.relu(distances), neighbors)

    def _array_embedder(self) -> Callable[[np.ndarray], np.ndarray]:
        search = neighbor_graph.neighbor_search(self.anchors.numpy())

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
