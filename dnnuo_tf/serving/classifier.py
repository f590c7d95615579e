import dataclasses
import importlib.metadata
import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.data import rows
from dnnuo_tf.data.examples import Examples, read_examples
from dnnuo_tf.data.schema import Schema
from dnnuo_tf.layers.target import embed_rows
from dnnuo_tf.models.backbone import check_input_shape
from dnnuo_tf.serving import formats, versions
from dnnuo_tf.serving.saved_model import input_names, write_saved_model

FORMAT_VERSION = 1
_LIBRARIES = ("dnnuo-tf", "keras", "tensorflow", "numpy", "scikit-learn")


@dataclasses.dataclass
class Classifier:
    """A trained model with all that is needed to go from raw values to labels.

    Attributes:
        model: A plain Keras model from raw values to probabilities. For a
            table it takes `schema.encode(table)`.
        classes: The labels, in the order of the probabilities.
        schema: A table's columns, or `None` for arrays and images.
        label_column: The name of the training table's label column.
        notes: Settings and measured figures, kept in the folder's record.
    """

    model: keras.Model
    classes: list[Any]
    schema: Schema | None = None
    label_column: str | None = None
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(self.model.inputs[0].shape[1:])

    def predict_proba(self, x: Any) -> np.ndarray:
        """Returns each row's probabilities, in the order of `classes`."""
        if self.schema is not None:
            x = self.schema.encode(x)
        elif isinstance(x, pd.DataFrame):
            raise ValueError(
                f"The model takes arrays of shape {self.row_shape}, not a table."
            )
        if (*x.shape[1:], 1) == self.row_shape or x.shape[1:] == (*self.row_shape, 1):
            x = rows.LazyRows(x, transform=lambda a: a.reshape(-1, *self.row_shape))
        check_input_shape((None, *self.row_shape), tuple(x.shape))
        probabilities = embed_rows(self.model, x)
        if not np.isfinite(probabilities).all():
            raise ValueError(
                "Some inputs are too large for the model to give a result."
            )
        return probabilities

    def predict(self, x: Any) -> pd.DataFrame:
        """Returns each row's `prediction` and its `confidence`."""
        probabilities = self.predict_proba(x)
        labels = np.array(self.classes, object)[probabilities.argmax(axis=1)]
        return pd.DataFrame(
            {"prediction": labels, "confidence": probabilities.max(axis=1)}
        )

    def count_correct(self, examples: Examples) -> tuple[int, int]:
        """Returns how many labelled rows are predicted rightly, of how many."""
        labeled = np.flatnonzero(pd.notna(examples.y))
        truth = examples.y[labeled].astype(str)
        predicted = self.predict(select(examples.x, labeled))["prediction"]
        return int((predicted.to_numpy().astype(str) == truth).sum()), len(labeled)

    def read(
        self, path: str | Path, *, labels: bool, label: str | None = None
    ) -> Examples:
        """Reads a file or folder for this model: its test part, if it has one."""
        shape = (*self.row_shape, 1)[:3]
        examples = read_examples(
            path,
            label=label or self.label_column,
            text_columns=self.schema.text_columns if self.schema else (),
            numeric_columns=self.schema.numeric_columns if self.schema else (),
            image_shape=shape if len(shape) == 3 and shape[2] in (1, 3) else None,
            need_labels=labels,
        )
        return examples.test or examples

    def save(self, folder: str | Path) -> Path:
        """Adds the next version to `folder`, and returns its path.

        It holds the SavedModel, `model.keras` and `record.json`.
        """
        if not all(
            np.isfinite(w).all()
            for w in self.model.get_weights()
            if w.dtype.kind == "f"
        ):
            raise ValueError(
                "The model has NaN or infinite weights, so it was not saved."
            )
        record = {
            "format": FORMAT_VERSION,
            "classes": self.classes,
            "input_shape": self.row_shape,
            "columns": self.schema and self.schema.columns,
            "signature_inputs": input_names(self.schema) if self.schema else ["inputs"],
            "label_column": self.label_column,
            "versions": {
                found.name: found.version
                for name in _LIBRARIES
                for found in importlib.metadata.distributions(name=name)
            },
            "notes": self.notes,
        }

        def write(path: Path) -> None:
            self.model.save(path / "model.keras")
            write_saved_model(path, self.model, self.classes, self.schema)
            text = json.dumps(record, indent=2, ensure_ascii=False)
            (path / versions.RECORD).write_text(text + "\n", "utf-8")

        return versions.add_version(folder, write)

    @classmethod
    def load(cls, folder: str | Path) -> "Classifier":
        """Opens a version, or a model folder's newest one."""
        path = versions.find_version(folder)
        try:
            record = json.loads((path / versions.RECORD).read_text("utf-8"))
            if record["format"] > FORMAT_VERSION:
                raise ValueError("it was written by a newer dnnuo-tf")
            schema = record["columns"] and Schema(record["columns"])
            details = record["classes"], schema, record["label_column"], record["notes"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"Cannot read {path / versions.RECORD}: {error}."
            ) from error
        return cls(load_keras_file(path / "model.keras"), *details)

    def export(self, path: str | Path, format: str = "saved_model") -> Path:
        """Writes a new version, or `model` as an `"onnx"` or `"litert"` file."""
        if format == "saved_model":
            return self.save(path)
        probe = np.random.default_rng(0).integers(0, 4, (8, *self.row_shape))
        formats.export_file(self.model, path, format, probe)
        return Path(path)


def select(x: Any, index: np.ndarray) -> Any:
    """Returns some rows of a table, an array or image files."""
    return x.iloc[index] if isinstance(x, pd.DataFrame) else rows.view(x, index)


def load_keras_file(path: str | Path) -> keras.Model:
    """Loads a `.keras` file in safe mode, which older formats would bypass."""
    if Path(path).suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is missing, truncated or not a .keras file.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (TypeError, KeyError, ValueError, OSError, zipfile.BadZipFile) as error:
        cause = str(error).strip().splitlines()[-1][:300]
        raise ValueError(f"Cannot load {path}: {cause}") from error
