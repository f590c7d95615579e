"""How accurate the guesses are, told from the labels alone."""

import dataclasses

import numpy as np

from dnnuo_tf.guessing.committee import Guess

# Folds share their training labels, so their errors vary more than independent ones,
# for which 1.96 would do.
_DEVIATIONS = 2.5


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
    right = guess.probabilities[guess.held_out].argmax(axis=1) == y
    alone = guess.labels_only[guess.held_out] == y
    # The shares are uncertain too, so the interval covers both flatter and steeper
    # ones.
    counts = np.bincount(y)[y]
    tilts = [(guess.shares[y] / counts) ** power for power in (1, 0, 2.5)]
    weights, *others = (tilt / tilt.sum() for tilt in tilts)
    ends = [_wilson(right, each) for each in (weights, *others)]
    # Where the two disagree, each is as likely to be the right one, if they are equal.
    gains = (weights * (1.0 * right - alone))[right != alone]
    signs = np.random.default_rng(0).choice([-1, 1], (2000, len(gains)))
    chance = np.mean(np.abs(signs @ gains) >= abs(gains.sum()) - 1e-12)
    accuracy, low, high = (
        float(weights @ right),
        float(np.min(ends)),
        float(np.max(ends)),
    )
    return Estimate(len(y), accuracy, low, high, float(weights @ alone), float(chance))


def _wilson(right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Wilson's interval, for as many equally weighted labels as these are worth."""
    share, slack = (
        weights @ right,
        _DEVIATIONS**2 * (weights @ weights),
    )
    half = np.sqrt(slack * max(share * (1 - share), 0) + slack**2 / 4)
    return np.clip((share + slack / 2 + np.array([-half, half])) / (1 + slack), 0, 1)
