from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments, noise


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Corruption(keras.layers.Layer):
    """Corrupts its input in training, and leaves it clean at inference.

    - `"gaussian"`: `x + N(0, level²)`.
    - `"salt"`: `m * x`, where each `m` is 0 with probability `level`, else 1.
      Unlike dropout, the values that remain are not scaled up.
    - `"masking"`: `[m * x, m]`, which doubles the last axis. At inference `m`
      is all ones.

    Each call draws new noise, and so does each replica of a strategy.

    Args:
        kind: `"gaussian"`, `"salt"` or `"masking"`.
        level: The standard deviation, or the probability of a zero.
        seed: Integer that makes the sequence of draws repeatable.

    Example:

    >>> Corruption("masking", 0.5)(np.ones((8, 3)), training=True).shape[-1]
    6
    """

    def __init__(
        self,
        kind: str = "gaussian",
        level: float = 0.3,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kind = arguments.one_of("kind", kind, ("gaussian", "salt", "masking"))
        self.level = arguments.non_negative("level", level)
        if kind != "gaussian" and level > 1:
            raise ValueError(
                f"For {kind} noise `level` is a probability, at most 1. "
                f"Received: level={level}"
            )
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.supports_masking = True

    def call(self, inputs: Any, training: bool = False) -> Any:
        x = ops.cast(inputs, self.compute_dtype)
        active = training and self.level > 0
        if self.kind == "gaussian":
            if not active:
                return x
            draw = self.level * noise.normal_like(x, self.seed_generator)
            return x + ops.cast(draw, self.compute_dtype)
        if active:
            keep = noise.uniform_like(x, self.seed_generator) > 2 * self.level - 1
            keep = ops.cast(keep, self.compute_dtype)
        else:
            keep = ops.ones_like(x)
        return x * keep if self.kind == "salt" else ops.append(x * keep, keep, -1)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        if self.kind == "masking" and input_shape[-1] is not None:
            return (*input_shape[:-1], 2 * input_shape[-1])
        return input_shape

    def get_config(self) -> dict[str, Any]:
        config = {"kind": self.kind, "level": self.level, "seed": self.seed}
        return {**super().get_config(), **config}
