"""One level of the ladder's decoder."""

import math
from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import LadderCombinator, LadderNormalization, Mirror
from dnnuo_tf.models.ladder.encoder import EncoderLevel
from dnnuo_tf.numerics.seeds import Seeds


class DecoderLevel(keras.Layer):
    """`u = normalise(V ẑ_above)`, then `ẑ = g(z̃, u)`.

    Args:
        shape: That of the lateral signal `z̃`.
        above: The encoder level to mirror, or `None` at the top, which has no `V`.
        combinator: The kind of `g`.
        seeds: For the initial weights.
    """

    def __init__(
        self,
        shape: tuple,
        above: EncoderLevel | None,
        combinator: str,
        seeds: Seeds,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.mirrors = []
        steps = list(enumerate(above.steps)) if above else []
        for i, step in reversed(steps):
            assert above is not None
            mirror = Mirror(
                step, above.shapes[i][1:], seed=next(seeds), dtype=self.dtype_policy
            )
            mirror.build(above.shapes[i + 1])
            self.mirrors.append(mirror)
        # Under a Flatten, each unit has its own parameters, not each channel.
        per_unit = any(isinstance(step, keras.layers.Flatten) for _, step in steps)
        self._outer = (-1, *shape[1:])
        self._inner = (-1, math.prod(shape[1:])) if per_unit else self._outer
        inner = (None, *self._inner[1:])
        self.normalization = LadderNormalization(
            synchronized=True, dtype=self.variable_dtype
        )
        self.normalization.build(inner)
        self.combinator = LadderCombinator(
            combinator, next(seeds), dtype=self.variable_dtype
        )
        self.combinator.build([inner, inner])
        self.built = True

    def call(self, lateral: Any, top_down: Any, training: bool = False) -> Any:
        for mirror in self.mirrors:
            top_down = mirror(top_down)
        top_down = self.normalization(
            ops.reshape(top_down, self._inner), training=training
        )
        estimate = self.combinator([ops.reshape(lateral, self._inner), top_down])
        return ops.reshape(estimate, self._outer)
