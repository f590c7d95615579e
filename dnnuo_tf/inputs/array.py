"""Rows that are already numbers: vectors, signals and images."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dnnuo_tf.data import rows
from dnnuo_tf.data.readers.images import ImageFiles
from dnnuo_tf.inputs.encoder import Encoder, is_strings
from dnnuo_tf.inputs.identifiers import is_counter
from dnnuo_tf.inputs.image_bytes import decode_images
from dnnuo_tf.inputs.scaling import Features, find_origins, fit_scaling, sample_rows
from dnnuo_tf.models.backbone import check_input_shape


def _numbers(x: Any) -> Any:
    """Returns an array that may be lazy, and may hold NaN but nothing too large."""
    if hasattr(x, "tocsr") or (hasattr(x, "shape") and not hasattr(x, "__array__")):
        return rows.as_rows(x, "x")
    x = rows.to_numpy(x)
    x = x.astype(float) if x.dtype == object else x
    if x.dtype.kind not in "biuf" or x.ndim < 2 or not x.size:
        raise ValueError(
            "The rows must be real numbers of shape (rows, features, ...), and not "
            f"empty. Received: {x.dtype} of shape {x.shape}"
        )
    extremes = np.array([np.fmin.reduce(x, None), np.fmax.reduce(x, None)], float)
    if (np.abs(extremes) > np.finfo("float32").max).any():
        raise ValueError("The rows hold infinite or huge values.")
    return x


@dataclasses.dataclass
class Array(Encoder):
    """Encodes an array, a sparse matrix or `ImageFiles`.

    Attributes:
        row_shape: The shape of one row.
        origins: What is subtracted along the last axis, if float32 could not
            otherwise hold the values whole.
        counters: The columns that count the rows, and are left out.
        preset: The name of the pretrained encoder that the rows go through, if any.
    """

    row_shape: tuple[int, ...]
    origins: list[float] | None = None
    counters: list[int] = dataclasses.field(default_factory=list)
    preset: str | None = None

    @classmethod
    def fit(cls, x: Any, keep: Collection[int] = ()) -> Self:
        x = _numbers(x)
        if not isinstance(x, np.ndarray):
            return cls(tuple(x.shape[1:]))
        sample = sample_rows(x)
        if all(np.array_equal(row, x[0], equal_nan=True) for row in x):
            raise ValueError("No input is usable: every row is the same.")
        origins = find_origins(sample) if x.itemsize > 2 and x.dtype != "float32" else 0
        counters = []
        if x.ndim == 2:
            whole = np.flatnonzero(~(sample % 1 > 0).any(axis=0))
            wide = whole[np.ptp(sample[:, whole], axis=0) > len(x) / 2].tolist()
            counters = [i for i in wide if i not in keep and is_counter(1.0 * x[:, i])]
        return cls(
            x.shape[1:],
            np.ravel(origins).tolist() if np.any(origins) else None,
            counters if len(counters) < x.shape[1] else [],
        )

    def describe(self) -> dict[str, str]:
        reason = "left out: it counts the rows; `keep=` uses it"
        shape = " × ".join(map(str, self.row_shape))
        through = f", through {self.preset}" * bool(self.preset)
        return {"each row": f"{shape} numbers{through}"} | {
            f"column {i}": reason for i in self.counters
        }

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """The shape at which to read an image file as a row, if a row can be one."""
        shape = (*self.row_shape, 1)[:3]
        return shape if len(self.row_shape) in (2, 3) and shape[2] in (1, 3) else None

    def reading(self) -> dict[str, Any]:
        return {"image_shape": self.image_shape}

    def _shifted(self, x: Any) -> Any:
        return x if self.origins is None else x - np.array(self.origins)

    def encode(self, x: Any, new: bool = True) -> Any:
        if isinstance(x, pd.DataFrame):
            raise ValueError(
                f"The model takes arrays of shape {self.row_shape}, not a table."
            )
        if is_strings(x) or isinstance(x, ImageFiles):
            if self.image_shape is None:
                raise ValueError(
                    f"The model takes arrays of shape {self.row_shape}, not "
                    f"texts or files."
                )
            x = ImageFiles(getattr(x, "paths", x), self.image_shape)
        x = _numbers(x)
        if (*x.shape[1:], 1) == self.row_shape or x.shape[1:] == (*self.row_shape, 1):
            x = rows.LazyRows(x, transform=lambda a: a.reshape(-1, *self.row_shape))
        check_input_shape((None, *self.row_shape), tuple(x.shape))
        return x if self.origins is None else rows.LazyRows(x, transform=self._shifted)

    def scaling(self, x: Any, kind: str) -> Features:
        return fit_scaling(x, kind, unused=self.counters)

    def signatures(self, archive: Any) -> dict[str, tuple[Any, list[Any]]]:
        import tensorflow as tf

        dtype = "float64" if self.origins else "float32"
        spec = tf.TensorSpec((None, *self.row_shape), dtype, "inputs")
        found = {
            "serving_default": (lambda x: tf.cast(self._shifted(x), "float32"), [spec])
        }
        if shape := self.image_shape:
            found["serving_bytes"] = (
                lambda files: tf.reshape(
                    decode_images(files, shape), (-1, *self.row_shape)
                ),
                [tf.TensorSpec([None], "string", "image_bytes")],
            )
        return found

    def save(self, folder: Path) -> dict[str, Any]:
        array = {
            "origins": self.origins,
            "counters": self.counters,
            "preset": self.preset,
        }
        return {"columns": None, "signature_inputs": ["inputs"], "array": array}

    @classmethod
    def load(cls, record: dict[str, Any], folder: Path) -> Self:
        return cls(tuple(record["input_shape"]), **record["array"])
