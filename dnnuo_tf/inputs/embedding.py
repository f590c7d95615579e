"""Runs a pretrained model over rows: in compiled batches, and each row only once."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data.readers.images import ImageFiles
from dnnuo_tf.inputs import cache
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.numerics.progress import listener

# A smaller model on arrays computes its rows sooner than a cache finds them.
_MIN_CACHED_WEIGHTS = 1_000_000
_BATCH_VALUES = 1 << 19
_STORED_ROWS = 1024
_INCIDENTAL = ("name", "trainable", "seed")


def fingerprint(model: keras.Model) -> bytes:
    """Tells models apart, by their weights and by their layers' plain settings."""
    weights = (w.numpy().tobytes() for w in model.weights)
    return cache.digest(json.dumps(_settings(model), default=str).encode(), *weights)


def _settings(layer: keras.Layer) -> list:
    if isinstance(layer, keras.Model):
        parts = getattr(layer, "operations", layer.layers)
        return [_settings(part) for part in parts]
    config = layer.get_config()
    return [
        type(layer).__name__,
        *(
            v
            for k, v in sorted(config.items())
            if k not in _INCIDENTAL and not isinstance(v, dict)
        ),
    ]


def compiled(model: keras.Model, xla: bool) -> Callable[[Any], np.ndarray]:
    """Returns `model`'s prediction as a function, without changing `model`."""
    twin = keras.Model(model.input, model.output)
    if keras.config.backend() == "tensorflow":
        twin.jit_compile = xla
    return twin.predict_on_batch


def cached(
    stage: str,
    keys: Sequence[bytes],
    vectors: np.ndarray,
    compute: Callable[[np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]],
) -> np.ndarray:
    """Fills and returns `vectors`, computing only those that are not stored.

    Args:
        stage: What the progress bar says.
        keys: For each row, a digest of the model and of the row's content.
        vectors: A float32 matrix with a row for each key.
        compute: Takes row numbers, and yields some of them with their vectors.
    """
    first: dict[bytes, int] = {}
    sources = [first.setdefault(key, i) for i, key in enumerate(keys)]
    missing = np.setdiff1d(
        [*first.values()], np.flatnonzero(cache.recall(keys, vectors))
    )
    if len(missing):
        waiting: list[int] = []
        with listener.get().track(stage, len(missing)) as advance:
            for rows, found in compute(missing):
                vectors[rows] = found
                waiting.extend(rows)
                advance(len(rows))
                if len(waiting) >= _STORED_ROWS:
                    cache.store([keys[i] for i in waiting], vectors[waiting])
                    waiting = []
            cache.store([keys[i] for i in waiting], vectors[waiting])
    for row, source in enumerate(sources):
        if row != source:
            vectors[row] = vectors[source]
    return vectors


def embed(backbone: keras.Model, x: Any) -> np.ndarray:
    """Returns a backbone's vector for each row of an array or of image files."""
    is_files = isinstance(x, ImageFiles)
    if backbone.count_params() < (1 if is_files else _MIN_CACHED_WEIGHTS):
        return predict_rows(backbone, x)
    model = fingerprint(backbone)
    contents = (
        (path.read_bytes() for path in x.paths)
        if is_files
        else (np.asarray(x[i : i + 1], "float32").tobytes() for i in range(len(x)))
    )
    keys = [cache.digest(model, content) for content in contents]

    def compute(missing: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        size = min(max(_BATCH_VALUES // math.prod(x.shape[1:]), 8), 256, len(missing))
        # XLA's convolutions are slower on a CPU than TensorFlow's own.
        in_kernels = sum(np.prod(w.shape) for w in backbone.weights if w.ndim > 3)
        worthwhile = (
            in_kernels < backbone.count_params() / 2 and len(missing) > 20 * size
        )
        predict = compiled(backbone, worthwhile)
        batches = np.split(missing, range(size, len(missing), size))
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(x.__getitem__, batches[0])
            for rows, later in zip(batches, [*batches[1:], missing[:0]], strict=True):
                batch, coming = coming.result(), reader.submit(x.__getitem__, later)
                # Rows repeat up to one size, so that nothing is compiled twice.
                batch = np.resize(batch, (size, *batch.shape[1:])).astype("float32")
                yield rows, predict(batch)[: len(rows)]

    return cached(
        "Embedding images" if is_files else "Embedding",
        keys,
        np.empty((len(keys), backbone.outputs[0].shape[-1]), "float32"),
        compute,
    )
