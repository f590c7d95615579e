"""Raw values to a network's input, inside the served graph."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.data import rows
from dnnuo_tf.data.schema import Schema

_SAMPLE_VALUES = 1 << 24


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Features(keras.Layer):
    """Computes `clip((x - shift) * scale)`, and expands the columns that need it.

    Args:
        shift: One number, or one for each position of the last axis. A missing
            value is taken to equal it.
        scale: Likewise.
        limit: Results are clipped to ± this, if given.
        flagged: Columns whose being missing is a feature of its own.
        categories: `(column, count)` for columns of category numbers, which
            become one-hot. Their own `scale` should be 0.
    """

    def __init__(
        self,
        shift: Sequence[float],
        scale: Sequence[float],
        limit: float | None = None,
        flagged: Sequence[int] = (),
        categories: Sequence[Sequence[int]] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.shift, self.scale = (np.asarray(a, "float32") for a in (shift, scale))
        self.limit = limit
        self.flagged = tuple(flagged)
        self.categories = tuple(map(tuple, categories))

    def call(self, inputs: Any) -> Any:
        x = ops.cast(inputs, "float32")
        missing = ops.not_equal(x, x)
        scaled = ops.where(missing, 0.0, (x - self.shift) * self.scale)
        parts = [ops.clip(scaled, -self.limit, self.limit) if self.limit else scaled]
        parts += [ops.cast(missing[:, i : i + 1], "float32") for i in self.flagged]
        for i, count in self.categories:
            hot = ops.equal(x[:, i : i + 1], np.arange(count, dtype="float32"))
            parts.append(ops.cast(hot, "float32"))
        return ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]

    def get_config(self) -> dict[str, Any]:
        config = {
            "shift": self.shift.tolist(),
            "scale": self.scale.tolist(),
            "limit": self.limit,
            "flagged": list(self.flagged),
            "categories": [list(pair) for pair in self.categories],
        }
        return {**super().get_config(), **config}

    @classmethod
    def fit(cls, x: Any, scaling: str, schema: Schema | None = None) -> "Features":
        """Returns the layer that suits the rows `x`.

        Values that share a unit, as pixels and embeddings do, share one scale.
        Otherwise each column gets its own.

        Args:
            x: An array, in which NaN is a missing value.
            scaling: `"range"` maps values to [0, 1], and uint8 from [0, 255].
                `"standard"` centres them and makes their mean variance 1.
            schema: That of the table which `x` encodes.
        """
        if scaling == "range" and x.dtype == np.uint8 and len(x.shape) > 2:
            return cls([0], [1 / 255])
        step = -(-int(np.prod(x.shape)) // _SAMPLE_VALUES)
        sample = np.ma.masked_invalid(
            rows.take(x, slice(None, None, step)).astype(float)
        )
        sample = sample.reshape(-1, sample.shape[-1])
        known = list(schema.columns.values()) if schema else [None] * sample.shape[1]
        numeric = np.array([values is None for values in known])

        low, high, mean, variance = (
            np.ma.filled(statistic(sample, axis=0), 0)
            for statistic in (np.ma.min, np.ma.max, np.ma.mean, np.ma.var)
        )
        varies = numeric & (high > low)
        spans = (high - low)[varies]
        shared = numeric.all() and (
            not len(spans) or np.quantile(spans, 0.2) * 3 >= spans.max()
        )
        if scaling == "range":
            shift, spread = (
                (low.min(), high.max() - low.min()) if shared else (low, high - low)
            )
        else:
            shift, spread = (
                mean,
                np.sqrt(variance.mean() if shared else variance * varies),
            )
        gaps = np.ma.getmaskarray(sample).any(axis=0)
        spread = np.broadcast_to(spread, numeric.shape)
        return cls(
            np.atleast_1d(shift).tolist(),
            np.divide(1, spread, out=0 * spread, where=numeric & (spread > 0)).tolist(),
            limit=None if shared else 6.0,
            flagged=np.flatnonzero(gaps).tolist() if len(x.shape) == 2 else (),
            categories=[(i, len(values)) for i, values in enumerate(known) if values],
        )
