from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV

from dnnuo_tf.data.labels import encode_labels
from dnnuo_tf.guessing.folds import deal


def choose_weight(
    estimator: Any,
    X: Any,
    y: Any,
    weights: Sequence[float] = (0, 0.1, 1, 10),
    *,
    groups: Any = None,
    folds: int = 3,
) -> GridSearchCV:
    """Chooses λ by cross-validation over the labelled rows, and refits with it.

    Args:
        estimator: A `DNNUOClassifier` or `LadderClassifier`.
        X: The training rows. Keep test rows out.
        y: Their labels; -1, `None` or NaN if unlabelled.
        weights: The values to try. The first wins a tie.
        groups: One group a row, such as a pose or a writer. A group is held
            out whole, its unlabelled rows too.
        folds: How many folds.

    Returns:
        The fitted search: it predicts, and has `best_params_` and `cv_results_`.
    """
    parts = deal(encode_labels(y).numbers, folds, groups=groups)
    if not parts:
        raise ValueError("Cross-validation needs a class with two labels or more.")
    groups = np.arange(len(y)) if groups is None else np.asarray(groups)
    splits = [(np.flatnonzero(~np.isin(groups, groups[part])), part) for part in parts]
    search = GridSearchCV(
        estimator, {"weight": list(weights)}, cv=splits, error_score="raise"
    )
    return search.fit(X, y)
