"""The base of the layers that turn an input into an unsupervised label."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.layers.adaptable import Adaptable
from dnnuo_tf.numerics.batches import flat_chunks


class Target(Adaptable):
    """A fixed function `G(x)` of the flattened input, learned once by `adapt`.

    A subclass implements `_add_state`, `_fit` and `_embed`.
    """

    n_components: int | None

    def transform(self, data: Any) -> np.ndarray:
        """Returns the targets of all rows of `data` as a NumPy array."""
        self._check_adapted()
        embed = self._array_embedder()
        results = []
        for chunk in flat_chunks(data):
            self._check_width(chunk.shape[1])
            results.append(embed(chunk))
        return np.concatenate(results)

    def call(self, inputs: Any) -> Any:
        self._check_adapted()
        flat = [
            ops.reshape(ops.cast(x, self.variable_dtype), (-1, math.prod(x.shape[1:])))
            for x in keras.tree.flatten(inputs)
        ]
        self._check_width(sum(x.shape[1] for x in flat))
        return self._embed(ops.concatenate(flat, axis=1))

    def compute_output_spec(self, inputs: Any) -> keras.KerasTensor:
        rows = keras.tree.flatten(inputs)[0].shape[0]
        return keras.KerasTensor((rows, self.n_components), self.variable_dtype)

    def _embed(self, rows: Any) -> Any:
        """Returns the targets of a matrix, with `keras.ops`."""
        raise NotImplementedError

    def _array_embedder(self) -> Callable[[np.ndarray], np.ndarray]:
        """Returns the function that `transform` applies to each chunk."""
        return lambda rows: ops.convert_to_numpy(
            self._embed(ops.convert_to_tensor(rows))
        )
