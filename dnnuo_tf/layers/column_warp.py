import math
from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments, noise
from dnnuo_tf.layers.adaptable import Adaptable
from dnnuo_tf.numerics.batches import Chunks
from dnnuo_tf.numerics.layout import column_layout
from dnnuo_tf.numerics.pca import MAX_COVARIANCE_SIDE, moments

_AXES = 6
_WARPS = 4
_WAVES = 16
# In radians over the map's radius.
_FREQUENCY = 1.33
_SHARPNESS = 2.0


def check_column_count(count: int) -> None:
    if count > MAX_COVARIANCE_SIDE:
        raise ValueError(
            f"A `ColumnWarp` takes rows of at most {MAX_COVARIANCE_SIDE:,} values. "
            f"Received: rows of {count:,}"
        )


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class ColumnWarp(Adaptable):
    """Slides values between columns that vary together, in training only.

    It is for columns that sample something smooth in one unit, as the pixels of an
    image or the bands of a spectrum do, and it ignores their order. `adapt` puts them
    on a map, on which correlated ones lie close. In training, a smooth random field
    moves each column's place, and the column takes the mean of the values around
    where it lands. A column that is correlated with no other keeps its value.

    Each quarter of a batch gets its own field. Time and memory grow with the square of
    the values in a row, of which there may be 4,096.

    Args:
        distance: The deviation of a move along each axis of the map, in usual
            distances between nearest columns.
        seed: Integer that makes the sequence of warps repeatable.

    Example:

    >>> x = np.random.default_rng(0).normal(size=(200, 30)).cumsum(axis=1)
    >>> warp = ColumnWarp()
    >>> warp.adapt(x)
    >>> tuple(warp(x[:8], training=True).shape)
    (8, 30)
    """

    def __init__(
        self, distance: float = 1.5, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.distance = arguments.non_negative("distance", distance)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def _add_state(self) -> None:
        check_column_count(self.n_features)
        self.places = self._state("places", (self.n_features, _AXES))
        self.groups = self._state("groups", (self.n_features,))

    def _fit(self, chunks: Chunks, width: int) -> int:
        if not self.built:
            self.build((None, width))
        _, covariance, rows = moments(chunks())
        places, groups = column_layout(covariance, _AXES)
        self.places.assign(places)
        self.groups.assign(groups)
        return rows

    def call(self, inputs: Any, training: bool = False) -> Any:
        self._check_adapted()
        self._check_width(math.prod(inputs.shape[1:]))
        inputs = ops.cast(inputs, self.compute_dtype)
        if not training or not self.distance:
            return inputs
        count, width = ops.shape(inputs)[0], self.n_features
        rows = ops.pad(ops.reshape(inputs, (-1, width)), [(0, -count % _WARPS), (0, 0)])
        quarters = ops.reshape(rows, (_WARPS, -1, width))
        blends = ops.cast(self._blends(), self.compute_dtype)
        rows = ops.reshape(ops.einsum("wrj,wij->wri", quarters, blends), (-1, width))
        return ops.reshape(rows[:count], ops.shape(inputs))

    def _blends(self) -> Any:
        """Returns, for each warp, the share that column `i` takes of column `j`."""
        places = self.places.value
        goals = places + self.distance * self._fields(places)
        # A matrix product would round away the short distances on a long map.
        squares = sum(
            ops.square(goals[..., axis, None] - places[:, axis])
            for axis in range(_AXES)
        )
        linked = self.groups[:, None] == self.groups[None]
        return ops.softmax(ops.where(linked, -_SHARPNESS * squares, -1e9))

    def _fields(self, places: Any) -> Any:
        """Returns smooth moves of unit variance, as sums of random waves."""
        like = ops.zeros((3, _WARPS, _AXES, _WAVES))
        waves, even, odd = ops.unstack(noise.normal_like(like, self.seed_generator))
        radius = ops.sqrt(ops.sum(ops.var(places, axis=0)) + 1e-6)
        angles = ops.einsum("ia,wak->wik", places, waves * (_FREQUENCY / radius))
        heights = ops.concatenate([ops.cos(angles), ops.sin(angles)], axis=-1)
        amplitudes = ops.concatenate([even, odd], axis=-1) / _WAVES**0.5
        return ops.einsum("wik,wak->wia", heights, amplitudes)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "distance": self.distance, "seed": self.seed}
