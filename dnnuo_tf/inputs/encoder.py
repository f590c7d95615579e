"""What every kind of input offers to training and to serving."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dnnuo_tf.inputs.scaling import Features


class Encoder:
    """Takes one kind of raw input to the float32 array that a Keras model takes."""

    row_shape: tuple[int, ...]

    def describe(self) -> dict[str, str]:
        """Says, for each part of the input, how it is treated or why it is left out."""
        raise NotImplementedError

    def encode(self, x: Any, new: bool = True) -> Any:
        """Returns an array, which may be lazy. Training rows are not `new`."""
        raise NotImplementedError

    def scaling(self, x: Any, kind: str) -> Features:
        """Returns the layer that scales the encoded rows `x`."""
        raise NotImplementedError

    def signatures(self, archive: Any) -> dict[str, tuple[Any, list[Any]]]:
        """Returns, by name, `encode` as a TensorFlow function, and its inputs."""
        raise NotImplementedError

    def reading(self) -> dict[str, Any]:
        """Returns the arguments with which `read_examples` reads such input."""
        raise NotImplementedError

    def save(self, folder: Path) -> dict[str, Any]:
        """Writes any weights, and returns the entries of a model folder's record."""
        raise NotImplementedError


def is_strings(x: Any) -> bool:
    """Whether `x` is a flat sequence of texts or paths, among which may be gaps."""
    if (
        not isinstance(x, list | tuple | pd.Series | np.ndarray)
        or getattr(x, "ndim", 1) != 1
    ):
        return False
    filled = (item for item in x if pd.isna(item) is not True)
    return isinstance(next(filled, None), str | Path)
