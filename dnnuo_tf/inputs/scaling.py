"""Numbers in any unit to a network's input, inside the served graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
from keras import ops

from dnnuo_tf.layers import arguments

_SAMPLE_VALUES = 1 << 23
# A value this many spreads from its column's median is an outlier.
_FENCE = 10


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
        knee: Beyond ± this, if given, results grow only logarithmically.
    """

    def __init__(
        self,
        shift: Sequence[float],
        scale: Sequence[float],
        limit: float | None = None,
        flagged: Sequence[int] = (),
        categories: Sequence[Sequence[int]] = (),
        knee: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.shift, self.scale = (np.asarray(a, "float32") for a in (shift, scale))
        self.limit, self.knee = limit, knee
        self.flagged = tuple(flagged)
        self.categories = tuple(map(tuple, categories))

    def call(self, inputs: Any) -> Any:
        x = ops.cast(inputs, "float32")
        missing = ops.not_equal(x, x)
        scaled = ops.where(missing, 0.0, (x - self.shift) * self.scale)
        if self.knee:
            beyond = ops.relu(ops.abs(scaled) - self.knee)
            scaled = ops.clip(scaled, -self.knee, self.knee) + ops.where(
                scaled < 0, -ops.log(1 + beyond), ops.log(1 + beyond)
            )
        parts = [ops.clip(scaled, -self.limit, self.limit) if self.limit else scaled]
        parts += [ops.cast(missing[:, i : i + 1], "float32") for i in self.flagged]
        for i, count in self.categories:
            hot = ops.equal(x[:, i : i + 1], np.arange(count, dtype="float32"))
            parts.append(ops.cast(hot, "float32"))
        return ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]

    def rescaled(self, factors: np.ndarray) -> Features:
        """Returns a copy whose results are multiplied, position by position."""
        limit = self.limit and self.limit * max(float(factors.max()), 1)
        changes = {"scale": (self.scale * factors).tolist(), "limit": limit}
        return Features.from_config({**self.get_config(), **changes})

    def get_config(self) -> dict[str, Any]:
        config = {
            "shift": self.shift.tolist(),
            "scale": self.scale.tolist(),
            "limit": self.limit,
            "knee": self.knee,
            "flagged": list(self.flagged),
            "categories": [list(pair) for pair in self.categories],
        }
        return {**super().get_config(), **config}


class Block(NamedTuple):
    """Neighbouring columns of a matrix that are scaled as one.

    Attributes:
        width: How many columns. Several are the values of one vector.
        categories: If not `None`, the one column holds numbers of so many categories.
    """

    width: int = 1
    categories: int | None = None


def sample_rows(x: Any) -> np.ndarray:
    """Returns evenly spaced rows as a float64 matrix, a column for each last index."""
    step = min(-(-int(np.prod(x.shape)) // _SAMPLE_VALUES), max(len(x) // 256, 1))
    return np.asarray(x[::step], float).reshape(-1, x.shape[-1])


def centre_and_spread(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's median, and how far its other values usually lie from it.

    Neither moves with outliers, nor vanishes in a column that is mostly one value.
    """
    columns, counts = np.arange(sample.shape[1]), np.isfinite(sample).sum(axis=0)
    centre = np.sort(sample, axis=0)[np.maximum(counts - 1, 0) // 2, columns]
    gaps = np.sort(np.abs(sample - centre), axis=0)
    places = counts - 1 - np.ceil(((gaps > 0).sum(axis=0) - 1) / 4).astype(int)
    return np.nan_to_num(centre), np.nan_to_num(gaps[np.maximum(places, 0), columns])


def find_origins(sample: np.ndarray, ratio: float = 1e4) -> np.ndarray:
    """Returns what to subtract from each column so that float32 keeps its detail.

    It is 0 unless the values are `ratio` times as large as their differences.
    """
    centre, spread = centre_and_spread(sample)
    unit = 10 ** np.ceil(np.log10(np.where(spread > 0, spread, 1)))
    needed = (spread > 0) & (np.abs(centre) > ratio * spread)
    return np.where(needed, np.round(centre / unit) * unit, 0)


def fit_scaling(
    x: Any, scaling: str, blocks: Sequence[Block] = (), unused: Sequence[int] = ()
) -> Features:
    """Returns the layer that suits the rows `x`.

    Values that share a unit, as pixels and embeddings do, share one scale.
    Otherwise each column gets its own. Outliers count toward neither, and are
    drawn in.

    Args:
        x: An array, in which NaN is a missing value.
        scaling: `"range"` maps values to [0, 1], and uint8 from [0, 255].
            `"standard"` centres them and makes their mean variance 1.
        blocks: What the last axis holds; by default one number a position.
        unused: Positions whose values must not count.
    """
    arguments.one_of("scaling", scaling, ("range", "standard"))
    if scaling == "range" and x.dtype == np.uint8 and len(x.shape) > 2:
        return Features([0], [1 / 255])
    sample = sample_rows(x)
    blocks = blocks or [Block()] * sample.shape[1]
    widths = [block.width for block in blocks]
    starts = np.cumsum([0, *widths[:-1]])
    numeric = np.repeat([block.categories is None for block in blocks], widths)
    numeric[list(unused)] = False
    gaps = np.isnan(sample)
    centre, spread = centre_and_spread(sample)
    outliers = np.abs(sample - centre) > _FENCE * spread
    tamed = np.ma.masked_array(sample, gaps | outliers)
    low, high, mean, variance = (
        np.ma.filled(statistic(tamed, axis=0), 0)
        for statistic in (np.ma.min, np.ma.max, np.ma.mean, np.ma.var)
    )
    spans = (high - low)[numeric & (high > low)]
    is_sparse = np.mean(sample == 0) > 0.9 and len(numeric) > 100
    shared = (
        len(blocks) == len(numeric)
        and not any(b.categories for b in blocks)
        and (is_sparse or not len(spans) or np.quantile(spans, 0.2) * 3 >= spans.max())
    )
    groups = np.repeat(np.arange(len(blocks)) * (not shared), widths)
    groups = np.where(numeric, groups, -1)
    columns = pd.DataFrame(
        {"low": low, "high": high, "variance": variance * (high > low)}
    ).groupby(groups)
    if scaling == "range":
        shift = columns["low"].transform("min").to_numpy()
        size = columns["high"].transform("max").to_numpy() - shift
    else:
        shift, size = mean, np.sqrt(columns["variance"].transform("mean").to_numpy())
    scale = np.divide(1, size, out=0 * size, where=numeric & (size > 0))
    reach = float((np.maximum(high - shift, shift - low) * scale).max())
    knee = 3.0 if outliers[:, numeric].any() and not shared else None
    return Features(
        shift.tolist(),
        scale.tolist(),
        limit=max(2 * reach if shared else 0, 10.0 if knee else 6.0),
        flagged=starts[gaps.any(axis=0)[starts]].tolist() if len(x.shape) == 2 else (),
        categories=[
            (int(start), block.categories)
            for start, block in zip(starts, blocks, strict=True)
            if block.categories
        ],
        knee=knee,
    )
