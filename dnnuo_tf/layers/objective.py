"""The base of every layer that adds an unsupervised term to the loss."""

from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments, replicas


class FiniteSteps(keras.metrics.Metric):
    """Counts the steps in which a loss was finite, and logs nothing.

    One step after a term turns NaN they all are, so only the counts can tell
    which was first.
    """

    def __init__(self, name: str = "finite_steps", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.finite = self.add_variable((), "zeros", name="finite")
        self.steps = self.add_variable((), "zeros", name="steps")

    def update_state(self, value: Any) -> None:
        finite = ops.cast(ops.isfinite(value), self.dtype)
        self.finite.assign_add(finite)
        # A constant would also be added in the step that finds a stream exhausted.
        self.steps.assign_add(ops.maximum(finite, 1))

    @property
    def failures(self) -> int:
        return int(self.steps.numpy() - self.finite.numpy())

    def result(self) -> dict[str, Any]:
        return {}


class LossTerm(FiniteSteps):
    """A mean that a layer can feed from `call`, on every backend.

    On JAX, Keras discards what `call` does to a metric. So there the value
    waits until the same step asks for `result`.
    """

    def __init__(self, name: str, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.total = self.add_variable((), "zeros", name="total")
        self._pending: Any = None

    def update_state(self, value: Any) -> None:
        super().update_state(value)
        self.total.assign_add(ops.cast(value, self.dtype))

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
        return ops.divide_no_nan(self.total, self.steps)

    def reset_state(self) -> None:
        self._pending = None
        super().reset_state()


class Objective(keras.layers.Layer):
    """A layer that adds `weight * cost` to the loss and logs it under its name.

    It is called on a list, and returns the first entry unchanged.

    Args:
        weight: The factor λ. Assign to the attribute between epochs to change
            it; nothing is recompiled.
    """

    def __init__(self, weight: float = 1.0, **kwargs: Any) -> None:
        # Targets keep their precision: bfloat16 cannot tell 1001 from 1002.
        super().__init__(**{"autocast": False, **kwargs})
        self._initial_weight = arguments.non_negative("weight", weight)
        self._factor = self.add_state("weight", (), self._initial_weight)
        self.term = LossTerm(name=self.name)

    def build(self, input_shape: Any) -> None:
        """Nothing depends on the shape, unless a subclass says so."""

    def add_state(self, name: str, shape: tuple, value: float) -> keras.Variable:
        """Adds an untrained weight of full precision, which replicas average."""
        return self.add_weight(
            name=name,
            shape=shape,
            initializer=keras.initializers.Constant(value),
            trainable=False,
            autocast=False,
            aggregation="mean",
        )

    @property
    def weight(self) -> float:
        return float(self._factor.numpy())

    @weight.setter
    def weight(self, value: float) -> None:
        self._factor.assign(arguments.non_negative("weight", value))

    def add_cost(self, cost: Any) -> None:
        """Adds the mean of `cost`, which has a value for each row or each entry."""
        cost = ops.cast(cost, self.variable_dtype)
        # A replica's share of a short last batch can be empty.
        size = ops.maximum(ops.cast(ops.size(cost), cost.dtype), 1)
        term = self._factor / size * ops.sum(cost)
        replicas.add_loss(self, term)
        self.term.record(term)

    def compute_output_spec(self, inputs: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(inputs[0].shape, inputs[0].dtype)

    def get_config(self) -> dict[str, Any]:
        # The current weight is state, and is saved with the other weights.
        return {**super().get_config(), "weight": self._initial_weight}
