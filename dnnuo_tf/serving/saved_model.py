"""A SavedModel that takes raw values and returns a label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from dnnuo_tf.inputs import Encoder
from dnnuo_tf.models.devices import add_model


def write_saved_model(
    path: Path, model: keras.Model, classes: Sequence[Any], encoder: Encoder
) -> None:
    """Writes `encoder` and `model`, which gives probabilities and any familiarity."""
    import tensorflow as tf

    spec = tf.TensorSpec((None, *model.inputs[0].shape[1:]), "float32", "inputs")
    archive = keras.export.ExportArchive()
    predict = add_model(archive, "answers", model, spec)
    names = tf.constant(classes, "string" if isinstance(classes[0], str) else "int64")

    def serving(encode: Any) -> Any:
        @tf.function(autograph=False)
        def serve(*inputs: Any) -> dict[str, Any]:
            outputs = predict(encode(*inputs))
            probabilities = outputs[:, : len(classes)]
            label = tf.gather(names, tf.argmax(probabilities, axis=-1))
            answers = {"probabilities": probabilities, "label": label}
            if model.outputs[0].shape[-1] > len(classes):
                answers["familiarity"] = outputs[:, -1]
            return answers

        return serve

    for name, (encode, specs) in encoder.signatures(archive).items():
        serve = serving(encode)
        serve.get_concrete_function(*specs)
        archive.add_endpoint(name, serve)
    archive.write_out(str(path), verbose=False)
