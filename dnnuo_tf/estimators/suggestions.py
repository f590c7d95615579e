from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dnnuo_tf.training.suggesting import suggest


def suggest_rows(
    X: Any,
    y: Any = None,
    count: int = 20,
    random_state: Any = 0,
    *,
    backbone: Any = "auto",
    keep: Collection[Any] = (),
) -> np.ndarray:
    """Returns the positions of the rows to label next.

    With no labels they are typical rows from all over the data. After that they are
    spread among the rows whose class is least sure.

    Args:
        X: The rows, as for `DNNUOClassifier`.
        y: Their labels so far, or `None` if there are none.
        count: How many rows to name; fewer if fewer are unlabelled.
        random_state: As everywhere in scikit-learn.
        backbone: As for `DNNUOClassifier`.
        keep: As for `DNNUOClassifier`.

    Example:

    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> sorted((suggest_rows(X, None, 2) // 3).tolist())
    [0, 1]
    """
    seed = int(check_random_state(random_state).randint(1 << 30))
    return suggest(X, y, count, seed, backbone, keep).index.to_numpy()
