from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.target import Target
from dnnuo_tf.numerics.batches import Chunks
from dnnuo_tf.numerics.pca import principal_axes


def score_scale(variances: np.ndarray, scaling: str) -> np.ndarray:
    """Returns the factor for each component of the given variances."""
    divisor = {
        "total": np.full_like(variances, variances.sum()),
        "whiten": variances,
        "none": np.ones_like(variances),
    }[scaling]
    return np.where(divisor > 0, divisor, 1) ** -0.5


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class PCATarget(Target):
    """DNNUO's unsupervised label: `G(x) = scale * (flatten(x) - mean) @ components`.

    Call `adapt` before use. It is exact for rows of up to 4,096 values, and
    for wider rows if there are few (at most 4,096, and 2²⁷ values in all).
    Otherwise it reads the data three times and is approximate.

    Args:
        n_components: How many principal components. By default 50, or as many
            as a row has values if that is fewer. Components beyond the data's
            rank are zero.
        scaling: `"total"` divides the scores by one factor so that their
            variances sum to 1, and a weight means the same whatever the
            input's unit. `"none"` gives plain scores, and `"whiten"` gives
            each the variance 1.

    Example:

    >>> x = np.random.default_rng(0).normal(size=(100, 8))
    >>> target = PCATarget(3)
    >>> target.adapt(x)
    >>> round(float(target.transform(x).var(axis=0).sum()), 3)
    1.0
    """

    def __init__(
        self, n_components: int | None = None, scaling: str = "total", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if n_components is not None:
            n_components = arguments.positive_integer("n_components", n_components)
        self.n_components = n_components
        self.scaling = arguments.one_of("scaling", scaling, ("total", "none", "whiten"))

    def _add_state(self) -> None:
        self.n_components = self.n_components or min(50, self.n_features)
        if self.n_components > self.n_features:
            raise ValueError(
                f"`n_components` can be at most the {self.n_features} values of a "
                f"row. Received: n_components={self.n_components}"
            )
        self.mean = self._state("mean", (self.n_features,))
        self.components = self._state(
            "components", (self.n_features, self.n_components)
        )
        self.scale = self._state("scale", (self.n_components,))

    def _fit(self, chunks: Chunks, width: int) -> int:
        if not self.built:
            self.build((None, width))
        axes = principal_axes(chunks, width, self.scale.shape[0])
        self.mean.assign(axes.mean)
        self.components.assign(axes.components)
        self.scale.assign(score_scale(axes.variances, self.scaling))
        return axes.rows

    def _embed(self, rows: Any) -> Any:
        return ops.matmul(rows - self.mean, self.components) * self.scale

    def get_config(self) -> dict[str, Any]:
        config = {"n_components": self.n_components, "scaling": self.scaling}
        return {**super().get_config(), **config}
