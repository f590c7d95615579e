"""The ladder's encoder: a list of Keras layers, read as levels."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import layers, ops

from dnnuo_tf.layers import Corruption, LadderNormalization
from dnnuo_tf.layers.mirror import (
    CONVOLUTIONS,
    GLOBAL_POOLS,
    POOLS,
    check_mirrorable,
    fan_in_normal,
)
from dnnuo_tf.numerics.seeds import Seeds, child_seeds, fill_seeds

_WEIGHTED = (layers.Dense, *CONVOLUTIONS)


class Path(NamedTuple):
    """Rows on their way up. Only a clean path's statistics are kept for inference."""

    rows: Any
    noisy: bool
    remembered: bool = False


class State(NamedTuple):
    """One path at one level, in the paper's symbols."""

    z: Any  # Normalised, and noisy on a corrupted path: the lateral signal.
    h: Any  # The level's output.
    mean: Any = None
    deviation: Any = None


def copy_layer(layer: keras.Layer, seeds: Seeds, **changes: Any) -> keras.Layer:
    """Returns a new layer with the same configuration, but for `changes`."""
    return type(layer).from_config({**fill_seeds(layer.get_config(), seeds), **changes})


def group_into_levels(encoder: Sequence[keras.Layer]) -> list[tuple[list, Any]]:
    """Returns each level's layers, its linear map last, and its activation."""
    groups: list[tuple[list, Any]] = []
    waiting: list[keras.Layer] = []
    for layer in encoder:
        if isinstance(layer, layers.Activation) and groups and not waiting:
            if groups[-1][1] is not keras.activations.linear:
                raise ValueError(f"A level has one activation. Received: {layer}")
            groups[-1] = (groups[-1][0], layer.activation)
            continue
        check_mirrorable(layer)
        waiting.append(layer)
        if isinstance(layer, (*_WEIGHTED, *POOLS, *GLOBAL_POOLS)):
            groups.append(
                (waiting, getattr(layer, "activation", keras.activations.linear))
            )
            waiting = []
    if waiting or not groups:
        raise ValueError(
            "`encoder` must end with a dense, convolutional or pooling layer, or an "
            f"`Activation`. Received: encoder={list(encoder)}"
        )
    return groups


class EncoderLevel(keras.Layer):
    """`z = normalise(W h) + noise`, then `h = activation(γ(z + β))`."""

    def __init__(
        self,
        steps: list,
        activation: Any,
        noise: Corruption,
        seeds: Seeds,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        changes: dict[str, Any] = {}
        self.weighted = isinstance(steps[-1], _WEIGHTED)
        if self.weighted:
            changes = {"use_bias": False, "activation": None}
            if isinstance(
                steps[-1].kernel_initializer, keras.initializers.GlorotUniform
            ):
                changes["kernel_initializer"] = fan_in_normal(next(seeds))
        self.steps = [
            copy_layer(step, seeds, dtype=self.dtype_policy) for step in steps[:-1]
        ]
        self.steps.append(
            copy_layer(steps[-1], seeds, dtype=self.dtype_policy, **changes)
        )
        self.activation = activation
        self.normalization = LadderNormalization(
            synchronized=True, dtype=self.variable_dtype
        )
        self.noise = noise

    def build(self, input_shape: tuple) -> None:
        shapes = [tuple(input_shape)]
        for step in self.steps:
            shapes.append(step(keras.KerasTensor(shapes[-1])).shape)
            if not all(size and size > 0 for size in shapes[-1][1:]):
                raise ValueError(f"{step} leaves nothing of an input of {shapes[-2]}.")
        self.shapes = tuple(shapes)
        self.normalization.build(shapes[-1])
        plain_pool = not self.weighted and self.activation is keras.activations.linear
        # A ReLU's scale would only pass on to the next level's normalisation.
        scaled = not plain_pool and self.activation is not keras.activations.relu
        self.beta = None if plain_pool else self._unit_weight("beta", "zeros")
        self.gamma = self._unit_weight("gamma", "ones") if scaled else None

    def _unit_weight(self, name: str, initializer: str) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=self.shapes[-1][-1:],
            initializer=initializer,
            autocast=False,
        )

    def call(
        self, paths: list, noisy: tuple, remember: tuple, training: bool = False
    ) -> list[State]:
        """Runs several paths through the shared weights, normalising each alone.

        For each path, `noisy` says whether to add noise, and `remember` whether
        its statistics go into the moving averages.
        """
        parts = self._linear(paths)
        states = []
        for part, corrupt, update in zip(parts, noisy, remember, strict=True):
            z, mean, deviation = self.normalization(
                part, training=training, update=update, return_statistics=True
            )
            z = self.noise(z, training=corrupt)
            states.append(State(z, self.activate(z), mean, deviation))
        return states

    def _linear(self, paths: list) -> list:
        """Applies the shared map to each path; one large product is the fastest."""
        sizes = [h.shape[0] for h in paths]
        if len(paths) > 1 and all(isinstance(size, int) for size in sizes):
            (joined,) = self._linear([ops.concatenate(paths)])
            # Unlike a split's, each slice's gradient would be padded to the whole.
            return ops.split(joined, list(itertools.accumulate(sizes[:-1])))
        for step in self.steps:
            paths = [step(h) for h in paths]
        return paths

    def activate(self, z: Any) -> Any:
        """Returns `h`."""
        # Probabilities stay in full precision; the next level rounds its input.
        z = ops.cast(z, self.variable_dtype)
        z = z if self.beta is None else z + self.beta
        return self.activation(z if self.gamma is None else z * self.gamma)

    def folded(self, inputs: Any, name: str) -> Any:
        """Applies stock layers with this level's normalisation folded into them."""
        scale = 1 / ops.convert_to_numpy(self.normalization.moving_deviation)
        offset = -self.normalization.moving_mean.numpy() * scale
        if self.beta is not None:
            offset = offset + self.beta.numpy()
        if self.gamma is not None:
            scale, offset = scale * self.gamma.numpy(), offset * self.gamma.numpy()
        dtype, seeds = self.variable_dtype, child_seeds(0)
        for step in self.steps[: -1 if self.weighted else None]:
            inputs = copy_layer(step, seeds, dtype=dtype)(inputs)
        if not self.weighted:
            inputs = layers.Rescaling(scale.tolist(), offset.tolist(), dtype=dtype)(
                inputs
            )
            return layers.Activation(self.activation, name=name, dtype=dtype)(inputs)
        linear = self.steps[-1]
        layer = copy_layer(
            linear,
            seeds,
            use_bias=True,
            activation=self.activation,
            kernel_initializer="zeros",
            kernel_constraint=None,
            kernel_regularizer=None,
            name=name,
            dtype=dtype,
        )
        outputs = layer(inputs)
        layer.set_weights([linear.get_weights()[0] * scale, offset])
        return outputs
