import dataclasses
import functools
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.guessing.findings import Findings
from dnnuo_tf.inputs import Array, Encoder, Table
from dnnuo_tf.inputs.backbone import load_keras_file
from dnnuo_tf.inputs.embedding import embed
from dnnuo_tf.models.graph import in_inference
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.serving import formats, versions
from dnnuo_tf.serving.folder import read_record, write_record
from dnnuo_tf.serving.saved_model import write_saved_model

_FAMILIARITY = "familiarity.keras"


@dataclasses.dataclass
class Classifier:
    """A trained model with all that is needed to go from raw values to labels.

    Attributes:
        model: A plain Keras model from `encoder.encode(x)` to probabilities.
        classes: The labels, in the order of the probabilities.
        encoder: What the model takes as input.
        label_column: The name of the training table's label column.
        notes: What was understood, the settings and the measured figures, as they
            are kept in the folder's record.
        familiarity: Tells it from the output of `model`'s layer `features`.
        findings: What training found out about its rows. It is never saved.
    """

    model: keras.Model
    classes: list[Any]
    encoder: Encoder
    label_column: str | None = None
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    familiarity: keras.Layer | None = None
    findings: Findings | None = dataclasses.field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        state = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        return {**state, "findings": None}

    @functools.cached_property
    def _stages(self) -> tuple[keras.Model | None, keras.Model]:
        """Any backbone, and the rest with the familiarity after the probabilities."""
        layers = self.model.layers[1:]
        backbone = layers.pop(0) if layers[0].name == "backbone" else None
        inputs = keras.Input(layers[0].inputs[0].shape[1:])
        outputs = features = layers[0](inputs)
        for layer in layers[1:]:
            outputs = layer(outputs)
        if self.familiarity:
            outputs = keras.ops.append(outputs, self.familiarity(features), -1)
        return backbone, keras.Model(inputs, outputs)

    def answer(self, x: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's probabilities, and its familiarity or else NaN."""
        backbone, head = self._stages
        x = self.encoder.encode(x)
        outputs = predict_rows(head, embed(backbone, x) if backbone else x)
        if not np.isfinite(outputs).all():
            raise ValueError(
                "Some inputs are too large for the model to give a result."
            )
        if self.familiarity is None:
            return outputs, np.full(len(outputs), np.nan, "float32")
        return outputs[:, :-1], outputs[:, -1]

    def predict_proba(self, x: Any) -> np.ndarray:
        """Returns each row's probabilities, in the order of `classes`."""
        return self.answer(x)[0]

    def predict(self, x: Any) -> pd.DataFrame:
        """Returns each row's `prediction`, `confidence`, `second` and `familiarity`."""
        probabilities, familiarity = self.answer(x)
        return ranked(probabilities, self.classes).assign(familiarity=familiarity)

    def save(self, folder: str | Path) -> Path:
        """Adds the next version to `folder`, and returns its path.

        It holds the SavedModel, `model.keras` and `record.json`.
        """
        weights = (w for w in self.model.get_weights() if w.dtype.kind == "f")
        if not all(np.isfinite(w).all() for w in weights):
            raise ValueError(
                "The model has NaN or infinite weights, so it was not saved."
            )

        def write(path: Path) -> None:
            self.model.save(path / "model.keras")
            if self.familiarity:
                features = self.model.get_layer("features").outputs[0]
                stack = [keras.Input(features.shape[1:]), self.familiarity]
                keras.Sequential(stack).save(path / _FAMILIARITY)
            whole = in_inference(*filter(None, self._stages))
            write_saved_model(path, whole, self.classes, self.encoder)
            entries = {
                "classes": self.classes,
                "input_shape": self.encoder.row_shape,
                **self.encoder.save(path),
                "label_column": self.label_column,
                "notes": self.notes,
            }
            write_record(path, entries)

        return versions.add_version(folder, write)

    @classmethod
    def load(cls, folder: str | Path) -> Classifier:
        """Opens a version, or a model folder's newest one."""
        path = versions.find_version(folder)
        try:
            record = read_record(path)
            encoder = (Table if record["columns"] else Array).load(record, path)
            details = (
                record["classes"],
                encoder,
                record["label_column"],
                record["notes"],
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"Cannot read {path / versions.RECORD}: {error}."
            ) from error
        stored = path / _FAMILIARITY
        familiarity = load_keras_file(stored).layers[0] if stored.exists() else None
        return cls(load_keras_file(path / "model.keras"), *details, familiarity)

    def export(self, path: str | Path, format: str = "saved_model") -> Path:
        """Writes a new version, or `model` as an `"onnx"` or `"litert"` file."""
        if format == "saved_model":
            return self.save(path)
        probe = np.random.default_rng(0).integers(0, 4, (8, *self.encoder.row_shape))
        formats.export_file(in_inference(self.model), path, format, probe)
        return Path(path)


def ranked(probabilities: np.ndarray, classes: list[Any]) -> pd.DataFrame:
    """Returns each row's likeliest class, its probability, and the next likeliest."""
    names, best = pd.Series(classes).array, probabilities.argmax(axis=1)
    others = np.where(best[:, None] == np.arange(len(classes)), -1, probabilities)
    return pd.DataFrame(
        {
            "prediction": names[best],
            "confidence": probabilities.max(axis=1),
            "second": names[others.argmax(axis=1)],
        }
    )
