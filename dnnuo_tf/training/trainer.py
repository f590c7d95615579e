"""The one function that trains a recipe."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data.feed import PartlyLabeled
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.training.auto import AUTOMATIC, auto_recipe
from dnnuo_tf.training.methods import UNSUPERVISED, build_model
from dnnuo_tf.training.recipes import RECIPES, Recipe
from dnnuo_tf.training.schedules import GuessedLabels, LateLinearDecay
from dnnuo_tf.training.strategy import most_steps_per_call

# Shorter runs end before XLA's compilation pays off.
_MIN_STEPS_FOR_XLA = 2000
_NOT_DECAYED = ["bias", "beta", "gamma", "coefficients"]


def list_recipes() -> dict[str, str]:
    """Returns each recipe's description, by name."""
    return AUTOMATIC | {name: recipe.description for name, recipe in RECIPES.items()}


def get_recipe(recipe: str | Recipe, shape: tuple[int, ...], y: np.ndarray) -> Recipe:
    """Returns the named recipe, for data of the given shape and class numbers."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe not in list_recipes():
        raise ValueError(
            f"There is no recipe {recipe!r}; choose from {', '.join(list_recipes())}."
        )
    return auto_recipe(recipe, shape, y) if recipe in AUTOMATIC else RECIPES[recipe]


@contextlib.contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Seeds the layers made inside, and leaves the caller's random state as it was."""
    if seed is None:
        yield
        return
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def train(
    recipe: str | Recipe,
    x: Any,
    y: np.ndarray,
    *,
    seed: int | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    model: Any = None,
    targets: np.ndarray | None = None,
    **fit_options: Any,
) -> Any:
    """Builds a recipe's model and trains it.

    Args:
        recipe: A recipe or its name.
        x: The rows, already scaled as the recipe's `scaling` says.
        y: Class numbers from 0, and -1 for an unlabelled row.
        seed: Integer that makes the run repeatable.
        callbacks: Keras callbacks.
        model: A model to train on the recipe's schedule, instead of its own.
        targets: Unsupervised targets for all rows, instead of the model's own.
        fit_options: Passed on to `fit`.

    Returns:
        The trained model. Its `history` holds each loss term.
    """
    arrays = PartlyLabeled(x, y, targets=targets)
    x, y = arrays.x, arrays.y
    recipe = get_recipe(recipe, x.shape, y)
    n_classes = int(y.max()) + 1
    if recipe.method in UNSUPERVISED:
        arrays.y = None
    sampler, _ = arrays.split(
        LabelRule(max(n_classes, 2)),
        0,
        batch_size=recipe.batch_size,
        min_steps=recipe.min_epoch_steps,
        seed=seed,
    )
    if recipe.guesses and sampler.x_unlabeled is not None:
        callbacks = [*callbacks, GuessedLabels(recipe, x, y)]
    steps = recipe.epochs * len(sampler)
    with seeded(seed):
        model = model or build_model(recipe, x.shape[1:], n_classes, seed)
        rate = LateLinearDecay(recipe.learning_rate, steps, recipe.decay)
        optimizer = keras.optimizers.Adam(
            rate, epsilon=1e-8, weight_decay=recipe.weight_decay or None
        )
        optimizer.exclude_from_weight_decay(var_names=_NOT_DECAYED)
        model.compile(
            optimizer,
            "mse" if arrays.y is None else "sparse_categorical_crossentropy",
            steps_per_execution=min(len(sampler), most_steps_per_call()),
            jit_compile="auto" if steps >= _MIN_STEPS_FOR_XLA else False,
        )
        model.fit(sampler, epochs=recipe.epochs, callbacks=callbacks, **fit_options)
    return model
