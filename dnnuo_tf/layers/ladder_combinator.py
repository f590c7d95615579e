from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments

_INITIAL_VALUES = {
    "gaussian": (0, 1, 0, 0, 0, 0, 1, 0, 0, 0),
    "sigmoid": (0, 1, 0, 0, 1, 0, 1, 0, 0),
    "additive": (0, 1, 0, 1, 0, 1, 0),
}
KINDS = (*_INITIAL_VALUES, "mlp")
_MLP_UNITS = 4


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class LadderCombinator(keras.layers.Layer):
    """The ladder's denoising function `ẑ = g(z̃, u)`, applied element by element.

    It is called on `[lateral, top_down]`: the corrupted encoder's `z̃` and the
    decoder's `u`, of one shape. Each position of the last axis has its own
    parameters. With `S` the sigmoid:

    - `"gaussian"` (Rasmus et al., 2015): `(z̃ - μ)v + μ`, where
      `μ = a₁S(a₂u + a₃) + a₄u + a₅` and `v = a₆S(a₇u + a₈) + a₉u + a₁₀`.
    - `"sigmoid"` (Raiko's talk):
      `a₁ + a₂z̃ + a₃u + a₄z̃u + b·S(c₁ + c₂z̃ + c₃u + c₄z̃u)`.
    - `"additive"`: the same without the `z̃u` terms.
    - `"mlp"` (Pezeshki et al., 2016): four leaky-ReLU units of `(z̃, u, z̃u)`,
      then a linear output.

    The weight `coefficients` has one row a parameter, in the order written.

    Args:
        kind: `"gaussian"`, `"sigmoid"`, `"additive"` or `"mlp"`.
        seed: Integer that makes the `"mlp"`'s initial weights repeatable.

    Example:

    >>> z_hat = LadderCombinator("sigmoid")([np.zeros((1, 2)), np.ones((1, 2))])
    >>> float(z_hat[0, 0])
    0.5
    """

    def __init__(
        self, kind: str = "gaussian", seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kind = arguments.one_of("kind", kind, KINDS)
        self.seed = seed

    def build(self, input_shape: Any) -> None:
        lateral, top_down = arguments.pair_shapes(
            "LadderCombinator", "lateral, top_down", input_shape
        )
        if lateral != top_down or not lateral or lateral[-1] is None:
            raise ValueError(
                "`lateral` and `top_down` must have the same shape, of rank 2 or "
                f"more, with a known last axis. Received: input_shape={input_shape}"
            )
        if self.kind == "mlp":
            rows = 5 * _MLP_UNITS + 1
            initializer = keras.initializers.RandomNormal(stddev=0.025, seed=self.seed)
        else:
            values = _INITIAL_VALUES[self.kind]
            rows = len(values)
            initializer = keras.initializers.Constant([[float(v)] for v in values])
        self.coefficients = self.add_weight(
            name="coefficients", shape=(rows, lateral[-1]), initializer=initializer
        )

    def call(self, inputs: Any) -> Any:
        z, u = inputs
        a = ops.unstack(self.coefficients.value)
        if self.kind == "gaussian":
            mean = a[0] * ops.sigmoid(a[1] * u + a[2]) + a[3] * u + a[4]
            trust = a[5] * ops.sigmoid(a[6] * u + a[7]) + a[8] * u + a[9]
            return (z - mean) * trust + mean

        terms = [z, u] if self.kind == "additive" else [z, u, z * u]

        def affine(start: int) -> Any:
            return sum((a[start + i] * t for i, t in enumerate(terms, 1)), a[start])

        if self.kind == "mlp":
            units = range(0, 5 * _MLP_UNITS, 5)
            return sum(
                (a[i + 4] * ops.leaky_relu(affine(i), 0.1) for i in units), a[-1]
            )
        gain = len(terms) + 1
        return affine(0) + a[gain] * ops.sigmoid(affine(gain + 1))

    def compute_output_shape(self, input_shape: Any) -> tuple:
        return tuple(input_shape[0])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kind": self.kind, "seed": self.seed}
