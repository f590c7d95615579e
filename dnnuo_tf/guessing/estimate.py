"""How accurate the guesses are, told from the labels alone."""

import dataclasses

import numpy as np
import scipy.stats

from dnnuo_tf.guessing.committee import Guess


@dataclasses.dataclass(frozen=True)
class Estimate:
    """Accuracy on held-out labels, each class counted by its share of the pool.

    Attributes:
        labels: How many labels were held out.
        accuracy: With the unlabelled rows.
        low: The lower end of its 95% interval.
        high: The upper end.
        labels_only: The accuracy of the labels alone, on the same labels.
        chance: How often a difference this large would arise by chance.
    """

    labels: int
    accuracy: float
    low: float
    high: float
    labels_only: float
    chance: float

    def __str__(self) -> str:
        if self.chance >= 0.05:
            verdict = "So few labels cannot tell the two apart."
        else:
            way = "gain" if self.accuracy > self.labels_only else "loss"
            verdict = f"The {way} is more than chance."
        return (
            f"Held-out labels ({self.labels:,}): about {self.accuracy:.0%} right "
            f"(95% interval {self.low:.0%} to {self.high:.0%}); the labels alone, "
            f"{self.labels_only:.0%}. {verdict}"
        )


def estimate(guess: Guess) -> Estimate | None:
    """Returns `None` if no class has a label to spare."""
    y = guess.y[guess.held_out]
    if not len(y):
        return None
    weights = guess.shares[y] / np.bincount(y)[y]
    weights /= weights.sum()
    right = guess.probabilities[guess.held_out].argmax(axis=1) == y
    alone = guess.labels_only[guess.held_out] == y
    accuracy, worth = float(weights @ right), 1 / float(weights @ weights)
    # Wilson's interval, for as many equally weighted labels as these are worth.
    z = scipy.stats.norm.ppf(0.975)
    half = z * np.sqrt(accuracy * max(1 - accuracy, 0) / worth + (z / 2 / worth) ** 2)
    low, high = (accuracy + z**2 / 2 / worth + np.array([-half, half])) / (
        1 + z**2 / worth
    )
    # Where the two disagree, each is as likely to be the right one, if they are equal.
    gains = (weights * (1.0 * right - alone))[right != alone]
    signs = np.random.default_rng(0).choice([-1, 1], (2000, len(gains)))
    chance = np.mean(np.abs(signs @ gains) >= abs(gains.sum()) - 1e-12)
    return Estimate(
        len(y),
        accuracy,
        float(max(low, 0)),
        float(min(high, 1)),
        float(weights @ alone),
        float(chance),
    )
