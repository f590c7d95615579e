"""A pretrained backbone, trained a little more under its new head."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from dnnuo_tf import layers, models
from dnnuo_tf.data import rows
from dnnuo_tf.guessing.findings import Findings
from dnnuo_tf.guessing.graph import with_sample
from dnnuo_tf.guessing.hard_labels import fill_in
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.inputs.backbone import trainable_preset
from dnnuo_tf.numerics.seeds import child_seeds
from dnnuo_tf.training import augmentations
from dnnuo_tf.training.fitting import fit_recipe
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.recipes import Recipe

_SCHEDULE = Recipe(learning_rate=2e-5, decay=0.5, epochs=2, batch_size=16)


def check_tunable(inputs: Prepared, recipe: Recipe) -> None:
    if recipe.tuning_rows and not inputs.has_image_encoder:
        raise ValueError(
            "This recipe trains a pretrained encoder of images, and this run has none."
        )


def fine_tune(
    inputs: Prepared,
    heads: Sequence[keras.Model],
    recipe: Recipe,
    findings: Findings,
    lessons: Lessons,
    **options: Any,
) -> None:
    """Trains the backbone and its trained `heads` a little more, as a whole.

    A frozen backbone is left alone, unless it is a preset that the recipe tunes. Its
    output keeps predicting the principal components of its first features, which stops
    a few labels from erasing what it knew.
    """
    seed, y, features = options["seed"], lessons.y, inputs.features
    if recipe.tuning_rows and (preset := getattr(inputs.encoder, "preset", None)):
        inputs.backbone = trainable_preset(preset, inputs.encoder.row_shape)
    if inputs.backbone is None or not inputs.backbone.trainable_weights:
        return
    whole = inputs.under(*heads)
    if recipe.tuning_rows:
        index = with_sample(y, recipe.tuning_rows)
        y = fill_in(y, findings.guess.rows, findings.guess.probabilities, keep=0.5)
        schedule = _SCHEDULE.replace(epochs=1)
        changes = augmentations.for_photographs(child_seeds(seed))
        model: keras.Model = models.Consistency(
            whole, **changes, target_weight=0.3, taps="backbone", seed=seed
        )
    else:
        index = np.flatnonzero((y >= 0) | recipe.uses_unlabeled)
        if recipe.guesses:
            y = findings.transduction  # The head's answers keep what it learned from.
        schedule = _SCHEDULE
        model = models.DNNUO(whole, None, taps="backbone", seed=seed)
    target = layers.PCATarget()
    target.adapt(features[index])
    fit_recipe(
        schedule,
        rows.view(inputs.encoded, index),
        Lessons(y[index], lessons.n_classes),
        model=model,
        targets=target.transform(features[index]),
        **options,
    )
