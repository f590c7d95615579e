"""The papers' networks, as lists of layers that end in a softmax."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from dnnuo_tf.layers import Corruption
from dnnuo_tf.numerics.seeds import Seeds, child_seeds


def _kernel(seeds: Seeds, he: bool = False) -> dict[str, keras.Initializer]:
    kind = keras.initializers.HeNormal if he else keras.initializers.GlorotUniform
    return {"kernel_initializer": kind(seed=next(seeds))}


def mlp(
    n_classes: int,
    widths: Sequence[int] = (1000, 500, 250, 250, 250),
    activation: str = "relu",
    batch_norm: bool = False,
    noise_std: float = 0.0,
    input_noise_std: float = 0.0,
    dropout: float = 0.0,
    seed: int | None = None,
) -> list[keras.Layer]:
    """A multilayer perceptron; by default the Ladder paper's six layers.

    A ladder brings its own normalisation and noise. For any other model,
    `batch_norm` and `noise_std` add them at the same places, and
    `input_noise_std` sets the input's noise apart. `dropout` is the input's.
    """
    seeds = child_seeds(seed)

    def noise(std: float = noise_std) -> list[keras.Layer]:
        return [Corruption("gaussian", std, next(seeds))] if std else []

    stack = [layers.Flatten(), *noise(input_noise_std or noise_std)]
    stack += [layers.Dropout(dropout, seed=next(seeds))] if dropout else []
    for number, width in enumerate(widths, 1):
        name = f"hidden_{number}"
        if batch_norm:
            linear = layers.Dense(width, use_bias=False, **_kernel(seeds))
            stack += [
                linear,
                layers.BatchNormalization(momentum=0.9, scale=False),
                *noise(),
            ]
            stack.append(layers.Activation(activation, name=name))
        else:
            stack += [
                layers.Dense(width, activation, name=name, **_kernel(seeds)),
                *noise(),
            ]
    return [*stack, layers.Dense(n_classes, "softmax", **_kernel(seeds))]


def _conv(seeds: Seeds, filters: int, size: int) -> keras.Layer:
    return layers.Conv2D(filters, size, activation="relu", **_kernel(seeds))


def conv_fc(n_classes: int, seed: int | None = None) -> list[keras.Layer]:
    """The Ladder paper's Conv-FC: its MLP, slid over a 28×28 image."""
    seeds = child_seeds(seed)
    return [
        _conv(seeds, 1000, 26),
        *(_conv(seeds, width, 1) for width in (500, 250, 250, 250, n_classes)),
        layers.GlobalAveragePooling2D(),
        layers.Activation("softmax"),
    ]


def conv_small(n_classes: int, seed: int | None = None) -> list[keras.Layer]:
    """The Ladder paper's Conv-Small."""
    seeds = child_seeds(seed)
    return [
        layers.ZeroPadding2D(4),
        _conv(seeds, 32, 5),
        layers.MaxPooling2D(2),
        _conv(seeds, 64, 3),
        layers.ZeroPadding2D(2),
        _conv(seeds, 64, 3),
        layers.MaxPooling2D(2),
        _conv(seeds, 128, 3),
        _conv(seeds, n_classes, 1),
        layers.GlobalAveragePooling2D(),
        layers.Dense(n_classes, "softmax", **_kernel(seeds)),
    ]


def alexnet(
    n_classes: int,
    width: float = 1.0,
    activation: str = "relu",
    stride: int = 4,
    seed: int | None = None,
) -> list[keras.Layer]:
    """The DNNUO paper's CNN: six convolutions and three dense layers, with dropout.

    The paper gives no sizes, so these are AlexNet's, with one more convolution.

    Args:
        n_classes: The size of the output.
        width: Multiplies the number of filters and of hidden units.
        activation: The paper's equations use `"sigmoid"`.
        stride: Of the first convolution: 4 suits 224×224 images, and 1 or 2
            small ones. Any image size is accepted.
        seed: Integer that makes the initial weights and the dropout repeatable.
    """
    seeds = child_seeds(seed)

    def hidden() -> dict:
        return {"activation": activation, **_kernel(seeds, he=activation == "relu")}

    def dense(name: str) -> tuple[keras.Layer, ...]:
        layer = layers.Dense(max(round(4096 * width), 1), name=name, **hidden())
        return layer, layers.Dropout(0.5, seed=next(seeds))

    def conv(filters: int, size: int, step: int = 1) -> keras.Layer:
        filters = max(round(filters * width), 1)
        return layers.Conv2D(filters, size, step, "same", **hidden())

    def pool(number: int) -> keras.Layer:
        return layers.MaxPooling2D(3, 2, "same", name=f"pool_{number}")

    return [
        *(conv(96, 3 * stride - 1, stride), pool(1), conv(256, 5), pool(2)),
        *(conv(384, 3), conv(384, 3), conv(384, 3), conv(256, 3), pool(3)),
        layers.Flatten(),
        *dense("hidden_1"),
        *dense("hidden_2"),
        layers.Dense(n_classes, "softmax", **_kernel(seeds)),
    ]


def small_cnn(n_classes: int, seed: int | None = None) -> list[keras.Layer]:
    """Five normalised convolutions, for images of any size, which it sees at 32×32."""
    seeds = child_seeds(seed)
    stack = [layers.Resizing(32, 32), layers.RandomFlip("horizontal", next(seeds))]
    for filters, pooled in (
        (24, True),
        (48, True),
        (96, False),
        (96, True),
        (192, False),
    ):
        stack += [
            layers.Conv2D(filters, 3, padding="same", use_bias=False, **_kernel(seeds)),
            *[layers.MaxPooling2D(2)] * pooled,
            layers.BatchNormalization(momentum=0.9, scale=False),
            layers.ReLU(),
        ]
    top = layers.Dense(n_classes, "softmax", **_kernel(seeds))
    return [*stack, layers.GlobalAveragePooling2D(name="pooled"), top]


def quick_cnn(
    n_classes: int, width: int = 16, seed: int | None = None
) -> list[keras.Layer]:
    """Normalised convolutions and a dense layer, for small images on a CPU.

    Args:
        n_classes: The size of the output.
        width: The first convolution's filters; the later ones have twice as many.
        seed: Integer that makes the initial weights repeatable.
    """
    seeds = child_seeds(seed)

    def block(layer: type[keras.Layer], *args: Any) -> list[keras.Layer]:
        return [
            layer(*args, use_bias=False, **_kernel(seeds)),
            layers.BatchNormalization(momentum=0.9, scale=False),
            layers.ReLU(),
        ]

    stack = block(layers.Conv2D, width, 5, 2, "same")
    stack += block(layers.Conv2D, 2 * width, 3, 2, "same")
    stack += [*block(layers.Conv2D, 2 * width, 3), layers.Flatten()]
    stack += block(layers.Dense, 128)
    return [*stack, layers.Dense(n_classes, "softmax", **_kernel(seeds))]


NETWORKS = {
    f.__name__: f for f in (mlp, conv_fc, conv_small, alexnet, small_cnn, quick_cnn)
}
