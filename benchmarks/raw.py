"""`dnnuo train` with no options on raw images and signals, with 10 labels a class.

python -m benchmarks.raw [SET ...]

`har.npz`, in the data folder, holds windows of 128 × 6 readings under Keras's keys.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import dnnuo_tf as dn
from benchmarks import measures, records
from benchmarks.mnist import LOADERS
from dnnuo_tf.data.datasets.cache import cache_folder


def load(name: str) -> tuple:
    if name in LOADERS:
        return LOADERS[name]()
    arrays = np.load(cache_folder() / f"{name}.npz")
    return [(arrays[f"x_{part}"], arrays[f"y_{part}"]) for part in ("train", "test")]


def run(name: str, seed: int) -> None:
    (x, truth), (x_test, y_test) = load(name)
    y = dn.data.hide_labels(truth, 10 * len(set(truth)), seed)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "data.npz"), x=x, y=y)
        found = measures.command_scores(data, seed, x_test, y_test)
    records.append("raw", data=name, seed=seed, **found)


if __name__ == "__main__":
    for seed in range(3):
        for name in sys.argv[1:] or ["har", *LOADERS]:
            if not records.read("raw", data=name, seed=seed):
                run(name, seed)
