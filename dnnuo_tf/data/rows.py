"""Arrays of rows, singly or in lists and dicts, in memory or read on demand."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np


class LazyRows:
    """Some rows of an array, optionally transformed, without a copy of it.

    Args:
        source: Anything with a `shape` that can be indexed by row numbers.
        index: The row numbers to show. By default, all.
        transform: Applied to each block of rows as it is read.
    """

    def __init__(
        self,
        source: Any,
        index: np.ndarray | None = None,
        transform: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self.source = source
        self.index = np.arange(len(source)) if index is None else index
        self.transform = transform
        first = self[:1]
        self.shape = (len(self.index), *first.shape[1:])
        self.dtype = first.dtype

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.transform(self.source[self.index[rows]])


def is_in_rows(x: Any) -> bool:
    """Whether `x` holds arrays, as opposed to a stream of batches."""
    return all(
        hasattr(leaf, "shape") or np.isscalar(leaf) for leaf in keras.tree.flatten(x)
    )


def to_numpy(array: Any) -> np.ndarray:
    if keras.ops.is_tensor(array):
        return keras.ops.convert_to_numpy(array)
    return np.asarray(array)


def as_rows(x: Any, name: str) -> Any:
    """Returns `x` as NumPy or lazy arrays of finite numbers, all of one length."""

    def convert(array: Any) -> Any:
        if hasattr(array, "tocsr"):
            return LazyRows(array.tocsr(), np.arange(array.shape[0]), _dense)
        if hasattr(array, "shape") and not hasattr(array, "__array__"):
            return array
        array = to_numpy(array)
        if array.dtype.kind not in "biuf" or array.ndim < 1:
            raise ValueError(
                f"`{name}` must be an array of numbers with one row an example. "
                f"Received: dtype={array.dtype}, shape={array.shape}"
            )
        # The extremes show NaN and infinity without a temporary array.
        if array.size and not np.isfinite([array.min(), array.max()]).all():
            raise ValueError(f"`{name}` holds NaN or infinite values.")
        return array

    if isinstance(x, list | tuple) and all(map(np.isscalar, keras.tree.flatten(x[:1]))):
        x = np.asarray(x)
    x = keras.tree.map_structure(convert, x)
    if len({len(array) for array in keras.tree.flatten(x)}) > 1:
        raise ValueError(f"The arrays in `{name}` differ in length.")
    return x


def _dense(sparse: Any) -> np.ndarray:
    return sparse.toarray()


def count_rows(x: Any) -> int:
    return len(keras.tree.flatten(x)[0])


def check_lengths(**arrays: Any) -> None:
    """Raises unless all the given arrays, `None` aside, have as many rows."""
    lengths = {name: count_rows(a) for name, a in arrays.items() if a is not None}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"`{name}` has {n}" for name, n in lengths.items())
        raise ValueError(f"The numbers of rows differ: {found}.")


def take(x: Any, index: Any) -> Any:
    """Reads the given rows into memory, with float64 as Keras's float type."""

    def read(array: Any) -> np.ndarray:
        rows = np.asarray(array[index])
        return rows.astype(keras.config.floatx()) if rows.dtype == "float64" else rows

    return None if x is None else keras.tree.map_structure(read, x)


def select(x: Any, index: np.ndarray) -> Any:
    """Returns some rows of a table, an array or image files."""
    if hasattr(x, "iloc"):
        return x.iloc[index]
    return x.subset(index) if hasattr(x, "subset") else x[index]


def view(x: Any, index: np.ndarray) -> Any:
    """Selects the given distinct, ascending rows without copying them."""
    if x is None or len(index) == count_rows(x):
        return x
    return keras.tree.map_structure(lambda array: LazyRows(array, index), x)


def stored(array: Any) -> tuple[Any, np.ndarray]:
    """Returns the array that a plain selection looks into, and the rows it shows."""
    if isinstance(array, LazyRows) and array.transform is np.asarray:
        source, index = stored(array.source)
        return source, index[array.index]
    return array, np.arange(len(array))
