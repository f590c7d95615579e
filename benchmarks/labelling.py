"""Suggested rows against random ones; unfamiliar rows; and wrong labels.

python -m benchmarks.labelling [suggestions] [doubts]
"""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score

import dnnuo_tf as dn
from benchmarks import corpora, measures, records
from dnnuo_tf.data.datasets.cache import cache_folder

# SST-2's error varies by about 5 points from seed to seed.
SEEDS = {"sst2": 12}


def suggestions(name: str, seed: int) -> dict:
    """Three rounds, of 3, 1 and 1 rows a class, against as many random rows."""
    x, truth, x_test, y_test = corpora.load(name)
    classes, y = len(set(truth)), np.full(len(x), None)
    for count in 3 * classes, classes, classes:
        chosen = dn.suggest_rows(x, y, count, seed)
        y[chosen] = truth[chosen]
    error = 1 - dn.DNNUOClassifier(random_state=seed).fit(x, y).score(x_test, y_test)
    features, test_features = corpora.embeddings(x, x_test)
    rng, probes = np.random.default_rng(seed), []
    for _ in range(5):
        drawn = np.where(rng.permutation(len(x)) < 5 * classes, truth, None)
        probes.append(measures.probe_error(features, drawn, test_features, y_test))
    return {"error": measures.percent(error), "probe": round(np.mean(probes), 2)}


def doubts(name: str, seed: int) -> dict:
    x, truth, x_test, y_test = corpora.load(name)
    rng, classes, y = (
        np.random.default_rng(seed),
        np.unique(truth),
        corpora.few(truth, 5, seed),
    )

    def fit(y):
        return dn.DNNUOClassifier(random_state=seed).fit(x, y)

    if name == "clinc150":
        others = (
            (cache_folder() / "text/clinc150_out_of_scope.txt")
            .read_text("utf-8")
            .splitlines()
        )
        known = np.arange(len(x_test) + len(others)) < len(x_test)
        return {
            "out of scope": round(
                roc_auc_score(known, fit(y).familiarity(x_test + others)), 3
            )
        }
    hidden = rng.choice(classes, len(classes) // 4, replace=False)
    familiarity = fit(np.where(np.isin(truth, hidden), None, y)).familiarity(x_test)
    labeled = np.flatnonzero(np.not_equal(y, None))
    flipped = rng.choice(labeled, len(labeled) // 10, replace=False)
    y[flipped] = [rng.choice(classes[classes != truth[row]]) for row in flipped]
    return {
        "hidden classes": round(
            roc_auc_score(~np.isin(y_test, hidden), familiarity), 3
        ),
        "wrong labels": round(
            roc_auc_score(np.isin(labeled, flipped), fit(y).label_doubt_[labeled]), 3
        ),
    }


if __name__ == "__main__":
    parts = {
        suggestions: corpora.TEXTS + corpora.IMAGES,
        doubts: ["banking77", "stackoverflow", "clinc150"],
    }
    for part, names in parts.items():
        for name in names if part.__name__ in sys.argv or not sys.argv[1:] else ():
            for seed in range(SEEDS.get(name, 3)):
                if not records.read(part.__name__, data=name, seed=seed):
                    records.append(
                        part.__name__, data=name, seed=seed, **part(name, seed)
                    )
