"""Data with few labels, made from data with all of them."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from dnnuo_tf.data.examples import Examples
from dnnuo_tf.data.labels import read_labels


def digits(labels_per_class: int = 5, seed: int = 0) -> Examples:
    """Returns scikit-learn's embedded 8×8 digits with most labels hidden.

    Args:
        labels_per_class: How many training images of each digit keep their label.
        seed: Chooses those images, and the stratified quarter that is the test set.

    Returns:
        Examples whose `x` is float32 of shape `(n, 64)`, with values from 0 to 16.
    """
    x, y = load_digits(return_X_y=True)
    x, x_test, y, y_test = train_test_split(
        x.astype(np.float32), y, test_size=0.25, stratify=y, random_state=seed
    )
    y = hide_labels(y, 10 * labels_per_class, seed)
    test = Examples(x_test, read_labels(y_test))
    return Examples(x, read_labels(y), test)


def hide_labels(y: np.ndarray, n_labels: int, seed: int) -> np.ndarray:
    """Keeps `n_labels` labels, spread evenly over the classes, and hides the rest.

    A class that runs out of rows leaves its share to the others. For one seed, the
    rows kept at a smaller `n_labels` are among those kept at a larger one.

    Args:
        y: Integer labels of shape `(n,)`. Rows that are already -1 stay so.
        n_labels: How many labels to keep in all.
        seed: Chooses the rows.

    Returns:
        An int64 copy of `y` with -1 in every other row.
    """
    y = np.asarray(y)
    if y.ndim != 1 or y.dtype.kind not in "iu":
        raise ValueError(
            f"`y` must be 1-D integer labels. Received: {y.dtype} of shape {y.shape}"
        )
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(y != -1))
    if not 0 <= n_labels <= len(rows):
        raise ValueError(
            f"`n_labels` must be from 0 to the {len(rows)} labelled rows. "
            f"Received: n_labels={n_labels}"
        )
    place_in_class = pd.Series(rows).groupby(y[rows]).cumcount().to_numpy()
    kept = rows[np.argsort(place_in_class, kind="stable")[:n_labels]]
    hidden = np.full(len(y), -1, np.int64)
    hidden[kept] = y[kept]
    return hidden
