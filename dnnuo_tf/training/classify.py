"""From raw values and labels as they were typed to a trained `Classifier`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.data import limits, rows
from dnnuo_tf.data.labels import UNLABELED
from dnnuo_tf.data.schema import Schema
from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.target import embed_rows
from dnnuo_tf.serving import Classifier, Features
from dnnuo_tf.training import pretrained
from dnnuo_tf.training.methods import UNSUPERVISED
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.trainer import get_recipe, seeded, train

_MAX_HELD_VALUES = 1 << 28
_FINE_TUNING_EPOCHS = 2


def encode_labels(y: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Returns the sorted classes, and each row's number among them, or -1."""
    labeled = pd.notna(y)
    classes, known = np.unique(y[labeled], return_inverse=True)
    if len(classes) < 2:
        found = f"one class, {classes.tolist()[0]!r}" if len(classes) else "no labels"
        raise ValueError(
            f"Training needs labels of two classes or more. Found {found}."
        )
    if len(classes) > limits.MAX_CLASSES:
        raise ValueError(
            f"There are {len(classes):,} classes, over the limit of "
            f"{limits.MAX_CLASSES:,}; is the label an identifier or a measurement?"
        )
    numbers = np.full(len(y), UNLABELED)
    numbers[labeled] = known
    return classes.tolist(), numbers


def _mapped(model: keras.Model, x: Any) -> Any:
    """Returns `model`'s outputs: all at once if they fit in memory, or else lazily."""
    if len(x) * np.prod(model.outputs[0].shape[1:]) <= _MAX_HELD_VALUES:
        return embed_rows(model, x)
    return rows.LazyRows(x, transform=functools.partial(embed_rows, model))


def train_classifier(
    x: Any,
    y: np.ndarray,
    recipe: str | Recipe = "auto",
    *,
    adjust: Callable[[Recipe], Recipe] = lambda recipe: recipe,
    epochs: int | None = None,
    backbone: keras.Model | None = None,
    seed: int | None = None,
    callbacks: Callable[[], Sequence[keras.callbacks.Callback]] = list,
    verbose: Any = 0,
) -> Classifier:
    """Trains a recipe on raw data.

    Args:
        x: An array, a DataFrame or `ImageFiles`.
        y: One label a row, `None` or NaN if it has none.
        recipe: A recipe or its name.
        adjust: Changes the recipe once it is chosen.
        epochs: Overrides the recipe's.
        backbone: A pretrained model that takes the raw rows. The recipe learns
            from its outputs, which are computed once. If it has trainable
            weights, a copy of it is then fine-tuned.
        seed: Integer that makes the run repeatable.
        callbacks: Returns the callbacks for one call of `fit`.
        verbose: As for `fit`.
    """
    classes, y = encode_labels(np.asarray(y))
    schema = Schema.infer(x) if isinstance(x, pd.DataFrame) else None
    x = schema.encode(x) if schema else x
    rows.check_lengths(x=x, y=y)
    if schema and backbone:
        raise ValueError("A backbone takes images or arrays, not a table.")

    inputs = outputs = keras.Input(x.shape[1:], name="inputs")
    features = x
    if backbone is not None:
        extractor = pretrained.feature_extractor(backbone, x.shape[1:])
        outputs, features = extractor(inputs), embed_rows(extractor, x)
    scaling = get_recipe(recipe, features.shape, y).scaling
    scaler = keras.Sequential([keras.Input(features.shape[1:])], name="features")
    scaler.add(Features.fit(features, scaling, schema))
    recipe = get_recipe(recipe, (len(x), *scaler.outputs[0].shape[1:]), y)
    if recipe.method in UNSUPERVISED:
        raise ValueError(f"The method {recipe.method!r} does not give a classifier.")
    if recipe.network != "mlp" and len(features.shape) == 3:
        scaler.add(keras.layers.Reshape((*features.shape[1:], 1)))
    if epochs is not None:
        recipe = recipe.replace(epochs=arguments.positive_integer("epochs", epochs))
    recipe = adjust(recipe)

    options = {"seed": seed, "verbose": verbose}
    scaled = _mapped(scaler, features)
    trained = train(recipe, scaled, y, callbacks=callbacks(), **options)
    model = keras.Model(
        inputs, trained.inference_model()(scaler(outputs)), name="classifier"
    )
    if backbone is not None and extractor.trainable_weights:
        # The head's own answers keep the guesses that it learned from.
        answers = embed_rows(trained, scaled).argmax(axis=1)
        labels = np.where(y < 0, answers, y) if recipe.guesses else y
        with seeded(seed):
            pretrained.fine_tune(
                model,
                x,
                labels,
                features,
                _FINE_TUNING_EPOCHS,
                callbacks=callbacks(),
                **options,
            )
    notes = {
        "recipe": dataclasses.asdict(recipe),
        "seed": seed,
        "rows": len(y),
        "labeled_rows": int(np.sum(y >= 0)),
        "history": trained.history.history,
    }
    return Classifier(model, classes, schema, notes=notes)
