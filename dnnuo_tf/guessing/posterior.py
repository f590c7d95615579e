"""Bayesian logistic regression for tables, which infers the pool's class shares too.

People choose how many rows of each class to label, so a label says nothing about its
class's share. It is a draw from `p(x | class) ∝ p(class | x) / share`, where the share
is the model's own mean over the pool (Cosslett, 1981). Under that likelihood a class
whose labelled rows are unlike most of the pool comes out rare.
"""

import numpy as np
from scipy.special import softmax

from dnnuo_tf.guessing.graph import one_hot, with_sample

_POOL_ROWS = 300
_WRONG_LABELS = 0.02
_CHAINS, _FOLD_CHAINS = 32, 4
_STEPS, _BURN_IN, _THINNING = 300, 90, 10
_MOMENTUM = 0.92


def trust(columns: np.ndarray | None, y: np.ndarray, n_classes: int) -> float:
    """Returns the share of the vote that this method deserves.

    It gains on tables with categories, the more the fewer their classes and labels.
    Rows of numbers alone are better served by their clusters.
    """
    labels = np.sum(y >= 0)
    is_suited = n_classes <= 6 and labels <= 500 and np.sum(y < 0) >= 100
    if not is_suited or columns is None or not _is_two_valued(columns).any():
        return 0.0
    return 1.5 / n_classes * min(1, 10 * n_classes / labels) ** 0.5


def _is_two_valued(columns: np.ndarray) -> np.ndarray:
    """Marks the columns that hold a yes or no, such as one category's."""
    low, high = columns.min(axis=0), columns.max(axis=0)
    return ((columns == low) | (columns == high)).all(axis=0) & (low < high)


def _terms(columns: np.ndarray) -> np.ndarray:
    """Returns the columns, steps at the numbers' quartiles, and last a constant.

    Each is scaled as its weight's prior is. Correlated columns share their scale.
    """
    values = np.clip(columns[:, np.ptp(columns, axis=0) > 0], -3, 3)
    sample = values[:: 1 + len(values) // 2000]
    copies = np.maximum(np.square(sample.T @ sample / len(sample)).sum(axis=1), 1)
    numbers = values[:, ~_is_two_valued(values)]
    steps = [numbers > q for q in np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)]
    terms = np.hstack([values * copies**-0.25, *steps])
    terms -= terms.mean(axis=0)
    terms *= 0.5 / np.sqrt(np.sum(copies**-0.5))
    return np.c_[terms, np.full(len(terms), 1.6, "float32")]


def likelihood_gradient(
    weights: np.ndarray, terms: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Returns the gradient of `Σ counts · log(p(class | x) / share)` in the weights.

    Args:
        weights: Classes × terms × chains.
        terms: The labelled rows, and then the pool's.
        counts: Classes × labelled rows × chains: how much each label counts.
    """
    floor, cut = _WRONG_LABELS / len(weights), counts.shape[1]
    probabilities = softmax(terms @ weights, axis=0)
    labeled, pool = probabilities[:, :cut], probabilities[:, cut:]
    totals = pool.sum(axis=1, keepdims=True) + floor * pool.shape[1]
    slopes = np.concatenate(
        [
            counts * labeled / (labeled + floor),
            pool * (-counts.sum(axis=1, keepdims=True) / totals),
        ],
        axis=1,
    )
    return terms.T @ (slopes - probabilities * slopes.sum(axis=0))


def _draws(terms: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Samples the weights by Langevin dynamics with momentum, in parallel chains.

    A weight is `g · exp(tail · h)` for standard normal `g` and `h`, so most are small
    and a few can decide. A term has one `h` for all classes.
    """
    rng, draws = np.random.default_rng(0), []
    tails = np.array([*[1.5] * (terms.shape[1] - 1), 0.4], "float32")[:, None]
    shape = len(counts) + 1, terms.shape[1], counts.shape[2]
    state, velocity = 0.5 * rng.standard_normal(shape, "float32"), np.float32(0)
    rate = 0.1 * min(1, 50 / counts.shape[1]) ** 0.5
    for step in range(_STEPS):
        scales = np.exp(tails * state[-1])
        weights = state[:-1] * scales
        slopes = likelihood_gradient(weights, terms, counts)
        gradient = np.r_[slopes * scales, [tails * np.sum(slopes * weights, axis=0)]]
        velocity = (
            _MOMENTUM * velocity
            + (1 - _MOMENTUM**2) ** 0.5 * rng.standard_normal(shape, "float32")
            + np.clip(rate * (gradient - state), -1, 1)
        )
        state += rate * velocity
        if step >= _BURN_IN and not step % _THINNING:
            draws.append(weights)
    return draws


def votes(
    columns: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    weights: np.ndarray,
    folds: list[np.ndarray],
) -> np.ndarray:
    """Returns each row's probabilities; in the `folds`, without its fold's labels."""
    terms, index = _terms(columns), with_sample(y, _POOL_ROWS)
    labeled, pool = index[y[index] >= 0], index[y[index] < 0]
    # The chains of group 0 see every label, and those of group i lack fold i.
    groups = np.repeat(range(len(folds) + 1), [_CHAINS, *[_FOLD_CHAINS] * len(folds)])
    places = np.zeros(len(y), int)
    for group, fold in enumerate(folds, 1):
        places[fold] = group
    seen = (groups == 0) | (groups != places[labeled, None])
    known = one_hot(y[labeled], n_classes).T * weights[labeled]
    counts = (known[:, :, None] * seen / weights[labeled].mean()).astype("float32")
    draws = _draws(terms[np.r_[labeled, pool]], counts)

    found = np.empty((len(y), n_classes), "float32")
    for group in np.unique(places):
        members, chains = terms[places == group], groups == group
        total = sum(softmax(members @ w[..., chains], 0).mean(axis=2) for w in draws)
        found[places == group] = np.transpose(total) / len(draws)
    return (1 - _WRONG_LABELS) * found + _WRONG_LABELS / n_classes
