"""Principal components of a stream of rows, in bounded memory."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from dnnuo_tf.numerics.batches import Chunks, flat_chunks

MAX_COVARIANCE_SIDE = 4096
MAX_HELD_VALUES = 1 << 27
_POWER_ITERATIONS = 2


class Axes(NamedTuple):
    mean: np.ndarray
    components: np.ndarray  # One column an axis, by falling variance.
    variances: np.ndarray
    rows: int


def principal_axes(chunks: Chunks, width: int, count: int) -> Axes:
    """Returns the first `count` principal axes of rows of `width` values.

    Exact if a covariance matrix or the rows themselves fit in memory, and by
    randomised subspace iteration (Halko et al., 2011) otherwise. Axes beyond
    the data's rank are zero.
    """
    stream = chunks()
    held: list[np.ndarray] = []
    room = min(width, MAX_COVARIANCE_SIDE, MAX_HELD_VALUES // width)
    for chunk in stream:
        held.append(chunk)
        if sum(map(len, held)) > room:
            break
    else:
        return _tidy(_from_rows(np.concatenate(held), count), count)
    if width <= MAX_COVARIANCE_SIDE:
        return _tidy(_from_covariance(itertools.chain(held, stream), count), count)
    return _tidy(_from_sketch(chunks, np.concatenate(held), count), count)


def top_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns up to `count` largest eigenvalues, falling, and a column for each."""
    side = len(symmetric)
    count = min(count, side)
    # LAPACK's quick way to a few eigenvalues fails, or finds too few, where many
    # are equal, as they are for equally frequent categories.
    try:
        values, vectors = scipy.linalg.eigh(
            symmetric, subset_by_index=(side - count, side - 1)
        )
    except np.linalg.LinAlgError:
        values = ()
    if len(values) < count:
        values, vectors = np.linalg.eigh(symmetric)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _from_rows(x: np.ndarray, count: int) -> Axes:
    """Decomposes the rows' Gram matrix, which is the smaller one."""
    mean = x.mean(axis=0, dtype="float64")
    centred = x - mean
    values, vectors = top_eigenpairs(centred @ centred.T, count)
    components = centred.T @ vectors / np.sqrt(np.maximum(values, 1e-300))
    return Axes(mean, components, values / len(x), len(x))


def moments(
    chunks: Iterable[np.ndarray], basis: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns the mean, the covariance (times `basis`, if given) and the row count."""
    rows = 0
    for chunk in chunks:
        if not rows:
            # Sums about a nearby point keep their digits far from the origin.
            shift = chunk.mean(axis=0, dtype="float64").astype("float32")
            total = np.zeros(len(shift))
            scatter = np.zeros((len(shift),) * 2 if basis is None else basis.shape)
        x = chunk - shift
        if basis is None:
            x = x.astype("float64")
        scatter += x.T @ (x if basis is None else x @ basis)
        total += x.sum(axis=0, dtype="float64")
        rows += len(x)
    offset = total / rows
    correction = np.outer(offset, offset if basis is None else offset @ basis)
    return shift + offset, scatter / rows - correction, rows


def _from_covariance(chunks: Iterable[np.ndarray], count: int) -> Axes:
    mean, covariance, rows = moments(chunks)
    values, vectors = top_eigenpairs(covariance, count)
    return Axes(mean, vectors, values, rows)


def _from_sketch(chunks: Chunks, sample: np.ndarray, count: int) -> Axes:
    side = min(2 * count + 10, sample.shape[1])
    rng = np.random.default_rng(0)
    # Starting from the rows already in hand saves a pass; the noise covers
    # whatever directions they lack.
    sample -= sample.mean(axis=0)
    image = sample.T @ rng.standard_normal((len(sample), side), "float32")
    image += (0.1 * image.std() or 1) * rng.standard_normal(image.shape, "float32")
    for _ in range(_POWER_ITERATIONS + 1):
        basis = scipy.linalg.qr(image.astype("float32"), mode="economic")[0]
        mean, image, rows = moments(chunks(), basis)
        image /= (scale := np.abs(image).max() or 1)
    values, vectors = top_eigenpairs(scale * basis.T @ image, count)
    return Axes(mean, basis @ vectors, values, rows)


def _tidy(axes: Axes, count: int) -> Axes:
    """Zeroes axes without variance, pads to `count`, and fixes the signs."""
    real = axes.variances > 1e-12 * max(axes.variances[0], 0)
    peaks = np.abs(axes.components).argmax(axis=0)
    signs = np.sign(axes.components[peaks, np.arange(len(peaks))])
    missing = (0, count - len(real))
    return axes._replace(
        components=np.pad(
            np.where(real, axes.components * signs, 0), ((0, 0), missing)
        ),
        variances=np.pad(axes.variances * real, missing),
    )


class Projection(NamedTuple):
    """The map `(row - mean) @ axes` to principal scores whose variances sum to 1."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, x: Any, count: int) -> Projection:
        width = math.prod(x.shape[1:])
        found = principal_axes(lambda: flat_chunks(x), width, min(count, width))
        axes = found.components / (math.sqrt(found.variances.sum()) or 1)
        return cls(found.mean.astype("float32"), axes.astype("float32"))

    def __call__(self, x: Any) -> np.ndarray:
        return np.concatenate(
            [(chunk - self.mean) @ self.axes for chunk in flat_chunks(x)]
        )
