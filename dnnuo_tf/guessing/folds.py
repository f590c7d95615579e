"""The one way in which labels are held out."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold


def deal(
    y: np.ndarray, count: int, seed: int = 0, groups: Any = None
) -> list[np.ndarray]:
    """Deals the labelled rows into folds, and returns each fold's row numbers.

    Args:
        y: Class numbers, and -1 for an unlabelled row.
        count: How many folds; fewer if no class has that many labels.
        seed: Chooses the folds.
        groups: One group a row, to keep whole. Otherwise classes are spread evenly.
    """
    labeled = np.flatnonzero(y >= 0)
    if groups is not None:
        parts = GroupKFold(count).split(labeled, groups=np.asarray(groups)[labeled])
        return [labeled[part] for _, part in parts]
    if (count := min(count, int(np.bincount(y[labeled]).max()))) < 2:
        return []
    # A class may have fewer labels than there are folds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
        return [labeled[part] for _, part in splitter.split(labeled, y[labeled])]
