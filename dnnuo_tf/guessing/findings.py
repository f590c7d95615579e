"""What a run found out about its own rows."""

import dataclasses

import numpy as np

from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.estimate import Estimate


@dataclasses.dataclass(frozen=True, eq=False)
class Findings:
    """The committee's guesses, beside the trained model's own answers.

    Attributes:
        guess: For a sample of the rows, with the held-out labels.
        estimate: Of the model's accuracy, if it learned from those guesses.
        transduction: For every row, its label or else the model's answer.
        familiarity: For each row of the sample.
    """

    guess: Guess
    estimate: Estimate | None
    transduction: np.ndarray
    familiarity: np.ndarray

    @property
    def label_doubt(self) -> np.ndarray:
        """For every row; NaN unless its label was held out."""
        doubt = np.full(len(self.transduction), np.nan)
        doubt[self.guess.rows] = self.guess.doubt
        return doubt
