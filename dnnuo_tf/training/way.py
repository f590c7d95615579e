"""The one way from raw data to a trained model."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import limits, rows
from dnnuo_tf.data.labels import UNLABELED, LabelRule, encode_labels
from dnnuo_tf.guessing.committee import guess_labels
from dnnuo_tf.inputs import Table, fit_encoder
from dnnuo_tf.inputs.backbone import feature_extractor
from dnnuo_tf.inputs.prepared import Prepared
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.serving import Classifier
from dnnuo_tf.training.auto import resolve_recipe
from dnnuo_tf.training.fine_tuning import fine_tune
from dnnuo_tf.training.fitting import fit_recipe
from dnnuo_tf.training.methods import UNSUPERVISED
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.strategy import describe_device
from dnnuo_tf.training.summary import Summary


def train_classifier(
    x: Any,
    y: Any,
    recipe: str | Recipe = "auto",
    *,
    adjust: Callable[[Recipe], Recipe] = lambda recipe: recipe,
    epochs: int | None = None,
    backbone: keras.Model | None = None,
    keep: Collection[Any] = (),
    seed: int | None = None,
    callbacks: Callable[[], Sequence[keras.callbacks.Callback]] = list,
    remarks: Sequence[str] = (),
    announce: Callable[[Summary], object] = lambda summary: None,
    verbose: Any = 0,
) -> Classifier:
    """Trains a recipe on raw data.

    Args:
        x: An array, a sparse matrix, a DataFrame or `ImageFiles`.
        y: One label a row; -1, `None`, NaN or `""` if it has none.
        recipe: A recipe or its name.
        adjust: Changes the recipe once it is chosen.
        epochs: Overrides the recipe's.
        backbone: A pretrained model that takes the raw rows. The recipe learns
            from its outputs, which are computed once. If it has trainable
            weights, a copy of it is then fine-tuned.
        keep: Columns to use although they look like identifiers.
        seed: Integer that makes the run repeatable.
        callbacks: Returns the callbacks for one call of `fit`.
        remarks: Lines to add to the summary.
        announce: Is given what was understood, before training.
        verbose: As for `fit`.
    """
    labels = encode_labels(y)
    y = labels.numbers

    encoder = fit_encoder(x, keep)
    summary = Summary(
        len(y),
        labels.classes,
        labels.counts.tolist(),
        encoder.describe(),
        describe_device(),
        tuple(remarks),
    )
    encoded = features = encoder.encode(x, new=False)
    rows.check_lengths(x=encoded, y=y)
    announce(summary)
    if backbone is not None:
        if isinstance(encoder, Table):
            raise ValueError("A backbone takes images or arrays, not a table.")
        backbone = feature_extractor(backbone, encoder.row_shape, seed)
        features = predict_rows(backbone, encoded)
    inputs = Prepared(encoder, encoded, backbone, features)

    width = encoder.width if backbone is None else features.shape[1]
    recipe = resolve_recipe(recipe, (len(y), width), y)
    recipe = adjust(recipe if epochs is None else recipe.replace(epochs=epochs))
    if recipe.method in UNSUPERVISED:
        raise ValueError(f"The method {recipe.method!r} does not give a classifier.")
    scaler, scaled = inputs.scaled(recipe.scaling, as_images=recipe.network != "mlp")

    guessed = _guess(recipe, scaled, y)

    options = {"seed": seed, "verbose": verbose}
    network = fit_recipe(recipe, scaled, y, guessed, callbacks=callbacks(), **options)
    model = inputs.under(scaler, network.inference_model())
    if backbone is not None and backbone.trainable_weights:
        # The head's own answers keep the guesses that it learned from.
        answers = predict_rows(network, scaled).argmax(axis=1)
        y = np.where(y < 0, answers, y) if recipe.guesses else y
        fine_tune(model, encoded, y, features, callbacks=callbacks(), **options)

    notes = {
        "summary": dataclasses.asdict(summary),
        "recipe": dataclasses.asdict(recipe),
        "seed": seed,
        "history": network.history.history,
    }
    return Classifier(model, labels.classes, encoder, notes=notes)


def train(
    recipe: str | Recipe, x: Any, y: Any, *, seed: int | None = None, **options: Any
) -> Any:
    """Builds a recipe's model and trains it, on rows that are already scaled.

    Args:
        recipe: A recipe or its name.
        x: The rows, scaled as the recipe's `scaling` says.
        y: Class numbers from 0, and -1 or NaN for an unlabelled row.
        seed: Integer that makes the run repeatable.
        options: `model`, to train one on the recipe's schedule instead of its own;
            `targets` for all rows, instead of the model's own; and whatever `fit`
            takes.

    Returns:
        The trained model. Its `history` holds each loss term.
    """
    x, y = rows.as_rows(x, "x"), rows.to_numpy(y)
    y = np.where(
        LabelRule(limits.MAX_CLASSES).known(y), y.astype(float), UNLABELED
    ).astype(int)
    rows.check_lengths(x=x, y=y)
    recipe = resolve_recipe(recipe, x.shape, y)
    return fit_recipe(recipe, x, y, _guess(recipe, x, y), seed=seed, **options)


def _guess(recipe: Recipe, x: Any, y: np.ndarray) -> np.ndarray | None:
    if recipe.guess is None or (y >= 0).all():
        return None
    return guess_labels(x, y, recipe.guess, recipe.guess_share)
