"""The base of the layers that turn an input into an unsupervised label."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.layers.arguments import row_shapes
from dnnuo_tf.numerics.batches import Chunks, flat_chunks


def _peek(variable: keras.Variable) -> Any:
    """Reads a weight, even while TensorFlow traces a function."""
    if keras.config.backend() == "tensorflow":
        import tensorflow as tf

        with tf.init_scope():
            return variable.numpy()
    try:
        return variable.numpy()
    except TypeError:  # JAX is tracing, and the value does not exist yet.
        return None


def _finding_shapes() -> bool:
    """Whether Keras is calling a model only to build it, as it does before loading."""
    with keras.SymbolicScope() as scope:
        return scope.original_scope is not None


class Target(keras.layers.Layer):
    """A fixed function `G(x)` of the flattened input, learned once by `adapt`.

    A subclass implements `_add_state`, `_fit` and `_embed`.
    """

    n_components: int | None

    def __init__(self, **kwargs: Any) -> None:
        # Targets keep their precision: bfloat16 cannot tell 1001 from 1002.
        super().__init__(**{"autocast": False, **kwargs})
        self._known_adapted = False

    def build(self, input_shape: Any) -> None:
        sizes = row_shapes(input_shape)
        if any(not size or None in size for size in sizes):
            raise ValueError(
                f"`{type(self).__name__}` needs inputs of rank 2 or more and a fixed "
                f"size. Received: input_shape={input_shape}"
            )
        self.n_features = sum(math.prod(size) for size in sizes)
        self.rows_seen = self._state("rows_seen", ())
        self._add_state()

    def _state(self, name: str, shape: tuple) -> keras.Variable:
        return self.add_weight(
            name=name, shape=shape, initializer="zeros", trainable=False, autocast=False
        )

    @property
    def adapted(self) -> bool:
        """Whether the weights come from `adapt`, directly or by loading."""
        if self.built and not self._known_adapted:
            self._known_adapted = bool(_peek(self.rows_seen))
        return self._known_adapted

    def adapt(self, data: Any) -> None:
        """Learns the targets from `data`, in bounded memory.

        Args:
            data: An array of rows, or a finite, batched `tf.data.Dataset` of
                inputs, of `(inputs, labels)`, or of semi-supervised batches.
                A dataset may be read several times.
        """
        if hasattr(data, "cardinality") and int(data.cardinality()) == -1:
            raise ValueError(
                "`adapt` needs a finite dataset, and this one repeats for ever. "
                "Call `adapt` on the data before it is repeated."
            )
        first = next(flat_chunks(data), None)
        if first is None:
            raise ValueError("`adapt` needs at least one row. Received: no rows")
        self._check_width(first.shape[1])
        rows = self._fit(lambda: flat_chunks(data), first.shape[1])
        self.rows_seen.assign(rows)
        self._known_adapted = True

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
        if not _finding_shapes():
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

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        self._known_adapted = self.built and bool(self.rows_seen.numpy())

    def _check_adapted(self) -> None:
        if not self.adapted:
            raise RuntimeError(
                f"`{type(self).__name__}` has not been adapted. Call `adapt(data)` "
                "before using it."
            )

    def _check_width(self, width: int) -> None:
        if self.built and width != self.n_features:
            raise ValueError(
                f"This target takes rows of {self.n_features} values. "
                f"Received: rows of {width}"
            )

    def _add_state(self) -> None:
        """Creates the weights, for rows of `n_features` values."""
        raise NotImplementedError

    def _fit(self, chunks: Chunks, width: int) -> int:
        """Builds the layer if needed, sets its weights, and counts the rows."""
        raise NotImplementedError

    def _embed(self, rows: Any) -> Any:
        """Returns the targets of a matrix, with `keras.ops`."""
        raise NotImplementedError

    def _array_embedder(self) -> Callable[[np.ndarray], np.ndarray]:
        """Returns the function that `transform` applies to each chunk."""
        return lambda rows: ops.convert_to_numpy(
            self._embed(ops.convert_to_tensor(rows))
        )
