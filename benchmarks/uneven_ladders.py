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
    "`ladder-best`": RECIPES["ladder-best"].replace(epochs=20),
    "`ladder-paper`": RECIPES["ladder-paper"].replace(epochs=15),
    "`ladder-quick`": RECIPES["ladder-quick"],
}


def pool(x: np.ndarray, y: np.ndarray, classes: tuple, size: int) -> tuple:
    counts = size * 19 // 20, size // 20
    index = np.concatenate(
        [np.flatnonzero(y == c)[:n] for c, n in zip(classes, counts, strict=True)]
    )
    return x[index, ..., None] / np.float32(255), np.repeat([0, 1], counts)


def run(name: str, seed: int) -> dict:
    train, test = LOADERS[name.split()[0]]()
    x, truth = pool(*train, POOLS[name], 4000)
    y, held_out = dn.data.hide_labels(truth, 20, seed), pool(*test, POOLS[name], 900)
    return {
        form: error(dn.training.train(recipe, x, y, seed=seed, verbose=0), *held_out)
        for form, recipe in FORMS.items()
    }


if __name__ == "__main__":
    for seed in range(3):
        for name in sys.argv[1:] or POOLS:
            if not records.read("uneven_ladders", data=name, seed=seed):
                errors = run(name, seed)
                records.append("uneven_ladders", data=name, seed=seed, errors=errors)
