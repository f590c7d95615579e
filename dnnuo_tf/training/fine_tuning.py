"""A pretrained backbone, trained a little more under its new head."""

from typing import Any

import keras
import numpy as np

from dnnuo_tf import layers, models
from dnnuo_tf.data import rows
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.training.fitting import fit_recipe
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.recipes import Recipe

_RECIPE = Recipe(learning_rate=2e-5, decay=0.5, epochs=2, batch_size=16)


def fine_tune(
    model: keras.Model,
    inputs: Prepared,
    lessons: Lessons,
    unsupervised: bool,
    **options: Any,
) -> None:
    """Trains `model`, a backbone under a trained head, a little and as a whole.

    The backbone's output keeps predicting the principal components of its first
    features, which stops a few labels from erasing what it knew. Unless the recipe
    is `unsupervised` in some part, only the labelled rows take part.
    """
    index = np.flatnonzero((lessons.y >= 0) | unsupervised)
    features, target = inputs.features[index], layers.PCATarget()
    target.adapt(features)
    fit_recipe(
        _RECIPE,
        rows.view(inputs.encoded, index),
        Lessons(lessons.y[index], lessons.n_classes),
        model=models.DNNUO(model, None, taps="backbone", seed=options["seed"]),
        targets=target.transform(features),
        **options,
    )
