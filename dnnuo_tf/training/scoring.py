"""How often a trained model is right."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.examples import Examples, read_examples
from dnnuo_tf.data.labels import match_labels
from dnnuo_tf.serving import Classifier


@dataclasses.dataclass(frozen=True)
class Score:
    """So many `correct` answers for so many labelled `rows`."""

    correct: int = 0
    rows: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(self.correct + other.correct, self.rows + other.rows)

    def __str__(self) -> str:
        share = self.correct / self.rows
        return (
            f"accuracy {share:.2%}, error {1 - share:.2%} ({self.correct} of "
            f"{self.rows} right)"
        )


def score(classifier: Classifier, x: Any, y: Any) -> Score:
    """Scores the rows of `x` that have a label."""
    numbers = match_labels(y, classifier.classes)
    labeled = np.flatnonzero(numbers >= 0)
    answers = classifier.predict_proba(rows.select(x, labeled)).argmax(axis=1)
    return Score(int(np.sum(answers == numbers[labeled])), len(labeled))


def read_for(
    classifier: Classifier, path: str | Path, label: str | None = None, **options: Any
) -> Examples:
    """Reads a file or folder as a model needs it: its test part, if it has one."""
    label, reading = label or classifier.label_column, classifier.encoder.reading()
    examples = read_examples(path, label=label, **reading, **options)
    return examples.test or examples.numbered()
