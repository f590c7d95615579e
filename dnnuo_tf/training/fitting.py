"""The one call of `fit`."""

import functools
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data.batches.fit_data import PartlyLabeled
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.guessing.committee import relabel
from dnnuo_tf.models import LadderNetwork
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.training.methods import UNSUPERVISED, build_model
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.schedules import LateLinearDecay
from dnnuo_tf.training.strategy import most_steps_per_call

# Shorter runs end before XLA's compilation pays off.
_MIN_STEPS_FOR_XLA = 2000
_NOT_DECAYED = ("bias", "beta", "gamma", "coefficients")


def fit_recipe(
    recipe: Recipe,
    x: Any,
    y: np.ndarray,
    guessed: np.ndarray | None = None,
    *,
    seed: int | None = None,
    model: Any = None,
    targets: np.ndarray | None = None,
    **fit_options: Any,
) -> Any:
    """Trains the recipe's model. `guessed` is `y` with guesses for some of its -1s."""
    n_classes = max(int(y.max()) + 1, 2)
    model = model or build_model(recipe, x.shape[1:], n_classes, seed)
    supervised = recipe.method not in UNSUPERVISED
    if recipe.relabel and not isinstance(model, LadderNetwork):
        raise ValueError(
            f"`relabel` needs a `LadderNetwork`. Received: {type(model).__name__}"
        )
    labels_at = functools.partial(_labels_at, recipe, model, x, y, guessed)
    sampler, _ = PartlyLabeled(x, y if supervised else None, targets=targets).split(
        LabelRule(n_classes),
        0,
        batch_size=recipe.batch_size,
        min_steps=recipe.min_epoch_steps,
        seed=seed,
        labels_at=labels_at if recipe.guesses and (y < 0).any() else None,
    )
    steps = recipe.epochs * len(sampler)
    rate = LateLinearDecay(recipe.learning_rate, steps, recipe.decay)
    model.compile(
        keras.optimizers.Adam(
            rate, epsilon=1e-8, weight_decay=recipe.weight_decay or None
        ),
        "sparse_categorical_crossentropy" if supervised else "mse",
        steps_per_execution=min(len(sampler), most_steps_per_call()),
        jit_compile="auto" if steps >= _MIN_STEPS_FOR_XLA else False,
        not_decayed=_NOT_DECAYED if recipe.weight_decay else (),
    )
    model.fit(sampler, epochs=recipe.epochs, **fit_options)
    return model


def _labels_at(
    recipe: Recipe,
    model: Any,
    x: Any,
    y: np.ndarray,
    guessed: np.ndarray | None,
    epoch: int,
) -> np.ndarray:
    """Labels follow from the data and the weights, so a resumed run repeats them."""
    if epoch >= max(round((1 - recipe.relabel) * recipe.epochs), 1):
        predict = functools.partial(predict_rows, model.inference_model())
        return relabel(model.features, predict, x, y)
    lasts = recipe.guess_epochs is None or epoch < recipe.guess_epochs
    return guessed if guessed is not None and lasts else y
