import dataclasses
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.inputs import Array, Encoder, Table
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.serving import formats, versions
from dnnuo_tf.serving.folder import load_keras_file, read_record, write_record
from dnnuo_tf.serving.saved_model import write_saved_model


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
    """

    model: keras.Model
    classes: list[Any]
    encoder: Encoder
    label_column: str | None = None
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    def predict_proba(self, x: Any) -> np.ndarray:
        """Returns each row's probabilities, in the order of `classes`."""
        probabilities = predict_rows(self.model, self.encoder.encode(x))
        if not np.isfinite(probabilities).all():
            raise ValueError(
                "Some inputs are too large for the model to give a result."
            )
        return probabilities

    def predict(self, x: Any) -> pd.DataFrame:
        """Returns each row's `prediction`, its `confidence`, and the `second` best."""
        probabilities, names = self.predict_proba(x), pd.Series(self.classes).array
        best, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
        probabilities[np.arange(len(best)), best] = -1
        second = names[probabilities.argmax(axis=1)]
        return pd.DataFrame(
            {"prediction": names[best], "confidence": confidence, "second": second}
        )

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
            write_saved_model(path, self.model, self.classes, self.encoder)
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
    def load(cls, folder: str | Path) -> "Classifier":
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
        return cls(load_keras_file(path / "model.keras"), *details)

    def export(self, path: str | Path, format: str = "saved_model") -> Path:
        """Writes a new version, or `model` as an `"onnx"` or `"litert"` file."""
        if format == "saved_model":
            return self.save(path)
        probe = np.random.default_rng(0).integers(0, 4, (8, *self.encoder.row_shape))
        formats.export_file(self.model, path, format, probe)
        return Path(path)
