"""A whole run: read the data, train, measure, and add a version to a model folder."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.data.examples import Examples, digits, read_examples
from dnnuo_tf.serving import Classifier
from dnnuo_tf.serving.classifier import load_keras_file, select
from dnnuo_tf.training.auto import AUTOMATIC
from dnnuo_tf.training.checkpoint import Checkpoint
from dnnuo_tf.training.classify import encode_labels, train_classifier
from dnnuo_tf.training.recipes import RECIPES, Recipe
from dnnuo_tf.training.strategy import distribution_scope, is_chief

_FOLDS = 5
METHOD, BASELINE = "with unlabelled rows", "labels only"


@dataclasses.dataclass
class Job:
    """The settings of `dnnuo train`.

    Attributes:
        progress: Takes a stage's name, and returns a callback that shows it.
    """

    data: Path | None
    out: Path
    recipe: str = "auto"
    label: str | None = None
    text_columns: tuple[str, ...] = ()
    backbone: Path | None = None
    freeze: bool = False
    epochs: int | None = None
    seed: int = 0
    resume: bool = False
    cross_validate: bool = False
    progress: Callable[[str], Any] = lambda stage: keras.callbacks.Callback()

    def run(self) -> tuple[Path | None, dict[str, dict[str, Any]]]:
        """Returns the new version's path, if this process wrote it, and the figures.

        Each figure is `{"correct": ..., "rows": ...}`, under the kind of
        estimate and then under `METHOD` or `BASELINE`.
        """
        self._check_out()
        self._checkpoints: list[Checkpoint] = []
        with distribution_scope():
            self._backbone: Any = self.backbone and load_keras_file(self.backbone)
            if self._backbone and self.freeze:
                self._backbone.trainable = False
            examples = self._read()
            folds = self._folds(examples) if self.cross_validate else []
            classifier = self._train("Training", examples, self._checkpointed)
            figures = {}
            if examples.test:
                figures["test"] = self._test(classifier, examples)
            if folds:
                figures["cross_validation"] = self._cross_validate(examples, folds)
        if not is_chief():
            return None, figures
        classifier.label_column = examples.label_column
        classifier.notes["figures"] = figures
        version = classifier.save(self.out)
        for checkpoint in self._checkpoints:
            checkpoint.delete()
        return version, figures

    def _check_out(self) -> None:
        """Fails now, not after hours of training, if the model cannot be written."""
        existing = next(
            p for p in (self.out, *self.out.absolute().parents) if p.exists()
        )
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise OSError(
                f"Cannot write to {self.out}: {existing} is not a writable folder."
            )

    def _read(self) -> Examples:
        if self.data is None:
            return digits(seed=self.seed)
        shape = None
        if self._backbone is not None:
            wanted = self._backbone.inputs[0].shape[1:]
            if len(wanted) == 3:
                shape = (wanted[0] or 224, wanted[1] or 224, wanted[2])
        elif self.recipe in RECIPES and (size := RECIPES[self.recipe].image_size):
            shape = (*size, 3)
        return read_examples(
            self.data,
            label=self.label,
            text_columns=self.text_columns,
            image_shape=shape,
        )

    def _checkpointed(self) -> list[Checkpoint]:
        # Fine-tuning a backbone is a second stage, with a checkpoint of its own.
        name = (
            f"stage{len(self._checkpoints) + 1}" if self._checkpoints else "checkpoint"
        )
        self._checkpoints.append(Checkpoint(self.out, self.resume, self.recipe, name))
        return self._checkpoints[-1:]

    def _train(
        self,
        stage: str,
        examples: Examples,
        callbacks: Callable[[], list] = list,
        **options: Any,
    ) -> Classifier:
        return train_classifier(
            examples.x,
            examples.y,
            self.recipe,
            epochs=self.epochs,
            backbone=self._backbone,
            seed=self.seed,
            callbacks=lambda: [*callbacks(), self.progress(stage)],
            **options,
        )

    def _test(self, classifier: Classifier, examples: Examples) -> dict[str, Any]:
        assert examples.test is not None
        models = {METHOD: classifier}
        # For a named recipe or a backbone, a second run could take hours.
        if self.recipe in AUTOMATIC and self._backbone is None:
            models[BASELINE] = self._train(
                "Labels only", examples, adjust=Recipe.labels_only
            )
        return {k: _figure([m.count_correct(examples.test)]) for k, m in models.items()}

    def _folds(self, examples: Examples) -> list[np.ndarray]:
        """Deals the labelled rows of each class into folds."""
        labeled = np.flatnonzero(pd.notna(examples.y))
        labeled = np.random.default_rng(self.seed).permutation(labeled)
        numbers = encode_labels(examples.y[labeled])[1]
        if np.sum(np.bincount(numbers) > 1) < 2:
            raise ValueError("Cross-validation needs two classes with two labels each.")
        labeled = labeled[np.argsort(numbers, kind="stable")]
        return [np.sort(labeled[i::_FOLDS]) for i in range(min(_FOLDS, len(labeled)))]

    def _cross_validate(
        self, examples: Examples, folds: list[np.ndarray]
    ) -> dict[str, Any]:
        """Trains without each fold's rows in turn, and predicts them."""
        counts: dict[str, list] = {METHOD: [], BASELINE: []}
        for fold, held_out in enumerate(folds, 1):
            kept = np.delete(np.arange(len(examples.y)), held_out)
            part, test = (
                Examples(select(examples.x, i), examples.y[i]) for i in (kept, held_out)
            )
            for name, adjust in (
                (METHOD, Recipe.replace),
                (BASELINE, Recipe.labels_only),
            ):
                classifier = self._train(
                    f"Fold {fold}/{len(folds)}, {name}", part, adjust=adjust
                )
                counts[name].append(classifier.count_correct(test))
        return {name: _figure(pairs) for name, pairs in counts.items()}


def _figure(counts: list[tuple[int, int]]) -> dict[str, int]:
    correct, rows = np.sum(counts, axis=0).tolist()
    return {"correct": correct, "rows": rows}
