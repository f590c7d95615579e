"""The one way from raw data to a trained model."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import limits, rows
from dnnuo_tf.data.labels import UNLABELED, LabelRule, encode_labels
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.serving import Classifier
from dnnuo_tf.training import answers, student
from dnnuo_tf.training.auto import AUTOMATIC, resolve_recipe
from dnnuo_tf.training.fine_tuning import check_tunable, fine_tune
from dnnuo_tf.training.fitting import fit_recipe
from dnnuo_tf.training.guesses import guess_rows
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.methods import UNSUPERVISED
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.scaling import scale
from dnnuo_tf.training.summary import Summary
from dnnuo_tf.training.warping import check_warpable, train_under_warps


def train_classifier(
    x: Any,
    y: Any,
    recipe: str | Recipe = "auto",
    *,
    adjust: Callable[[Recipe], Recipe] = lambda recipe: recipe,
    epochs: int | None = None,
    backbone: Any = "auto",
    small: bool = False,
    keep: Collection[Any] = (),
    class_weight: Any = None,
    sample_weight: Any = None,
    seed: int | None = None,
    callbacks: Callable[[], Sequence[keras.callbacks.Callback]] = list,
    announce: Callable[[Summary], object] = lambda summary: None,
    verbose: Any = 0,
) -> Classifier:
    """Trains a recipe on raw data.

    Args:
        x: An array, a sparse matrix, a DataFrame, texts, or image files.
        y: One label a row; -1, `None`, NaN or `""` if it has none.
        recipe: A recipe or its name.
        adjust: Changes the recipe once it is chosen.
        epochs: Overrides the recipe's.
        backbone: A pretrained encoder, from whose outputs the recipe learns: a
            KerasHub preset such as `"hf://facebook/dinov2-small"`; `"auto"` for a
            default one on photographs and free text; `"none"`; or a Keras model that
            takes the raw rows, of which a copy is fine-tuned unless it is frozen.
        small: Whether to return a small network that learns in the encoder's place.
        keep: Columns to use although they look like identifiers.
        class_weight: By class, a factor on its probability; or `"balanced"`, to answer
            as if all classes were equally frequent.
        sample_weight: How much each row's label counts.
        seed: Integer that makes the run repeatable.
        callbacks: Returns the callbacks for one call of `fit`.
        announce: Is given what was understood, before training.
        verbose: As for `fit`.
    """
    labels, weights = encode_labels(y).weighted(sample_weight)
    y, n_classes = labels.numbers, len(labels.classes)

    inputs = Prepared.of(x, backbone, keep, seed)
    if isinstance(recipe, str) and recipe in AUTOMATIC:
        inputs = inputs.described()
    summary = Summary.of(labels, inputs)
    if small:
        student.check_has_teacher(inputs)
    announce(summary)

    recipe = resolve_recipe(recipe, inputs.shape, y, inputs)
    recipe = adjust(recipe if epochs is None else recipe.replace(epochs=epochs))
    if recipe.method in UNSUPERVISED:
        raise ValueError(f"The method {recipe.method!r} does not give a classifier.")
    check_tunable(inputs, recipe)
    check_warpable(inputs.shape, recipe)
    scaler, scaled = scale(inputs, recipe, y)

    guesses, familiarity = guess_rows(scaled, y, n_classes, weights)
    targets = None
    if small:
        familiarity = None
        inputs, recipe, targets = student.student(inputs, scaled)
        recipe = adjust(recipe if epochs is None else recipe.replace(epochs=epochs))
        scaler, scaled = scale(inputs, recipe, y)
    lessons = Lessons(y, n_classes, weights).with_guesses(recipe, scaled, guesses)

    options = {"seed": seed, "verbose": verbose}
    watched = {"callbacks": callbacks(), **options}
    network = fit_recipe(recipe, scaled, lessons, targets=targets, **watched)
    warped = train_under_warps(network, recipe, scaled, lessons, **watched)
    head = warped.inference_model()
    calibration, findings = answers.calibrate(
        head,
        scaled,
        y,
        guesses,
        recipe,
        familiarity,
        labels.class_weights(class_weight, guesses.shares),
    )
    fine_tune(
        inputs,
        (scaler, head),
        recipe,
        findings,
        lessons,
        callbacks=callbacks(),
        **options,
    )

    notes = {
        "summary": dataclasses.asdict(summary),
        "estimate": findings.estimate and dataclasses.asdict(findings.estimate),
        "recipe": dataclasses.asdict(recipe),
        "seed": seed,
        "history": network.history.history,
    }
    model = inputs.under(scaler, head, calibration)
    return Classifier(
        model, labels.classes, inputs.encoder, None, notes, familiarity, findings
    )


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
        The trained model, whose `history` holds each loss term. After a recipe's
        `warp` stage, it is a `Consistency` around the first stage's inference model.
    """
    x, y = rows.as_rows(x, "x"), rows.to_numpy(y)
    y = np.where(
        LabelRule(limits.MAX_CLASSES).known(y), y.astype(float), UNLABELED
    ).astype(int)
    rows.check_lengths(x=x, y=y)
    recipe = resolve_recipe(recipe, x.shape, y)
    check_warpable(x.shape, recipe)
    lessons = Lessons(y, max(int(y.max()) + 1, 2)).with_guesses(recipe, x)
    network = fit_recipe(recipe, x, lessons, seed=seed, **options)
    return train_under_warps(network, recipe, x, lessons, seed=seed, **options)
