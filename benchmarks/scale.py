"""Time and peak memory as the rows grow tenfold, each run in a process of its own.

python -m benchmarks.scale [PART ...]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import dnnuo_tf as dn
from benchmarks.timing import report


def stream(rows: int, width: int) -> tf.data.Dataset:
    """Batches of rows near a 20-dimensional subspace, made as they are read."""
    basis = tf.random.stateless_normal((20, width), (0, 0)) / tf.range(1.0, 21)[:, None]
    return tf.data.Dataset.range(rows // 100).map(
        lambda i: tf.random.stateless_normal((100, 20), (i, 1)) @ basis
    )


def pca(rows: int) -> None:
    dn.layers.PCATarget(50).adapt(stream(rows, 784))


def pca_of_images(rows: int) -> None:
    dn.layers.PCATarget(20).adapt(stream(rows, 224 * 224 * 3))


def spectral(rows: int) -> None:
    target = dn.layers.SpectralTarget()
    target.adapt(stream(rows, 64))
    target.transform(stream(rows, 64))


def _fit(labeled: np.ndarray, pool: object) -> None:
    model = dn.DNNUO(keras.Sequential(dn.training.networks.mlp(2, (256, 256))))
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(dn.data.semi_supervised_dataset(labeled, [0, 1], pool, 100), verbose=0)


def fit_stream(rows: int) -> None:
    _fit(np.eye(2, 784), stream(rows, 784))


def fit_image_files(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.png") for i in range(100)]
        for path in paths:
            Image.effect_noise((48, 48), 50).save(path)
        images = dn.data.ImageFiles(paths * (rows // 100), (48, 48, 1))
        _fit(images[:2], images)


def measure(job, rows: int) -> tuple[float, float]:
    start = time.perf_counter()
    job(rows)
    return time.perf_counter() - start, resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss / 1e3


if __name__ == "__main__":
    sizes = {
        pca: 50_000,
        pca_of_images: 3000,
        spectral: 100_000,
        fit_stream: 30_000,
        fit_image_files: 6000,
    }
    for job, rows in sizes.items():
        if sys.argv[1:] and job.__name__ not in sys.argv:
            continue
        results = {}
        for count in rows, 10 * rows:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results[f"{count:,} rows"] = pool.submit(measure, job, count).result()
        for i, (what, unit) in enumerate([("time", "s"), ("peak memory", "MB")]):
            report(
                f"Scale, {job.__name__}, {what}",
                {k: v[i] for k, v in results.items()},
                unit,
            )
