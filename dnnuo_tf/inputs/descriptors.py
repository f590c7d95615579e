"""Fixed descriptions of raw images and signals, in which similar rows lie close.

Distances between raw values mostly measure shifts in space or time. Each layer here
gives several views of a row, and held-out labels decide how much each counts.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.inputs.scaling import Block, centre_and_spread, sample_rows

_MIN_LENGTH = 16
_SIDE, _CELLS = 28, 7
_WAVEFORM_STEPS = 64
_MAX_PAIRED_CHANNELS = 12


def is_image(shape: Sequence[int]) -> bool:
    """Whether rows of this shape are pictures large enough to have edges."""
    return (
        len(shape) in (2, 3)
        and min(shape[:2]) >= _MIN_LENGTH
        and (*shape, 1)[2] <= 4
        and not is_signal(shape)
    )


def is_signal(shape: Sequence[int]) -> bool:
    """Whether rows of this shape are a long time by few channels."""
    return len(shape) == 2 and shape[0] >= max(_MIN_LENGTH, 4 * shape[1])


def descriptor_for(x: Any) -> Descriptor | None:
    """Returns the layer that suits the rows `x`, if they are images or signals."""
    shape = x.shape[1:]
    if not (is_signal(shape) or is_image(shape)):
        return None
    sample = sample_rows(x)
    spread = centre_and_spread(sample if is_signal(shape) else sample.reshape(-1, 1))[1]
    units = np.where(spread > 0, spread, 1).tolist()
    return SignalStatistics(units) if is_signal(shape) else EdgeHistograms(units, True)


def _mapped(x: Any, axis: int, matrix: np.ndarray) -> Any:
    x = ops.swapaxes(x, axis, -1)
    # TensorFlow 2.20 can crash when it broadcasts a matrix over a batch.
    flat = ops.matmul(ops.reshape(x, (-1, len(matrix))), matrix)
    return ops.swapaxes(
        ops.reshape(flat, (-1, *x.shape[1:-1], matrix.shape[1])), axis, -1
    )


def _averaged(x: Any, axis: int, size: int, blur: float) -> Any:
    """Returns `size` Gaussian means along an axis, each `blur` steps wide."""
    length = x.shape[axis]
    gaps = ((np.arange(length) + 0.5) * size / length)[:, None] - np.arange(size) - 0.5
    weights = np.exp(-(gaps**2 - (gaps**2).min(axis=0)) / (2 * blur**2))
    return _mapped(x, axis, (weights / weights.sum(axis=0)).astype("float32"))


def _deviation(x: Any, axis: Any) -> Any:
    centred = x - ops.mean(x, axis, keepdims=True)
    return ops.sqrt(ops.mean(ops.square(centred), axis) + 1e-6)


class Descriptor(keras.Layer):
    """Gives one vector a row. A missing value is taken to be the mean of its channel.

    Args:
        units: The usual size of a value: one number, or one for each channel.
    """

    summary: str

    def __init__(self, units: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.units = tuple(units)

    def _views(self, x: Any) -> list:
        raise NotImplementedError

    def _blocks(self, widths: list[int]) -> list[Block]:
        return [*map(Block, widths)]

    def _flat_views(self, x: Any) -> list:
        x = ops.cast(x, "float32") / np.array(self.units, "float32")
        known = ops.equal(x, x)
        total, count = (
            ops.sum(a, axis=1, keepdims=True)
            for a in (ops.where(known, x, 0.0), ops.cast(known, "float32"))
        )
        views = self._views(ops.where(known, x, total / ops.maximum(count, 1.0)))
        return [ops.reshape(v, (-1, int(np.prod(v.shape[1:])))) for v in views]

    def blocks(self, row_shape: tuple) -> list[Block]:
        """Says which of the vector's values belong together."""
        views = self._flat_views(ops.zeros((1, *row_shape)))
        return self._blocks([view.shape[1] for view in views])

    def call(self, inputs: Any) -> Any:
        return ops.concatenate(self._flat_views(inputs), axis=1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class EdgeHistograms(Descriptor):
    """Where an image's edges lie and point; a thumbnail; and its colour and texture.

    Args:
        units: As in `Descriptor`.
        fine: Whether edges are measured in 12 narrow directions between adjacent
            pixels, rather than in 8 broad ones across a pixel.
    """

    summary = "an image, compared by its edges and colours"

    def __init__(
        self, units: Sequence[float], fine: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(units, **kwargs)
        self.fine = fine

    def _slopes(self, grey: Any) -> list:
        # Differences as matrices: not every runtime can pad by reflection.
        same, steps = np.eye(_SIDE, dtype="float32"), np.arange(_SIDE)
        after, before = (same[np.clip(steps + i, 0, _SIDE - 1)].T for i in (1, -1))
        if not self.fine:
            return [_mapped(grey, axis, after - before) for axis in (3, 2)]
        return [
            _mapped(_mapped(grey, axis, after - same), other, after + same)
            for axis, other in ((3, 2), (2, 3))
        ]

    def _views(self, x: Any) -> list:
        x = x if len(x.shape) == 4 else x[..., None]
        overall = [ops.mean(x, (1, 2)), _deviation(x, (1, 2))]
        x = ops.transpose(x, (0, 3, 1, 2))
        x = _averaged(_averaged(x, 3, _SIDE, 0.3), 2, _SIDE, 0.3)
        grey = ops.mean(x, 1, keepdims=True)
        across, down = self._slopes(grey)
        strength = ops.sqrt(across**2 + down**2 + 1e-6)
        directions, squarings = (12, 4) if self.fine else (8, 2)
        angles = np.linspace(0, 2 * np.pi, directions, False, dtype="float32")
        cos, sin = (f(angles)[:, None, None] for f in (np.cos, np.sin))
        along = ops.relu(across / strength * cos + down / strength * sin)
        for _ in range(squarings):
            along = ops.square(along)
        # Faint edges count for more where there are no strong ones.
        around = _averaged(_averaged(strength, 3, _SIDE, 2), 2, _SIDE, 2)
        edges = along * (strength / (around + 0.05))

        def cells(planes: Any) -> Any:
            return _averaged(_averaged(planes, 3, _CELLS, 0.45), 2, _CELLS, 0.45)

        overall += [ops.mean(strength, (2, 3)), _deviation(strength, (2, 3))]
        return [ops.sqrt(cells(edges) + 1e-4), cells(x), ops.concatenate(overall, 1)]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "fine": self.fine}


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class SignalStatistics(Descriptor):
    """Each channel's level, extremes, skew and octave bands; and the waveform."""

    summary = "a signal (time × channels), read as its statistics and its waveform"

    def _views(self, x: Any) -> list:
        mean, deviation = ops.mean(x, 1), _deviation(x, 1)
        centred = x - mean[:, None]
        parts = [
            mean,
            ops.log(deviation + 0.05),
            ops.max(centred, 1),
            ops.min(centred, 1),
        ]
        for values in centred, x[:, 1:] - x[:, :-1]:
            standard = values / _deviation(values, 1)[:, None]
            parts.append(ops.mean(standard * ops.square(standard), 1) * deviation)
        coarse = centred
        while coarse.shape[1] >= 4:
            smooth = (coarse[:, :-2] + 2 * coarse[:, 1:-1] + coarse[:, 2:]) / 4
            parts.append(_deviation(coarse[:, 1:-1] - smooth, 1))
            coarse = smooth[:, ::2]
        if 1 < x.shape[2] <= _MAX_PAIRED_CHANNELS:
            rooted = centred / ops.sqrt(deviation)[:, None]
            products = ops.matmul(ops.swapaxes(rooted, 1, 2), rooted) / x.shape[1]
            parts += [products[:, i, :i] for i in range(1, x.shape[2])]
        steps = min(_WAVEFORM_STEPS, x.shape[1])
        return [ops.concatenate(parts, 1), _averaged(centred, 1, steps, 0.4)]

    def _blocks(self, widths: list[int]) -> list[Block]:
        return [*[Block()] * widths[0], Block(widths[1])]
