"""`--recipe fine-tune` against the frozen encoder, on EuroSAT with 40 labels.

python -m benchmarks.fine_tuning [SEED ...]

The time includes embedding only if the cache is empty.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import corpora, measures, records


def run(recipe: str, seed: int) -> dict:
    x, truth, x_test, y_test = corpora.load("eurosat")
    with tempfile.TemporaryDirectory() as folder:
        data = corpora.write(x, corpora.few(truth, 4, seed), Path(folder))
        return measures.command_scores(data, seed, x_test, y_test, "--recipe", recipe)


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or range(3)):
        for recipe in "auto", "fine-tune":
            key = {"recipe": recipe, "seed": seed}
            if not records.read("fine_tuning", **key):
                records.append("fine_tuning", **key, **run(**key))
