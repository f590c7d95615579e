"""The base of every layer that adds an unsupervised term to the loss."""

from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments


class LossTerm(keras.metrics.Mean):
    """A mean that a layer can feed from `call`, on every backend.

    On JAX, Keras discards what `call` does to a metric. So there the value
    waits until the same step asks for `result`.
    """

    _pending: Any = None

    def record(self, value: Any) -> None:
        value = ops.stop_gradient(value)
        if keras.config.backend() == "jax":
            self._pending = value
        else:
            self.update_state(value)

    def result(self) -> Any:
        value, self._pending = self._pending, None
        if value is not None:
            from jax.core import Tracer

            # A traced value outside any trace was left behind by `predict`.
            if isinstance(self.total.value, Tracer) or not isinstance(value, Tracer):
                self.update_state(value)
        return super().result()

    def reset_state(self) -> None:
        self._pending = None
        super().reset_state()


class Objective(keras.layers.Layer):
    """A layer that adds `weight * cost` to the loss and logs it under its name.

    Args:
        weight: The factor λ. Assign to the attribute between epochs to change
            it; nothing is recompiled.
    """

    def __init__(self, weight: float = 1.0, **kwargs: Any) -> None:
        # Targets keep their precision: bfloat16 cannot tell 1001 from 1002.
        super().__init__(**{"autocast": False, **kwargs})
        self._factor = self.add_weight(
            name="weight",
            shape=(),
            initializer=keras.initializers.Constant(
                arguments.non_negative("weight", weight)
            ),
            trainable=False,
            autocast=False,
        )
        self.term = LossTerm(name=self.name)

    @property
    def weight(self) -> float:
        return float(self._factor.numpy())

    @weight.setter
    def weight(self, value: float) -> None:
        self._factor.assign(arguments.non_negative("weight", value))

    def add_cost(self, cost: Any) -> None:
        """Adds a scalar cost, already averaged over the batch."""
        term = self._factor * ops.cast(cost, self.variable_dtype)
        self.add_loss(term)
        self.term.record(term)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "weight": self.weight}
