"""From votes to probabilities that mean what they say."""

import numpy as np
import scipy.optimize
from scipy.special import log_softmax, softmax

_LOG_TEMPERATURES = np.linspace(-2, 1.2, 17)
_SAMPLE_VALUES = 1 << 20


def _thinned(*arrays: np.ndarray) -> list[np.ndarray]:
    step = 1 + arrays[0].size // _SAMPLE_VALUES
    return [array[::step] for array in arrays]


def sharpness(logs: np.ndarray, y: np.ndarray) -> float:
    """Returns the factor for log-probabilities that best explains held-out labels.

    It is a posterior mean, since a few labels can be all right by luck.
    """
    logs, y = _thinned(logs, y)
    evidence = -0.5 * ((_LOG_TEMPERATURES + 0.14) / 0.6) ** 2
    for i, factor in enumerate(np.exp(_LOG_TEMPERATURES, dtype="float32")):
        evidence[i] += log_softmax(factor * logs, axis=1)[np.arange(len(y)), y].sum()
    return float(np.exp(softmax(evidence) @ _LOG_TEMPERATURES))


def pool_shares(
    probabilities: np.ndarray, label_shares: np.ndarray, worth: float
) -> np.ndarray:
    """Estimates the classes' shares among unlabelled rows (Saerens et al., 2002).

    The probabilities are only as good as the labels are many, so all the rows
    together count as only `worth` observations.
    """
    ratios, shares = _thinned(probabilities)[0] / label_shares, label_shares
    prior = len(shares) * label_shares
    for _ in range(30):
        found = shares * ((1 / (ratios @ shares)) @ ratios) / len(ratios)
        shares = (worth * found + prior) / (worth + len(shares))
    return shares


def sharpness_for(logs: np.ndarray, confidence: float) -> float:
    """Returns the factor for log-probabilities that gives this mean confidence."""
    (logs,) = _thinned(logs)

    def gap(log_factor: float) -> float:
        return abs(
            softmax(np.exp(log_factor) * logs, axis=1).max(axis=1).mean() - confidence
        )

    found = scipy.optimize.minimize_scalar(gap, bounds=(-3, 1), options={"xatol": 0.01})
    return float(np.exp(found.x))
