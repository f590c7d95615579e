"""A SavedModel that takes raw values and returns a label."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from dnnuo_tf.data.schema import Schema


def input_names(schema: Schema) -> dict[str, str]:
    """Returns, for each column, a distinct name that a graph can hold."""
    names: dict[str, str] = {}
    for column in schema.columns:
        name = re.sub(r"[^A-Za-z0-9_]+", "_", column).strip("_")
        name = name if name[:1].isalpha() else f"column_{name}".rstrip("_")
        while name.lower() in map(str.lower, names.values()):
            name += "_"
        names[column] = name
    return names


def write_saved_model(
    path: Path, model: keras.Model, classes: Sequence[Any], schema: Schema | None
) -> None:
    """Writes `model`, from raw values to probabilities, with its class names."""
    import tensorflow as tf

    spec = tf.TensorSpec((None, *model.inputs[0].shape[1:]), "float32", "inputs")
    archive = keras.export.ExportArchive()
    predict = archive.track_and_add_endpoint("probabilities", model, [spec])
    names = tf.constant(classes, "string" if isinstance(classes[0], str) else "int64")

    def encode(column: Any, values: list[str] | None) -> Any:
        if values is None:
            return column
        # A comparison, unlike a lookup table, needs no initialising in a session.
        matches = tf.cast(column[:, None] == tf.constant(values, "string"), "float32")
        return tf.reduce_sum(matches * tf.range(1.0, len(values) + 1), axis=1) - 1

    @tf.function(autograph=False)
    def serve(*inputs: Any) -> dict[str, Any]:
        if schema is not None:
            inputs = (tf.stack(list(map(encode, inputs, schema.columns.values())), 1),)
        probabilities = predict(inputs[0])
        label = tf.gather(names, tf.argmax(probabilities, axis=-1))
        return {"probabilities": probabilities, "label": label}

    specs = [spec]
    if schema is not None:
        specs = [
            tf.TensorSpec([None], "float32" if values is None else "string", name)
            for name, values in zip(
                input_names(schema).values(), schema.columns.values(), strict=True
            )
        ]
    serve.get_concrete_function(*specs)
    archive.add_endpoint("serving_default", serve)
    archive.write_out(str(path), verbose=False)
