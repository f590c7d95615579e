"""Raw rows, taken as far as a network's input."""

import dataclasses
import functools
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.inputs.encoder import Encoder
from dnnuo_tf.inputs.scaling import fit_scaling
from dnnuo_tf.numerics.batches import predict_rows

_MAX_HELD_VALUES = 1 << 28


@dataclasses.dataclass
class Prepared:
    """The training rows at each step, and the layers that take new rows the same way.

    Attributes:
        encoder: From raw input to `encoded`.
        encoded: What the served Keras model takes.
        backbone: A pretrained model from those to `features`, if there is one.
        features: The backbone's outputs, or else `encoded`.
    """

    encoder: Encoder
    encoded: Any
    backbone: keras.Model | None
    features: Any

    def scaled(self, kind: str, as_images: bool) -> tuple[keras.Model, Any]:
        """Returns the model that scales `features`, and its outputs."""
        shape = self.features.shape[1:]
        fit = self.encoder.scaling if self.backbone is None else fit_scaling
        stack = [keras.Input(shape), fit(self.features, kind)]
        if as_images and len(shape) == 2:
            stack.append(keras.layers.Reshape((*shape, 1)))
        scaler = keras.Sequential(stack, name="features")
        scale = functools.partial(predict_rows, scaler)
        if len(self.features) * np.prod(scaler.outputs[0].shape[1:]) > _MAX_HELD_VALUES:
            return scaler, rows.LazyRows(self.features, transform=scale)
        return scaler, scale(self.features)

    def under(self, *heads: Any) -> keras.Model:
        """Returns the model from encoded rows, through any backbone, to `heads`."""
        inputs = x = keras.Input(self.encoder.row_shape, name="inputs")
        for layer in (self.backbone, *heads) if self.backbone else heads:
            x = layer(x)
        return keras.Model(inputs, x, name="classifier")
