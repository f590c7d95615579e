"""Scales the inputs, and sets their views against each other by the labels."""

from typing import Any

import keras
import numpy as np

from dnnuo_tf.guessing.graph import with_sample
from dnnuo_tf.guessing.views import MAX_LABELS, view_weights
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.inputs.descriptors import is_image
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.training.recipes import Recipe


def scale(inputs: Prepared, recipe: Recipe, y: np.ndarray) -> tuple[keras.Model, Any]:
    """Returns the model that scales the features, and its outputs."""
    layer = inputs.scaling(recipe.scaling)
    if recipe.spread:
        layer = layer.rescaled(np.array(recipe.spread))
    elif vectors := inputs.views:
        # Until two classes have labels, only the views' spreads can be compared.
        index = with_sample(y, MAX_LABELS * (y.max() < 1), MAX_LABELS)
        x = predict_rows(layer, inputs.features[index])
        # A table's plain columns are one view, which keeps its scale.
        plain = np.setdiff1d(np.arange(x.shape[1]), np.concatenate(vectors))
        views = [plain] * bool(x[:, plain].any()) + vectors
        if len(views) > 1:
            factors = np.ones(x.shape[1])
            for view, factor in zip(
                views, view_weights(x, y[index], views), strict=True
            ):
                factors[view] = factor
            layer = layer.rescaled(factors[: len(layer.scale)])
    augmented = recipe.method == "consistency" and is_image(inputs.shape[1:])
    return inputs.scaled(layer, as_images=augmented or recipe.network != "mlp")
