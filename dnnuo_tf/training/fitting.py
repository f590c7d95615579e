"""The one call of `fit`."""

import functools
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.batches.sampler import BatchSampler
from dnnuo_tf.guessing.hard_labels import relabel
from dnnuo_tf.models import devices, graph
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.methods import UNSUPERVISED, build_model
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.schedules import LateLinearDecay

# Shorter runs end before XLA gains on TensorFlow's graph. JAX has no graph without it.
_MIN_STEPS_FOR_XLA = 2000 if keras.config.backend() == "tensorflow" else 0
_NOT_DECAYED = ("bias", "beta", "gamma", "coefficients")


def fit_recipe(
    recipe: Recipe,
    x: Any,
    lessons: Lessons,
    *,
    seed: int | None = None,
    model: Any = None,
    targets: np.ndarray | None = None,
    **fit_options: Any,
) -> Any:
    """Trains the recipe's model, or else `model` on the recipe's schedule."""
    index = np.flatnonzero(lessons.y >= 0)
    if model is None:
        seen = x if recipe.uses_unlabeled else rows.view(x, index)
        noisy = recipe.with_noise_for(seen)
        model = build_model(noisy, x.shape[1:], lessons.n_classes, seed)
    y: np.ndarray | None = lessons.y[index]
    loss, labels_at = "sparse_categorical_crossentropy", None
    if recipe.method in UNSUPERVISED:
        index, y, loss = np.arange(len(x)), None, "mse"
    elif lessons.soft:
        (index, y), loss = lessons.soft, "categorical_crossentropy"
    elif len(index) < len(x) and (recipe.relabel or lessons.guessed is not None):
        labels_at = functools.partial(_labels_at, recipe, model, x, lessons)
    sampler = BatchSampler(
        rows.view(x, index),
        y,
        x if len(index) < len(x) else None,
        recipe.batch_size,
        rows.take(lessons.weights, index),
        targets,
        seed=seed,
        min_steps=recipe.min_epoch_steps,
        labels_at=labels_at,
    )
    steps = recipe.epochs * len(sampler)
    rate = LateLinearDecay(recipe.learning_rate, steps, recipe.decay)
    model.compile(
        keras.optimizers.Adam(
            rate, epsilon=1e-8, weight_decay=recipe.weight_decay or None
        ),
        loss,
        steps_per_execution=min(len(sampler), devices.most_steps_a_call(model)),
        jit_compile="auto" if steps >= _MIN_STEPS_FOR_XLA else False,
        not_decayed=_NOT_DECAYED if recipe.weight_decay else (),
    )
    model.fit(sampler, epochs=recipe.epochs, **fit_options)
    return model


def _labels_at(
    recipe: Recipe, model: Any, x: Any, lessons: Lessons, epoch: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Labels follow from the data and the weights, so a resumed run repeats them."""
    relabels = epoch >= max(round((1 - recipe.relabel) * recipe.epochs), 1)
    if relabels and not lessons.lasting:
        read = functools.partial(graph.outputs_and_features, model.inference_model())
        return relabel(read, x, lessons.y), lessons.weights
    lasts = (
        lessons.lasting or recipe.guess_epochs is None or epoch < recipe.guess_epochs
    )
    y = lessons.guessed if lessons.guessed is not None and lasts else lessons.y
    return y, lessons.weights
