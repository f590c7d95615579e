from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.replicas import mean_over_replicas


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class LadderNormalization(keras.layers.Layer):
    """Batch normalisation that several paths can share: `z = (x - m) / s`.

    `m` and `s = sqrt(variance + epsilon)` are taken over all axes but the
    last: from the batch in training, and from moving averages at inference.
    Unlike `BatchNormalization`, the layer has no scale or offset, can return
    its statistics, and can normalise a batch without remembering it, as the
    ladder's corrupted path must.

    Args:
        momentum: Of the moving averages. It starts lower, so that they are
            right after a few steps.
        epsilon: Added to the variance.
        synchronized: Whether batch statistics span the replicas of a
            `tf.distribute` strategy.

    Call arguments:
        inputs: Tensor of rank 2 or more.
        training: Whether to use the batch's statistics.
        update: Whether a training call updates the moving averages.
        return_statistics: Whether to return `(z, m, s)` instead of `z`.

    Example:

    >>> layer, x = LadderNormalization(), np.array([[1.0], [5.0]])
    >>> z, mean, deviation = layer(x, training=True, return_statistics=True)
    >>> float(mean[0]), float(deviation[0])
    (3.0, 2.0)
    """

    def __init__(
        self,
        momentum: float = 0.99,
        epsilon: float = 1e-10,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.momentum = arguments.momentum(momentum)
        self.epsilon = arguments.non_negative("epsilon", epsilon)
        self.synchronized = synchronized
        self.input_spec = keras.InputSpec(min_ndim=2)

    def build(self, input_shape: tuple) -> None:
        def state(name: str, shape: tuple, initializer: str) -> keras.Variable:
            return self.add_weight(
                name=name,
                shape=shape,
                initializer=initializer,
                trainable=False,
                autocast=False,
                aggregation="mean",
            )

        self.moving_mean = state("moving_mean", (input_shape[-1],), "zeros")
        self.moving_variance = state("moving_variance", (input_shape[-1],), "ones")
        self.updates = state("updates", (), "zeros")

    def call(
        self,
        inputs: Any,
        training: bool = False,
        update: bool = True,
        return_statistics: bool = False,
    ) -> Any:
        # Half precision would round `epsilon`, and small variances, to zero.
        x = ops.cast(inputs, self.variable_dtype)
        if training and self.trainable:
            mean = self._mean(x)
            variance = self._mean(ops.square(x - mean))
            deviation = ops.sqrt(variance + self.epsilon)
            if update:
                self._remember(mean, variance)
        else:
            mean, deviation = self.moving_mean.value, self.moving_deviation
        z = ops.cast((x - mean) * (1 / deviation), self.compute_dtype)
        return (z, mean, deviation) if return_statistics else z

    @property
    def moving_deviation(self) -> Any:
        """The `s` that inference divides by."""
        return ops.sqrt(self.moving_variance + self.epsilon)

    def _mean(self, x: Any) -> Any:
        mean = ops.mean(x, axis=tuple(range(len(x.shape) - 1)))
        return mean_over_replicas(mean) if self.synchronized else mean

    def _remember(self, mean: Any, variance: Any) -> None:
        rate = 1 - ops.minimum(self.updates / (self.updates + 10), self.momentum)
        for average, new in (self.moving_mean, mean), (self.moving_variance, variance):
            average.assign((1 - rate) * average + rate * ops.stop_gradient(new))
        self.updates.assign(self.updates + 1)

    def compute_output_spec(
        self, inputs: Any, return_statistics: bool = False, **kwargs: Any
    ) -> Any:
        z = keras.KerasTensor(inputs.shape, self.compute_dtype)
        if not return_statistics:
            return z
        shape, dtype = inputs.shape[-1:], self.variable_dtype
        return z, keras.KerasTensor(shape, dtype), keras.KerasTensor(shape, dtype)

    def get_config(self) -> dict[str, Any]:
        config = {
            "momentum": self.momentum,
            "epsilon": self.epsilon,
            "synchronized": self.synchronized,
        }
        return {**super().get_config(), **config}
