"""Any number of rows, a bounded batch at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

Chunks = Callable[[], Iterator[np.ndarray]]

_CHUNK_VALUES = 1 << 22
# Vector instructions round the rows at the ragged end of a matrix differently.
_ALIGNMENT = 48


def _row_values(tensors: Any) -> int:
    shapes = (tensor.shape[1:] for tensor in keras.tree.flatten(tensors))
    return sum(math.prod(size or 1 for size in shape) for shape in shapes)


def pieces(data: Any, step: int | None = None) -> Iterator[Any]:
    """Yields the inputs of an array or a dataset, a bounded piece at a time."""
    if isinstance(data, keras.utils.PyDataset) or any(
        hasattr(data, name) for name in ("element_spec", "collate_fn")
    ):
        for batch in data:
            x = batch[0] if isinstance(batch, tuple | list) else batch
            if isinstance(x, dict) and "labeled" in x:
                x = x.get("unlabeled", x["labeled"])
            yield x
        return
    arrays = keras.tree.flatten(data)
    if not all(getattr(array, "shape", ()) for array in arrays):
        raise TypeError(
            "`data` must be an array of rows or a batched `tf.data.Dataset`. "
            f"Received: {type(data).__name__}"
        )
    step = step or max(_CHUNK_VALUES // _row_values(arrays), 64)
    for start in range(0, arrays[0].shape[0], step):
        yield keras.tree.pack_sequence_as(
            data, [a[start : start + step] for a in arrays]
        )


def flat_chunks(data: Any) -> Iterator[np.ndarray]:
    """Yields the rows of `data` as float32 matrices of a useful, bounded size."""
    waiting: list[np.ndarray] = []
    rows = 0
    for piece in pieces(data):
        arrays = [np.asarray(a, "float32") for a in keras.tree.flatten(piece)]
        if any(array.ndim < 2 for array in arrays):
            raise ValueError(
                "Rows must come in batches of shape (rows, features, ...); call "
                f"`batch` on a dataset. Received: shape {arrays[0].shape}"
            )
        flat = [array.reshape(len(array), -1) for array in arrays]
        matrix = flat[0] if len(flat) == 1 else np.hstack(flat)
        if not np.isfinite(matrix).all():
            raise ValueError("The data holds NaN or infinite values.")
        waiting.append(matrix)
        rows += len(matrix)
        if rows >= 64 and 2 * rows * matrix.shape[1] >= _CHUNK_VALUES:
            yield np.concatenate(waiting)
            waiting, rows = [], 0
    if waiting:
        yield np.concatenate(waiting)


def _widest(layer: keras.Layer) -> int:
    """Returns the most values that any part of `layer` computes for one row."""
    widths = [weight.shape[-1] for weight in layer.weights if weight.ndim]
    widths.append(_row_values(getattr(layer, "output", [])))
    return max(*widths, *map(_widest, getattr(layer, "layers", ())), 1)


def predict_rows(layer: keras.Layer, data: Any) -> np.ndarray:
    """Returns the inference output of any layer or model for all rows of `data`.

    Batches are sized by what the model computes. Those of a small model are padded,
    so that a row's result does not depend on its place.
    """
    inputs = [a for a in keras.tree.flatten(data) if hasattr(a, "shape")]
    size = max(_CHUNK_VALUES // max(_widest(layer), _row_values(inputs)), 8)
    align = _ALIGNMENT if size > 8 * _ALIGNMENT else 1

    def padded(array: Any) -> Any:
        spare = -len(array) % align
        return ops.pad(array, [(0, spare)] + [(0, 0)] * (array.ndim - 1))

    def predict(piece: Any) -> np.ndarray:
        outputs = layer(keras.tree.map_structure(padded, piece), training=False)
        count = len(keras.tree.flatten(piece)[0])
        return ops.convert_to_numpy(ops.cast(outputs[:count], "float32"))

    return np.concatenate([*map(predict, pieces(data, size - size % align))])
