from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold

from dnnuo_tf.estimators.classifiers import is_labeled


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
    labeled, everything = np.flatnonzero(is_labeled(y)), np.arange(len(y))
    labels = np.asarray(y)[labeled].astype(str)
    if groups is None:
        parts, groups = StratifiedKFold(folds).split(labeled, labels), everything
    else:
        groups = np.asarray(groups)
        parts = GroupKFold(folds).split(labeled, groups=groups[labeled])
    splits = [
        (everything[~np.isin(groups, groups[labeled[test]])], labeled[test])
        for _, test in parts
    ]
    search = GridSearchCV(
        estimator, {"weight": list(weights)}, cv=splits, error_score="raise"
    )
    return search.fit(X, y)
