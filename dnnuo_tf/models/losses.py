"""A model's outputs, read as its compiled loss reads them."""

from typing import Any

import keras
from keras import ops

from dnnuo_tf.data.labels import loss_name


def _takes_logits(loss: Any) -> bool:
    return isinstance(loss, keras.Loss) and loss.get_config().get("from_logits", False)


def probabilities(outputs: Any, loss: Any) -> Any:
    """Returns a classifier's outputs as float32 probabilities, one a class."""
    outputs, binary = ops.cast(outputs, "float32"), outputs.shape[-1] == 1
    if _takes_logits(loss):
        outputs = ops.sigmoid(outputs) if binary else ops.softmax(outputs)
    return ops.append(1 - outputs, outputs, -1) if binary else outputs


def keep_gradient(outputs: Any, loss: Any) -> Any:
    """Lifts tiny probabilities to where a stock loss does not clip their gradient.

    On TensorFlow, Keras finds the logits behind a softmax. Elsewhere it clips,
    and a confidently wrong row would never be corrected.
    """
    if (
        keras.config.backend() == "tensorflow"
        or "categorical_crossentropy" not in loss_name(loss)
        or _takes_logits(loss)
    ):
        return outputs
    p, floor = ops.cast(outputs, "float32"), 2 * keras.config.epsilon()
    return ops.where(p < floor, p * ops.stop_gradient(floor / (p + 1e-37)), p)


def by_entry(y: Any, y_pred: Any, weights: Any) -> tuple:
    """Makes each entry of a label an example of its own, if each has a weight."""
    shape = tuple(getattr(weights, "shape", ()))[1:]
    if y is not None and shape not in ((), (1,)) and shape == tuple(y_pred.shape)[1:]:
        return ops.expand_dims(y, -1), ops.expand_dims(y_pred, -1), weights
    return y, y_pred, weights
