"""What a network is taught from the guesses."""

import dataclasses
from typing import Any

import numpy as np

from dnnuo_tf.guessing import hard_labels
from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.graph import one_hot
from dnnuo_tf.numerics.shares import is_uneven
from dnnuo_tf.training.guesses import guess_rows
from dnnuo_tf.training.recipes import Recipe

_MAX_BOOST = 5


@dataclasses.dataclass(frozen=True)
class Lessons:
    """Labels, with guesses for rows that have none.

    Attributes:
        y: The real class numbers, and -1.
        n_classes: How many classes there are.
        weights: How much each row counts, if not all alike.
        guessed: `y` with plain guesses, for the recipe's first epochs.
        lasting: Whether those hold for all of training, in place of any relabelling.
        soft: Row numbers and their probabilities, for all of training.
    """

    y: np.ndarray
    n_classes: int
    weights: np.ndarray | None = None
    guessed: np.ndarray | None = None
    lasting: bool = False
    soft: tuple[np.ndarray, np.ndarray] | None = None

    def with_guesses(
        self, recipe: Recipe, x: Any, made: Guess | None = None
    ) -> Lessons:
        """Adds the guesses that a recipe asks for; `made` are the committee's."""
        y = self.y
        if recipe.guess is None or (y >= 0).all():
            return self
        made = made or guess_rows(x, y, self.n_classes, self.weights)[0]
        labeled = made.y >= 0
        # Left to itself on an uneven pool, a ladder splits the commonest class.
        uneven = is_uneven(made.probabilities[~labeled], made.y[labeled])
        if recipe.guess == "graph" and not uneven:
            guessed = hard_labels.guess_labels(x, y, "graph", recipe.guess_share)
            return dataclasses.replace(self, guessed=guessed)
        if labeled.sum() < np.sum(y >= 0):
            return self  # The network has more labels than the committee could take.
        if recipe.guess_epochs is not None or recipe.guess_share < 1 or recipe.relabel:
            if uneven:
                guessed = hard_labels.wary_of_rare_classes(y, made)
            else:
                guessed = hard_labels.fill_in(
                    y, made.rows, made.probabilities, recipe.guess_share
                )
            return dataclasses.replace(self, guessed=guessed, lasting=uneven)
        soft = np.where(
            labeled[:, None], one_hot(made.y, self.n_classes), made.probabilities
        )
        weights = np.ones(len(y)) if self.weights is None else self.weights
        boost = np.where(y >= 0, np.clip(0.1 / labeled.mean(), 1, _MAX_BOOST), 1)
        return dataclasses.replace(
            self, weights=weights * boost, soft=(made.rows, soft.astype("float32"))
        )
