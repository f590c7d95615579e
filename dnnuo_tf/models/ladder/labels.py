"""Keeps the ladder's normalised output true to the labels.

The top level is normalised like any other, so at first it can give only values of
about unit size, and it splits any batch into the classes as evenly as it can.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.models.ladder.encoder import EncoderLevel, State
from dnnuo_tf.numerics.batches import pieces
from dnnuo_tf.numerics.shares import evening_weights

# In deviations of the top level.
_MAX_SHIFT = 0.3


def start_at_scale(top: EncoderLevel, y: np.ndarray) -> None:
    """Gives an untrained regressor's output the mean and deviation of its targets."""
    if top.normalization.updates.numpy():
        return
    y = np.reshape(y, (-1, top.shapes[-1][-1]))
    mean, deviation = y.mean(axis=0), np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
    if top.activation is keras.activations.linear and top.gamma is not None:
        top.gamma.assign(deviation)
        top.beta.assign(mean / deviation)  # type: ignore[union-attr]
    elif np.abs(y).max() > 10:
        raise ValueError(
            "For targets this large, a ladder must end in a layer with weights and no "
            f"activation. Received: targets up to {np.abs(y).max():g}"
        )


def even_out_pool(data: FitData, rule: LabelRule) -> None:
    """Has a pool in arrays drawn in the labels' class shares, if its own differ."""
    x, y = data.some_labeled()
    y = y.argmax(axis=-1) if rule.one_hot else y.round()
    if y.size > len(y):
        return
    if data.sampler is not None and data.stream is None:
        data.sampler.pool_weights = evening_weights(x, y.ravel(), data.pool)
    elif hasattr(data.stream, "take"):
        sample = np.concatenate([*pieces(data.stream.take(1 + 1000 // len(x)))])
        if evening_weights(x, y.ravel(), sample) is not None:
            warnings.warn(
                "The unlabelled rows hold the classes in other shares than the labels "
                "do, which misleads a ladder. Pass arrays, which `fit` evens out, or "
                "resample the dataset.",
                stacklevel=4,
            )


class LabeledStatistics(keras.callbacks.Callback):
    """Gives inference the labelled rows' statistics, if the pool's are unlike them.

    The labels are learned under their own batch's statistics. The pool's are steadier,
    but move every class boundary if it holds the classes in other shares.

    Args:
        encoder: The ladder's levels.
        clean_pass: Takes rows, and whether to use their own statistics instead of the
            stored ones. Returns each level's state.
        data: What is being trained on.
    """

    def __init__(
        self,
        encoder: Sequence[EncoderLevel],
        clean_pass: Callable[[Any, bool], list[State]],
        data: FitData,
    ) -> None:
        super().__init__()
        self.normalizations = [level.normalization for level in encoder]
        self.clean_pass, self.data = clean_pass, data

    def on_test_begin(self, logs: Any = None) -> None:
        if not self.model.trainable:  # Reading `model` also fetches JAX's weights.
            return
        x = self.data.some_labeled()[0]
        shift = ops.mean(self.clean_pass(x, False)[-1].z, axis=0)
        if float(ops.max(ops.abs(shift))) > _MAX_SHIFT:
            states = self.clean_pass(x, True)[1:]
            for layer, state in zip(self.normalizations, states, strict=True):
                layer.moving_mean.assign(state.mean)
                layer.moving_variance.assign(ops.square(state.deviation))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.on_test_begin()
