"""The linear map that leads back from an encoder layer's output to its input."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dnnuo_tf.numerics.seeds import child_seeds, fill_seeds

CONVOLUTIONS = (layers.Conv1D, layers.Conv2D)
POOLS = (
    layers.MaxPooling1D,
    layers.MaxPooling2D,
    layers.AveragePooling1D,
    layers.AveragePooling2D,
)
GLOBAL_POOLS = (
    layers.GlobalAveragePooling1D,
    layers.GlobalAveragePooling2D,
    layers.GlobalMaxPooling1D,
    layers.GlobalMaxPooling2D,
)
RESHAPES = (layers.Flatten, layers.Reshape)
PADS = (layers.ZeroPadding1D, layers.ZeroPadding2D)


def check_mirrorable(layer: Any) -> None:
    """Raises unless `Mirror` can undo `layer`."""
    kinds = (layers.Dense, *CONVOLUTIONS, *POOLS, *GLOBAL_POOLS, *RESHAPES, *PADS)
    if not isinstance(layer, kinds):
        raise TypeError(
            "An encoder can hold Dense, Conv1D, Conv2D, pooling, ZeroPadding, Flatten "
            f"and Reshape layers, and an Activation after them. Received: {layer!r}"
        )
    channels_first = getattr(layer, "data_format", None) == "channels_first"
    if channels_first or getattr(layer, "groups", 1) != 1:
        raise ValueError(
            "Encoder layers must have channels last and a single group. "
            f"Received: {layer!r}"
        )


def fan_in_normal(seed: int | None = None) -> keras.Initializer:
    """The ladder's initial weights, N(0, 1 / fan_in)."""
    return keras.initializers.VarianceScaling(
        distribution="untruncated_normal", seed=seed
    )


def _dilated(kernel: Any, rates: tuple) -> Any:
    """Puts zeros between a kernel's taps; not every CPU can transpose a dilation."""
    for axis, rate in enumerate(rates):
        if rate > 1:
            places = np.arange((kernel.shape[axis] - 1) * rate + 1)
            taps = (places % rate == 0).reshape(
                -1, *[1] * (len(kernel.shape) - axis - 1)
            )
            kernel = ops.take(kernel, places // rate, axis) * ops.cast(
                taps, kernel.dtype
            )
    return kernel


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Mirror(layers.Layer):
    """Maps the output of an encoder layer back to the shape of its input.

    A dense layer or a convolution is undone by a transposed one, pooling by
    copying each value over its block, and padding by cropping. Positions stay
    aligned for any size, stride and padding.

    Args:
        layer: The encoder layer, or its serialised form. Only its
            configuration is used.
        target_shape: That layer's input shape, without the batch axis.
        tied: If true the mirror has no kernel, and is called with the
            encoder layer's `kernel`.
        use_bias: Whether to add a bias.
        activation: Applied to the result.
        seed: Integer that makes the initial kernel repeatable.
    """

    def __init__(
        self,
        layer: Any,
        target_shape: tuple,
        tied: bool = False,
        use_bias: bool = False,
        activation: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(layer, dict):
            layer = layers.deserialize(fill_seeds(layer, child_seeds(seed)))
        check_mirrorable(layer)
        self._class, self._settings = type(layer), layer.get_config()
        self.target_shape = tuple(target_shape)
        self.tied, self.use_bias, self.seed = tied, use_bias, seed
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: tuple) -> None:
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias", shape=self.target_shape[-1:], initializer="zeros"
            )
        if self.tied or not issubclass(self._class, (layers.Dense, *CONVOLUTIONS)):
            return
        window = self._settings.get("kernel_size", ())
        self.kernel = self.add_weight(
            name="kernel",
            shape=(*window, input_shape[-1], self.target_shape[-1]),
            initializer=fan_in_normal(self.seed),
        )

    def call(self, inputs: Any, kernel: Any = None) -> Any:
        if self.tied:
            kernel = ops.swapaxes(kernel, -1, -2)
        outputs = self._undo(inputs, getattr(self, "kernel", kernel))
        return self.activation(outputs + self.bias if self.use_bias else outputs)

    def untied(self, kernel: Any, input_shape: tuple) -> Mirror:
        """Returns a copy that holds the present value of the encoder's `kernel`."""
        copy = Mirror.from_config({**self.get_config(), "tied": False})
        copy.build(input_shape)
        copy.set_weights([*self.get_weights(), kernel.numpy().swapaxes(-1, -2)])
        return copy

    def _undo(self, inputs: Any, kernel: Any) -> Any:
        settings, shape = self._settings, self.target_shape
        if issubclass(self._class, layers.Dense):
            return ops.matmul(inputs, kernel)
        if issubclass(self._class, CONVOLUTIONS):
            kernel = _dilated(ops.swapaxes(kernel, -1, -2), settings["dilation_rate"])
            spread = ops.conv_transpose(
                inputs, kernel, settings["strides"], data_format="channels_last"
            )
            return self._crop(spread, self._padding(kernel.shape[:-2]))
        if issubclass(self._class, POOLS):
            for axis, stride in enumerate(settings["strides"], 1):
                inputs = ops.repeat(inputs, stride, axis)
            return self._crop(inputs, self._padding(settings["pool_size"]))
        if issubclass(self._class, GLOBAL_POOLS):
            channels = ops.reshape(inputs, (-1, *[1] * len(shape[:-1]), shape[-1]))
            return ops.tile(channels, (1, *shape[:-1], 1))
        if issubclass(self._class, PADS):
            pads = settings["padding"] if len(shape) > 2 else [settings["padding"]]
            return self._crop(inputs, [before for before, _ in pads])
        return ops.reshape(inputs, (-1, *shape))

    def _padding(self, windows: Any) -> list[int]:
        """Returns how many zeros the encoder layer put before each axis."""
        padding, strides = self._settings["padding"], self._settings["strides"]
        if padding == "same":
            axes = zip(self.target_shape, windows, strides, strict=False)
            return [max(k - (n - 1) % s - 1, 0) // 2 for n, k, s in axes]
        return [k - 1 if padding == "causal" else 0 for k in windows]

    def _crop(self, x: Any, starts: list[int]) -> Any:
        """Cuts out the input's positions; any that no window reached are zero."""
        spans = [
            slice(a, a + n) for a, n in zip(starts, self.target_shape, strict=False)
        ]
        x = x[(slice(None), *spans)]
        gaps = [(0, n - m) for n, m in zip(self.target_shape, x.shape[1:], strict=True)]
        return ops.pad(x, [(0, 0), *gaps]) if any(gap for _, gap in gaps) else x

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], *self.target_shape)

    def get_config(self) -> dict[str, Any]:
        config = {
            "layer": layers.serialize(self._class.from_config(self._settings)),
            "target_shape": self.target_shape,
            "tied": self.tied,
            "use_bias": self.use_bias,
            "seed": self.seed,
            "activation": keras.activations.serialize(self.activation),
        }
        return {**super().get_config(), **config}
