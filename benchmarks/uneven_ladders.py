"""Ladders on two classes at 95:5, with 10 labels each, against the labels alone.

python -m benchmarks.uneven_ladders ["mnist 0, 1" ...]
"""

import sys

import numpy as np

import dnnuo_tf as dn
from benchmarks import records
from benchmarks.mnist import LOADERS, error

POOLS = {"mnist 0, 1": (0, 1), "mnist 3, 5": (3, 5), "fashion 0, 2": (0, 2)}
RECIPES = dn.training.RECIPES
FORMS = {
    "Labels alone": RECIPES["ladder-best"].labels_only().replace(epochs=10),
    "`ladder-best`": RECIPES["ladder-best"].replace(epochs=30),
    "`ladder-quick`": RECIPES["ladder-quick"],
}


def pool(x: np.ndarray, y: np.ndarray, classes: tuple, size: int) -> tuple:
    counts = size * 19 // 20, size // 20
    index = np.concatenate(
        [np.flatnonzero(y == c)[:n] for c, n in zip(classes, counts, strict=True)]
    )
    return x[index, ..., None] / np.float32(255), np.repeat([0, 1], counts)


if __name__ == "__main__":
    for name in sys.argv[1:] or POOLS:
        if not records.read("uneven_ladders", data=name):
            train, test = LOADERS[name.split()[0]]()
            (x, truth), held_out = (
                pool(*train, POOLS[name], 4000),
                pool(*test, POOLS[name], 900),
            )
            y = dn.data.hide_labels(truth, 20, 0)
            errors = {
                form: error(
                    dn.training.train(recipe, x, y, seed=0, verbose=0), *held_out
                )
                for form, recipe in FORMS.items()
            }
            records.append("uneven_ladders", data=name, seed=0, errors=errors)
