"""How much each view of a row should count, where a row has several."""

import numpy as np
from scipy.special import log_softmax, softmax

from dnnuo_tf.guessing.graph import one_hot

_RATIOS = np.array([0.12, 0.25, 0.5, 1, 2, 4, 8])
MAX_LABELS = 1000


def view_weights(x: np.ndarray, y: np.ndarray, views: list[np.ndarray]) -> np.ndarray:
    """Returns a factor for each view, given as column numbers; the first gets 1.

    `x` and `y` are labelled rows, up to about `MAX_LABELS` of them. If any is
    unlabelled, each later view gets half the first's spread.

    Each view's spread is set against the first's, in turn, by how well kernel ridge
    regression then predicts each label from all the others.
    """
    x = x.astype(float)
    products, spreads = [], []
    for columns in views:
        part = x[:, columns] - x[:, columns].mean(axis=0)
        spreads.append(np.sqrt(np.square(part).sum(axis=1).mean()) or 1)
        products.append(part @ part.T / spreads[-1] ** 2)
    ratios = np.r_[1, np.full(len(views) - 1, 0.5)]
    for view in range(1, len(views) if y.min() >= 0 else 0):
        evidence = -0.5 * (np.log(_RATIOS / 0.5) / 1.0) ** 2
        for i, ratio in enumerate(_RATIOS):
            ratios[view] = ratio
            mixed = np.tensordot(ratios**2, products, 1) / np.sum(ratios**2)
            evidence[i] += _leave_one_out(mixed, y)
        ratios[view] = np.exp(softmax(evidence) @ np.log(_RATIOS))
    return ratios * spreads[0] / np.array(spreads)


def _leave_one_out(products: np.ndarray, y: np.ndarray) -> float:
    """Returns the labels' log-likelihood, each predicted without itself."""
    known, lengths = one_hot(y, y.max() + 1), np.diag(products)
    kernel = np.exp(products - (lengths + lengths[:, None]) / 2) + 1
    inverse = np.linalg.inv(kernel + 0.1 * np.eye(len(y)))
    predicted = known - inverse @ known / np.diag(inverse)[:, None]
    return max(
        log_softmax(factor * predicted, axis=1)[np.arange(len(y)), y].sum()
        for factor in (0.5, 1, 2, 3, 4, 6, 8, 11, 15, 20)
    )
