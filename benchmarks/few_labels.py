"""Texts and photographs with 5 labels a class, through `dnnuo train`.

python -m benchmarks.few_labels [SET ...] [--published] [--options="--backbone none"]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import corpora, measures, records


def run(name: str, seed: int, published: bool, options: str) -> None:
    key = {"data": name, "seed": seed, "published": published, "options": options}
    if records.read("few_labels", **key):
        return
    x, truth, x_test, y_test = corpora.load(name)
    x, y = corpora.published(name, x) if published else (x, corpora.few(truth, 5, seed))
    with tempfile.TemporaryDirectory() as folder:
        data = corpora.write(x, y, Path(folder))
        found = measures.command_scores(data, seed, x_test, y_test, *options.split())
    if not options:
        features, test_features = corpora.embeddings(x, x_test)
        found["probe"] = measures.probe_error(features, y, test_features, y_test)
    records.append("few_labels", **key, **found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=corpora.TEXTS + corpora.IMAGES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--published", action="store_true")
    parser.add_argument("--options", default="")
    arguments = parser.parse_args()
    for name in arguments.sets:
        for seed in arguments.seeds:
            run(name, seed, arguments.published, arguments.options)
