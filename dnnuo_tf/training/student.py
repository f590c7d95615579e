"""A small network that takes the place of a pretrained encoder."""

import dataclasses
import math
from typing import Any

import numpy as np

from dnnuo_tf.inputs import Array, Prepared, Table
from dnnuo_tf.inputs.text import Text
from dnnuo_tf.inputs.words import Words
from dnnuo_tf.layers import PCATarget
from dnnuo_tf.training.recipes import Recipe

_TERMS = 4096
_SIDE = 32
_STUDENT = Recipe(
    "A small network in place of the encoder", "dnnuo", guess="committee", decay=0.7
)


def check_has_teacher(inputs: Prepared) -> None:
    if not inputs.is_embedded:
        raise ValueError(
            "`small=` replaces a pretrained encoder of texts or images, and "
            "this run has none."
        )


def student(inputs: Prepared, taught: Any) -> tuple[Prepared, Recipe, np.ndarray]:
    """Returns the rows as a small network takes them, its recipe, and its targets.

    The targets are the principal components of `taught`, the encoder's features.
    """
    target = PCATarget(min(64, taught.shape[1]))
    target.adapt(taught)
    encoder = inputs.encoder
    if isinstance(encoder, Table):
        x = inputs.x.rename(columns=str)
        columns = {
            name: Text(Words.fit(column.values(x[name]), _TERMS, None))
            if isinstance(column, Text)
            else column
            for name, column in encoder.columns.items()
        }
        small = Prepared(inputs.x, dataclasses.replace(encoder, columns=columns))
        recipe = _STUDENT.replace(
            options={"taps": "hidden_1", "weight": 3.0},
            network_options={"widths": (384,), "batch_norm": True, "dropout": 0.3},
            scaling="standard",
            epochs=12,
            batch_size=256,
            min_epoch_steps=30,
        )
    else:
        is_files = hasattr(inputs.x, "paths")
        small = Prepared(
            inputs.x, Array((_SIDE, _SIDE, 3) if is_files else encoder.row_shape)
        )
        recipe = _STUDENT.replace(
            options={"taps": "pooled", "weight": 3.0},
            network="small_cnn",
            learning_rate=0.006,
            epochs=max(math.ceil(20 / max(len(taught) / 10_000, 1)), 3),
            batch_size=64,
            min_epoch_steps=60,
        )
        if is_files and len(taught) <= 200_000:
            small.encoded = small.encoded[:]
    return small, recipe, target.transform(taught)
