"""The guessing stage: the committee's vote on the rows, in the form that suits it."""

import dataclasses
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.guessing.committee import Guess, guess, sample_for
from dnnuo_tf.inputs import Array, Prepared
from dnnuo_tf.serving.heads import Familiarity
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.scaling import scale


def guess_rows(
    x: Any, y: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> tuple[Guess, keras.Layer]:
    """Returns the guess for scaled rows, and the layer that tells their familiarity."""
    index = sample_for(x, y, n_classes)
    sample = Prepared(rows.view(x, index), Array(x.shape[1:])).described()
    if sample.descriptor is None:
        made = guess(x, y, n_classes, weights)
        return made, Familiarity.of(made)
    scaler, described = scale(sample, Recipe(scaling="standard"), y[index])
    made = guess(described, y[index], n_classes, rows.take(weights, index))
    familiarity = sample.under(scaler, Familiarity.of(made), name="familiarity")
    return dataclasses.replace(made, rows=index[made.rows]), familiarity
