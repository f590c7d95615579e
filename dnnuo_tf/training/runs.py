"""A whole run: from a data file to a measured model in a model folder."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.examples import Examples
from dnnuo_tf.data.labels import Labels, encode_labels, match_labels
from dnnuo_tf.guessing.folds import deal
from dnnuo_tf.inputs.backbone import load_keras_file
from dnnuo_tf.models.devices import export_options
from dnnuo_tf.serving import Classifier
from dnnuo_tf.training.auto import AUTOMATIC
from dnnuo_tf.training.checkpoint import Checkpoint
from dnnuo_tf.training.recipes import RECIPES, Recipe
from dnnuo_tf.training.scoring import Score, score
from dnnuo_tf.training.strategy import is_chief
from dnnuo_tf.training.summary import Summary
from dnnuo_tf.training.way import train_classifier

_FOLDS = 5
_FORMS = {"with unlabelled rows": Recipe.replace, "labels only": Recipe.labels_only}
# Fine-tuning a backbone is a second stage, with a checkpoint of its own.
_STAGES = ("checkpoint", "stage2")


@dataclasses.dataclass(frozen=True)
class Comparison:
    """A model's score, beside that of the same network on the labels alone."""

    score: Score
    labels_only: Score | None = None


@dataclasses.dataclass(frozen=True)
class Run:
    """What a run made and measured.

    Attributes:
        version: The new version's path, if this process wrote it.
        classifier: The model.
        test: Its scores on the test set that came with the data, if one did.
        cross_validation: Its scores on held-out labels, if they were asked for.
    """

    version: Path | None
    classifier: Classifier
    test: Comparison | None
    cross_validation: Comparison | None

    def scores(self) -> list[str]:
        """Returns a line for each score that was measured."""
        kinds = {
            "Test set": self.test,
            "Cross-validation on the labels": self.cross_validation,
        }
        return [
            f"{kind}, {name}: {found}"
            for kind, pair in kinds.items()
            if pair
            for name, found in zip(_FORMS, (pair.score, pair.labels_only), strict=True)
            if found
        ]

    def estimate(self) -> str:
        """Says what the labels themselves tell of the accuracy."""
        findings = self.classifier.findings
        if findings and findings.estimate:
            return (
                f"{findings.estimate}\nThis takes the labelled rows to be typical; "
                f"suggested rows bias it."
            )
        return "No test set, so no accuracy; --cross-validate gives an estimate."


def open_backbone(name: str, freeze: bool) -> Any:
    """Returns the model in a `.keras` file, and any other name as it is."""
    if Path(name).suffix != ".keras" and not Path(name).is_file():
        return name
    backbone = load_keras_file(name)
    if freeze:
        backbone.trainable = False
    return backbone


def image_shape(recipe: str) -> tuple[int, ...] | None:
    """Returns the shape at which a recipe needs images read, if it has one."""
    size = RECIPES[recipe].image_size if recipe in RECIPES else None
    return size and (*size, 3)


def is_large(recipe: str, backbone: str, freeze: bool) -> bool:
    """Whether a run trains a network on large images, which several GPUs speed up."""
    tuned = recipe == "fine-tune" or (backbone.endswith(".keras") and not freeze)
    return tuned or bool(image_shape(recipe))


def run(
    examples: Examples,
    out: Path,
    *,
    recipe: str,
    seed: int,
    resume: bool,
    cross_validate: bool,
    announce: Callable[[Summary], object],
    progress: Callable[[str], Any],
    **options: Any,
) -> Run:
    """Trains, measures, and adds a version to the model folder `out`.

    Args:
        progress: Takes a stage's name, and returns a callback that shows it.
        options: Those of `train_classifier`.
    """
    export_options()  # A backend that cannot export is refused before it trains.
    started, labels = time.time(), encode_labels(examples.y)
    if examples.test:
        match_labels(examples.test.y, labels.classes)
    folds = deal(labels.numbers, _FOLDS, seed) if cross_validate else []
    if cross_validate and np.sum(labels.counts > 1) < 2:
        raise ValueError("Cross-validation needs two classes with two labels each.")
    checkpoints = [Checkpoint(out, resume, recipe, name) for name in _STAGES]
    stages = iter(checkpoints)
    options |= {"recipe": recipe, "seed": seed}

    def train_aside(stage: str, x: Any, y: Any, **changes: Any) -> Classifier:
        return train_classifier(
            x, y, callbacks=lambda: [progress(stage)], **options, **changes
        )

    classifier = train_classifier(
        examples.x,
        labels,
        announce=lambda summary: announce(
            dataclasses.replace(summary, remarks=examples.remarks)
        ),
        callbacks=lambda: [next(stages), progress("Training")],
        **options,
    )
    test = None
    if examples.test:
        models = [classifier]
        # With a named recipe, or a network to train from pixels, this could take hours.
        tuned = getattr(options.get("backbone"), "trainable_weights", None)
        chosen = classifier.notes["recipe"]
        is_short = not (chosen["relabel"] or chosen["tuning_rows"])
        if recipe in AUTOMATIC and is_short and not tuned and not options.get("small"):
            models.append(
                train_aside(
                    "Labels only", examples.x, labels, adjust=Recipe.labels_only
                )
            )
        test = Comparison(*(score(m, examples.test.x, examples.test.y) for m in models))
    validated = (
        _cross_validate(train_aside, examples.x, labels, folds) if folds else None
    )
    if not is_chief():
        return Run(None, classifier, test, validated)

    classifier.notes["summary"]["remarks"] = examples.remarks
    classifier.label_column = examples.label_column
    figures = {"test": test, "cross_validation": validated}
    classifier.notes["figures"] = {
        k: dataclasses.asdict(v) for k, v in figures.items() if v
    }
    version = classifier.save(out)
    for checkpoint in checkpoints:
        checkpoint.delete(others_before=started)
    return Run(version, classifier, test, validated)


def _cross_validate(
    train: Callable[..., Classifier], x: Any, labels: Labels, folds: list[np.ndarray]
) -> Comparison:
    """Trains without each fold's rows in turn, and predicts them."""
    totals = [Score(), Score()]
    for number, held_out in enumerate(folds, 1):
        kept = np.delete(np.arange(len(labels.numbers)), held_out)
        part = rows.select(x, kept), Labels(labels.classes, labels.numbers[kept])
        truth = np.array(labels.classes, object)[labels.numbers[held_out]]
        for i, (name, adjust) in enumerate(_FORMS.items()):
            model = train(f"Fold {number}/{len(folds)}, {name}", *part, adjust=adjust)
            totals[i] += score(model, rows.select(x, held_out), truth)
    return Comparison(*totals)
