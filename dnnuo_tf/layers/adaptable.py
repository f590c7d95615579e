"""The base of the layers whose weights come from `adapt`, not from training."""

import math
from typing import Any

import keras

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


class Adaptable(keras.layers.Layer):
    """A layer that learns from flattened rows once, and raises until it has.

    A subclass implements `_add_state` and `_fit`.
    """

    def __init__(self, **kwargs: Any) -> None:
        # Inputs keep their precision: bfloat16 cannot tell 1001 from 1002.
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
        """Learns the weights from `data`, in bounded memory.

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

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        self._known_adapted = self.built and bool(self.rows_seen.numpy())

    def _check_adapted(self) -> None:
        if not _finding_shapes() and not self.adapted:
            raise RuntimeError(
                f"`{type(self).__name__}` has not been adapted. Call `adapt(data)` "
                "before using it."
            )

    def _check_width(self, width: int) -> None:
        if self.built and width != self.n_features:
            raise ValueError(
                f"This layer takes rows of {self.n_features} values. "
                f"Received: rows of {width}"
            )

    def _add_state(self) -> None:
        """Creates the weights, for rows of `n_features` values."""
        raise NotImplementedError

    def _fit(self, chunks: Chunks, width: int) -> int:
        """Builds the layer if needed, sets its weights, and counts the rows."""
        raise NotImplementedError
