"""How much each view of a row should count, where a row has several."""

import numpy as np
from scipy.special import log_softmax, softmax

from dnnuo_tf.guessing.graph import one_hot

_RATIOS = np.array([0.12, 0.25, 0.5, 1, 2, 4, 8])
MAX_LABELS = 1000


def _products(x: np.ndarray, views: list[np.ndarray]) -> tuple[list, np.ndarray]:
    """Returns the rows' inner products in each view at unit spread, and the spreads."""
    parts = [
        x[:, columns] - x[:, columns].mean(axis=0, dtype=float) for columns in views
    ]
    spreads = np.array([np.sqrt(np.square(p).sum(axis=1).mean()) or 1 for p in parts])
    return [p @ p.T / s**2 for p, s in zip(parts, spreads, strict=True)], spreads


def _leave_one_out(products: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Predicts each label from all the others, by kernel ridge regression."""
    known, lengths = one_hot(y, y.max() + 1), np.diag(products)
    kernel = np.exp(products - (lengths + lengths[:, None]) / 2) + 1
    inverse = np.linalg.inv(kernel + 0.1 * np.eye(len(y)))
    return known - inverse @ known / np.diag(inverse)[:, None]


def view_weights(x: np.ndarray, y: np.ndarray, views: list[np.ndarray]) -> np.ndarray:
    """Returns a factor for each view, given as column numbers; the first gets 1.

    `x` and `y` are labelled rows, up to about `MAX_LABELS` of them. If any is
    unlabelled, each later view gets half the first's spread.

    Each view's spread is set against the first's, in turn, by how likely the labels
    then are, each predicted from all the others.
    """
    products, spreads = _products(x, views)
    ratios = np.r_[1, np.full(len(views) - 1, 0.5)]
    for view in range(1, len(views) if y.min() >= 0 else 0):
        evidence = -0.5 * np.log(_RATIOS / 0.5) ** 2
        for i, ratio in enumerate(_RATIOS):
            ratios[view] = ratio
            mixed = np.tensordot(ratios**2, products, 1) / np.sum(ratios**2)
            predicted = _leave_one_out(mixed, y)
            evidence[i] += max(
                log_softmax(factor * predicted, axis=1)[np.arange(len(y)), y].sum()
                for factor in (0.5, 1, 2, 3, 4, 6, 8, 11, 15, 20)
            )
        ratios[view] = np.exp(softmax(evidence) @ np.log(_RATIOS))
    return ratios * spreads[0] / spreads


def first_view_suffices(x: np.ndarray, y: np.ndarray, views: list[np.ndarray]) -> bool:
    """Whether it gets halfway from chance to all right, and no other is much better."""
    first, *others = (
        np.mean(_leave_one_out(products, y).argmax(axis=1) == y)
        for products in _products(x, views)[0]
    )
    chance = np.bincount(y).max() / len(y)
    return bool(first >= max((1 + chance) / 2, max(others) - 0.1))
