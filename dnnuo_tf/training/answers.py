"""Calibrates a trained network, and notes what it makes of its own rows."""

from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.guessing.calibration import sharpness_for
from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.estimate import estimate
from dnnuo_tf.guessing.findings import Findings
from dnnuo_tf.numerics.batches import pieces, predict_rows
from dnnuo_tf.serving.heads import Calibration
from dnnuo_tf.training.recipes import Recipe


def calibrate(
    network: keras.Model,
    x: Any,
    y: np.ndarray,
    guess: Guess,
    recipe: Recipe,
    familiarity: keras.Layer | None,
    class_weights: np.ndarray,
) -> tuple[Calibration, Findings]:
    """A network that learned from the committee is made as sure as the committee is.

    Of any other network, the held-out labels say nothing.
    """
    sample, sharpness = rows.view(x, guess.rows), 1.0
    follows_committee = recipe.guess == "committee"
    if follows_committee:
        pool = guess.y < 0 if np.mean(guess.y < 0) > 0.1 else slice(None)
        logs = np.log(predict_rows(network, sample)[pool] + 1e-30)
        sharpness = sharpness_for(logs, guess.probabilities[pool].max(axis=1).mean())
    layer = Calibration(sharpness, class_weights.tolist())
    calibrated = keras.Sequential([keras.Input(x.shape[1:]), network, layer])
    best = np.concatenate(
        [predict_rows(calibrated, part).argmax(axis=1) for part in pieces(x)]
    )
    return layer, Findings(
        guess,
        estimate(guess) if follows_committee else None,
        np.where(y < 0, best, y),
        predict_rows(familiarity, sample)[:, 0]
        if familiarity
        else np.ones(len(sample)),
    )
