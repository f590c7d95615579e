"""What each part of `auto` adds, and whether its interval holds what it claims.

python -m benchmarks.parts_of_auto
"""

import numpy as np
import pandas as pd

import dnnuo_tf as dn
from benchmarks import corpora, estimators, measures, records
from dnnuo_tf.guessing import committee
from dnnuo_tf.guessing.estimate import estimate
from dnnuo_tf.guessing.space import Space
from dnnuo_tf.training import Recipe

SETS = ["mnist", "fashion", "flowers", "sms_spam", "AER/Guns", "Ecdat/Tobacco"]
NETWORKS = {
    "`auto`": ("auto", Recipe.replace),
    "without the DNNUO term": ("auto", lambda r: r.with_weight(0)),
    "without the guesses": ("auto", lambda r: r.replace(guess=None)),
    "without either": ("auto", Recipe.labels_only),
    "`ladder-auto`": ("ladder-auto", Recipe.replace),
    "without the ladder's cost": ("ladder-auto", lambda r: r.with_weight(0)),
}


def split(name: str, seed: int) -> tuple:
    """Texts and photographs come as embeddings, with 5 labels a class."""
    if name not in corpora.TEXTS + corpora.IMAGES:
        return estimators.split(name, seed)
    x, truth, x_test, y_test = corpora.load(name)
    classes, numbers = np.unique(truth, return_inverse=True)
    features, test_features = corpora.embeddings(x, x_test)
    y = dn.data.hide_labels(numbers, 5 * len(classes), seed)
    return features, y, test_features, np.searchsorted(classes, y_test)


def networks(name: str, seed: int) -> dict:
    x, y, x_test, y_test = split(name, seed)
    return {
        variant: measures.scores(
            dn.training.train_classifier(x, y, recipe, adjust=adjust, seed=seed),
            x_test,
            y_test,
        )["error"]
        for variant, (recipe, adjust) in NETWORKS.items()
    }


def pooled(name: str, seed: int) -> tuple:
    """Returns all rows with the test rows unlabelled among them, and their truth."""
    x, y, x_test, y_test = split(name, seed)
    x = np.concatenate(estimators.scaled(x, x_test))
    return x, np.r_[y, np.full(len(y_test), -1)], y_test


def members(name: str, seed: int) -> dict:
    """The weighted vote's own error, without each member in turn."""
    x, y, y_test = pooled(name, seed)
    weights = np.ones(len(y), "float32")
    votes, held_out = committee.held_out_votes(Space(x), y, y.max() + 1, weights)
    errors = {}
    for absent in None, *votes:
        present = {member: v for member, v in votes.items() if member != absent}
        best = committee.count(present, y, held_out, weights)[0].argmax(axis=1)
        errors[absent or "all"] = measures.percent(best[-len(y_test) :] != y_test)
    return errors


def intervals(draws: int = 120) -> dict:
    """Simulates Gaussian classes of random number, size, overlap and width."""
    rng, found = np.random.default_rng(0), []
    for _ in range(draws):
        classes, width, each = (
            rng.integers(2, 6),
            rng.integers(2, 20),
            rng.choice([5, 10, 25]),
        )
        shares = 0.1 + rng.dirichlet([3] * classes)
        truth = rng.choice(classes, 700, p=shares / shares.sum())
        centres = rng.normal(0, rng.uniform(0.7, 3) / np.sqrt(width), (classes, width))
        x = centres[truth] + rng.normal(size=(700, width))
        y = dn.data.hide_labels(truth, each * classes, 0)
        guess = committee.guess(x.astype("float32"), y, classes)
        actual, told = (
            np.mean((guess.probabilities.argmax(axis=1) == truth)[y < 0]),
            estimate(guess),
        )
        found.append(
            {"covered": told.low <= actual <= told.high, "bias": told.accuracy - actual}
        )
    return {"draws": draws, **pd.DataFrame(found).mean().map(measures.percent)}


if __name__ == "__main__":
    if not records.read("intervals"):
        records.append("intervals", **intervals())
    for seed in range(3):
        for part, names in (
            (
                members,
                [*SETS, "Ecdat/Crime", "mlmRev/Exam", "Ecdat/Griliches", "trec"],
            ),
            (networks, SETS),
        ):
            for name in names:
                if not records.read(part.__name__, data=name, seed=seed):
                    records.append(
                        part.__name__, data=name, seed=seed, errors=part(name, seed)
                    )
