from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.data import rows
from dnnuo_tf.layers import Corruption, arguments, noise
from dnnuo_tf.models.autoencoder import Autoencoder
from dnnuo_tf.models.base import Batch


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class GenerativeStochasticNetwork(Autoencoder):
    """A denoising autoencoder that samples, as a Markov chain (Bengio et al., 2014).

    A step corrupts `x`, then draws from `P(x | x̃)`: a Gaussian around the
    reconstruction, with the variance of the reconstruction's error in
    training. The chain's stationary distribution approximates the data's,
    better the smaller the corruption, which also makes it mix more slowly.

    The arguments are `Autoencoder`'s, and `corruption` is required.
    """

    def __init__(
        self,
        encoder: Any,
        decoder: Any = None,
        corruption: Corruption | None = None,
        **kwargs: Any,
    ) -> None:
        if corruption is None:
            raise ValueError("A generative stochastic network needs a `corruption`.")
        super().__init__(encoder, decoder, corruption, **kwargs)

    def _build_network(self, input_shape: Any) -> tuple:
        self.error_variance = self.add_weight(
            name="error_variance",
            shape=input_shape[1:],
            initializer="zeros",
            trainable=False,
            autocast=False,
            aggregation="mean",
        )
        return super()._build_network(input_shape)

    def call(self, inputs: Any, training: bool = False) -> Any:
        outputs = super().call(inputs, training)
        if training:
            x, estimate = (
                ops.cast(a, "float32") for a in (Batch.of(inputs).pool, outputs)
            )
            error = ops.mean(ops.square(ops.stop_gradient(estimate) - x), axis=0)
            self.error_variance.assign(0.98 * self.error_variance + 0.02 * error)
        return outputs

    def sample(self, start: Any, steps: int = 100, known: Any = False) -> np.ndarray:
        """Runs one chain from each row of `start`, and returns where they end.

        Args:
            start: The first states.
            steps: The length of each chain.
            known: A boolean mask of a row's or of `start`'s shape. These values
                are held as they are, so the chain fills in the others.
        """
        x = start = ops.convert_to_tensor(rows.to_numpy(start), "float32")
        self._check_shape(tuple(x.shape))
        known, deviation = np.asarray(known, bool), ops.sqrt(self.error_variance)
        for _ in range(arguments.positive_integer("steps", steps)):
            mean = self._decode(self.encoder(self._corrupt(x, training=True)))
            draw = ops.cast(mean, "float32") + deviation * noise.normal_like(
                x, self._directions
            )
            x = ops.where(known, start, ops.stop_gradient(draw))
        return ops.convert_to_numpy(x)
