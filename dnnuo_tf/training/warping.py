"""A second stage, in which a network learns that warped rows keep their class."""

import math
from collections.abc import Sequence
from typing import Any

import keras

from dnnuo_tf import layers, models
from dnnuo_tf.layers.column_warp import check_column_count
from dnnuo_tf.numerics.seeds import child_seed, child_seeds
from dnnuo_tf.training.checkpoint import Checkpoint
from dnnuo_tf.training.fitting import fit_recipe
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.recipes import Recipe

_LEARNING_RATE = 7e-4
_NOISE = 0.1
_FIRST_STAGE_ONLY = ("model", "targets", "initial_epoch")


def check_warpable(shape: tuple[int, ...], recipe: Recipe) -> None:
    if recipe.warp:
        check_column_count(math.prod(shape[1:]))


def train_under_warps(
    network: Any,
    recipe: Recipe,
    x: Any,
    lessons: Lessons,
    *,
    seed: int | None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    **options: Any,
) -> Any:
    """Returns `network` after the recipe's `warp` stage, or as it is if there is none.

    On an uneven pool the guesses hold to the end, so there is none either.
    """
    if not recipe.warp or lessons.lasting:
        return network
    seeds = child_seeds(child_seed(seed, 2000))
    warp = layers.ColumnWarp(seed=next(seeds))
    warp.adapt(x)
    strong = keras.Sequential([warp, layers.Corruption(level=_NOISE, seed=next(seeds))])
    schedule = Recipe(
        learning_rate=_LEARNING_RATE,
        decay=1.0,
        epochs=max(round(recipe.warp * recipe.epochs), 1),
        batch_size=recipe.batch_size,
        min_epoch_steps=recipe.min_epoch_steps,
    )
    return fit_recipe(
        schedule,
        x,
        Lessons(lessons.y, lessons.n_classes, lessons.weights),
        seed=seed,
        # Noise on the weak side, beyond the strong side's, can empty a class.
        model=models.Consistency(network.inference_model(), strong=strong, seed=seed),
        callbacks=[
            c.next_stage("warp") if isinstance(c, Checkpoint) else c
            for c in callbacks or ()
        ],
        **{k: v for k, v in options.items() if k not in _FIRST_STAGE_ONLY},
    )
