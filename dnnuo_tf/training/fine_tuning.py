"""A pretrained backbone, trained a little more under its new head."""

from typing import Any

import keras
import numpy as np

from dnnuo_tf import layers, models
from dnnuo_tf.training.fitting import fit_recipe
from dnnuo_tf.training.recipes import Recipe

_RECIPE = Recipe(learning_rate=2e-5, decay=0.5, epochs=2, batch_size=16)


def fine_tune(
    model: keras.Model,
    x: Any,
    y: np.ndarray,
    features: np.ndarray,
    **options: Any,
) -> None:
    """Trains `model`, a backbone under a trained head, a little and as a whole.

    The backbone's output keeps predicting the principal components of its
    first `features`, which stops a few labels from erasing what it knew.
    """
    target = layers.PCATarget()
    target.adapt(features)
    whole = models.DNNUO(model, None, taps="backbone", seed=options["seed"])
    fit_recipe(
        _RECIPE, x, y, model=whole, targets=target.transform(features), **options
    )
