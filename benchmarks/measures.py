"""The runs and scores that several benchmarks share."""

import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from dnnuo_cli.commands import app
from dnnuo_tf.serving import Classifier


def command(data: Path, seed: int, *options: str) -> Classifier:
    """Runs `dnnuo train`, with its model folder beside the data, and opens that."""
    out = data.with_name("model")
    arguments = ["train", data, "--out", out, "--seed", seed, *options]
    if app([*map(str, arguments)], standalone_mode=False):
        raise SystemExit(1)
    return Classifier.load(out)


def command_scores(data: Path, seed: int, x_test, truth, *options: str) -> dict:
    """The `scores` of `dnnuo train`, and its time."""
    start = time.process_time()
    classifier = command(data, seed, *options)
    seconds = round(time.process_time() - start)
    return {**scores(classifier, x_test, truth), "cpu_seconds": seconds}


def percent(share) -> float:
    return round(100 * float(np.mean(share)), 2)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error in points, over ten bins of equal width."""
    bins = np.minimum((10 * confidence).astype(int), 9)
    return percent(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def balanced_error(truth, predicted) -> float:
    return percent(1 - balanced_accuracy_score(truth, predicted))


def scores(classifier, x_test, truth) -> dict:
    """A `Classifier`'s error and calibration, and whether its own interval held."""
    answers, estimate = classifier.predict(x_test), classifier.notes["estimate"]
    right = answers.prediction.to_numpy().astype(str) == np.asarray(truth, str)
    return {
        "error": percent(~right),
        "calibration": calibration_error(answers.confidence.to_numpy(), right),
        "labels": sum(classifier.notes["summary"]["label_counts"]),
        "covered": estimate
        and bool(estimate["low"] <= right.mean() <= estimate["high"]),
    }


def probe_error(features, y, test_features, truth) -> float:
    """Logistic regression on the labels alone, the features centred and at length 1."""
    mean, known = features.mean(axis=0), np.flatnonzero(np.not_equal(y, None))
    labels = y[known].astype(str)
    if len(set(labels)) == 1:
        return percent(truth != labels[0])
    with warnings.catch_warnings(action="ignore"):
        model = LogisticRegression(alpha=1 / 30, max_iter=300).fit(
            normalize(features[known] - mean), labels
        )
    return percent(model.predict(normalize(test_features - mean)) != truth)
