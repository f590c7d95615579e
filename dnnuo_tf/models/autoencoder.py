import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.data import rows
from dnnuo_tf.layers import Corruption, Mirror, arguments, noise
from dnnuo_tf.layers.mirror import check_mirrorable
from dnnuo_tf.layers.penalty import Penalty
from dnnuo_tf.models import graph
from dnnuo_tf.models.backbone import check_input_shape
from dnnuo_tf.models.base import Batch, SemiSupervisedModel
from dnnuo_tf.numerics.batches import predict_rows


def _as_model(layers: Any) -> keras.Model:
    return layers if graph.is_graph(layers) else keras.Sequential(list(layers))


def _pooling_in_float32(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
    """XLA has the second derivative of max pooling in no other precision."""
    if graph.is_graph(layer):
        layer = keras.Model(*graph.replay(layer, _pooling_in_float32))
    elif hasattr(layer, "pool_size"):
        layer = type(layer).from_config({**layer.get_config(), "dtype": "float32"})
    return layer(*args, **kwargs)


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Autoencoder(SemiSupervisedModel):
    """Learns to reconstruct its input: `x̂ = g(f(x̃))`.

    `fit(x)` needs no labels, and `predict` reconstructs. The loss is the mean
    squared error unless `compile` names another. A narrow encoder gives the
    bottleneck form; the arguments give the others, and they combine.

    Args:
        encoder: `f`, a list of layers or a model, trained in place.
        decoder: `g`, likewise. By default the encoder is mirrored, with its
            activations in reverse order and a linear output.
        corruption: A `Corruption` layer, for the denoising form.
        sparsity: The weight of the code's L1 norm.
        contraction: The weight of the squared norm of `f`'s Jacobian, which is
            estimated without bias from one random direction a row.
        tied: Whether the mirrored decoder uses the encoder's kernels, transposed.

    Example:

    >>> model = Autoencoder([Dense(2)], corruption=Corruption("salt", 0.2))
    >>> model.compile("adam")
    >>> _ = model.fit(np.random.rand(64, 8), verbose=0)
    >>> model.encode(np.ones((5, 8))).shape
    (5, 2)
    """

    _needs_labels = False

    def __init__(
        self,
        encoder: Sequence[keras.Layer] | keras.Model,
        decoder: Sequence[keras.Layer] | keras.Model | None = None,
        corruption: Corruption | None = None,
        sparsity: float = 0.0,
        contraction: float = 0.0,
        tied: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if tied and decoder is not None:
            raise ValueError("`tied=True` needs the mirrored decoder: `decoder=None`.")
        if not isinstance(corruption, Corruption | None):
            raise TypeError(
                f"`corruption` must be a `Corruption`. Received: {corruption!r}"
            )
        self.encoder = _as_model(encoder)
        self.decoder = None if decoder is None else _as_model(decoder)
        if decoder is None:
            for layer in self._mirrored_layers():
                check_mirrorable(layer)
        self.corruption, self.tied = corruption, tied
        self.mirrors: list[Mirror] = []
        weights = {"sparsity": sparsity, "contraction": contraction}
        self._weights = tuple(
            (k, arguments.non_negative(k, w)) for k, w in weights.items()
        )
        self.penalties = {k: Penalty(w, name=k) for k, w in self._weights if w}
        self._directions = keras.random.SeedGenerator(self._child_seed(0))

    def _mirrored_layers(self) -> list[keras.Layer]:
        skipped = keras.layers.InputLayer | keras.layers.Activation
        return [
            layer for layer in self.encoder.layers if not isinstance(layer, skipped)
        ]

    def _build_network(self, input_shape: Any) -> tuple:
        x = self._corrupt(keras.KerasTensor(input_shape), training=False)
        code = self.encoder(x)
        if "contraction" in self.penalties:
            twin = keras.Model(*graph.replay(self.encoder, _pooling_in_float32))
            self._differentiable = lambda: functools.partial(twin, training=False)
        if self.decoder is not None:
            check_input_shape(tuple(input_shape), self.decoder(code).shape)
            return input_shape
        activation = None
        for layer in graph.walk(self.encoder).values():
            shape, x = x.shape, layer(x)
            weighted = hasattr(layer, "kernel")
            if not isinstance(layer, keras.layers.Activation):
                mirror = Mirror(
                    layer,
                    shape[1:],
                    self.tied and weighted,
                    use_bias=weighted,
                    activation=activation if weighted else None,
                    seed=self._child_seed(1 + len(self.mirrors)),
                    dtype=self.dtype_policy,
                )
                mirror.build(x.shape)
                self.mirrors.append(mirror)
            activation = getattr(layer, "activation", activation)
        return input_shape

    def _check_shape(self, shape: Any) -> None:
        check_input_shape(self._built_shapes.input, shape)

    def _corrupt(self, x: Any, training: bool) -> Any:
        return x if self.corruption is None else self.corruption(x, training=training)

    def _decode(self, code: Any, training: bool = False, snapshot: bool = False) -> Any:
        if self.decoder is not None:
            return self.decoder(code, training=training)
        for mirror, layer in zip(
            self.mirrors[::-1], self._mirrored_layers()[::-1], strict=True
        ):
            if not mirror.tied:
                code = mirror(code)
            elif snapshot:
                code = mirror.untied(layer.kernel, code.shape)(code)
            else:
                code = mirror(code, kernel=layer.kernel)
        # Masking noise appends a mask, which is no part of the reconstruction.
        width = self._built_shapes.input[-1]
        return code if code.shape[-1] == width else code[..., :width]

    def call(self, inputs: Any, training: bool = False) -> Any:
        x = self._corrupt(ops.cast(Batch.of(inputs).pool, self.compute_dtype), training)
        code = self.encoder(x, training=training)
        if training and "sparsity" in self.penalties:
            self.penalties["sparsity"]([code, ops.abs(code)])
        if training and "contraction" in self.penalties:
            direction = ops.cast(noise.normal_like(x, self._directions), x.dtype)
            _, change = ops.jvp(self._differentiable(), (x,), (direction,))
            self.penalties["contraction"]([code, ops.square(change)])
        return self._decode(code, training)

    def compile(
        self, optimizer: Any = "adam", loss: Any = "mse", *args: Any, **kwargs: Any
    ) -> None:
        super().compile(optimizer, loss, *args, **kwargs)

    def _wanted(self, x: Any, y: Any) -> Any:
        """The input itself, unless the data brings clean rows to reconstruct."""
        batch = Batch.of(x)
        given = y is not None and batch.unlabeled is None
        return y if given and y.shape[1:] == batch.pool.shape[1:] else batch.pool

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        return super().compute_loss(
            x, self._wanted(x, y), y_pred, sample_weight, training
        )

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> Any:
        return super().compute_metrics(x, self._wanted(x, y), y_pred, sample_weight)

    def encode(self, x: Any) -> np.ndarray:
        """Returns the code `f(x)` of each row."""
        inputs = keras.Input(self._built_shapes.input[1:])
        code = self.encoder(self._corrupt(inputs, training=False))
        return predict_rows(keras.Model(inputs, code), rows.as_rows(x, "x"))

    def inference_model(self) -> keras.Model:
        """Returns the reconstruction as a plain model; tied kernels are copied."""
        inputs = keras.Input(self._built_shapes.input[1:], name="inputs")
        code = self.encoder(self._corrupt(inputs, training=False))
        return graph.for_inference(
            keras.Model(inputs, self._decode(code, snapshot=True))
        )

    def get_config(self) -> dict[str, Any]:
        parts = {
            "encoder": self.encoder,
            "decoder": self.decoder,
            "corruption": self.corruption,
        }
        config = keras.saving.serialize_keras_object(parts)
        return {
            **super().get_config(),
            **config,
            **dict(self._weights),
            "tied": self.tied,
        }
