"""Virtual adversarial training (Miyato et al., 2018) on the ladder's clean pass."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from dnnuo_tf.layers import Mirror
from dnnuo_tf.layers.confidence_cost import likeliest
from dnnuo_tf.models.ladder.encoder import EncoderLevel, State

_NUDGE = 1e-2


class Adversary:
    """Moves each row the way that most quickly changes its predicted class.

    The lead of the likeliest class over the runner-up is traced back through the
    clean pass, by each layer's transpose. Max pooling passes it to a whole block.
    """

    def __init__(self, encoder: Sequence[EncoderLevel], radius: float) -> None:
        self.radius = radius
        self.levels = [(level, _transposes(level)) for level in encoder]

    def __call__(self, clean: list[State]) -> Any:
        scores = ops.cast(clean[-1].h, "float32")
        best = likeliest(scores)
        second = likeliest(scores - 2 * best)
        slope = None
        for (level, steps), state in zip(self.levels[::-1], clean[::-1], strict=False):
            if slope is None:
                slope = (best - second) * level.gamma
            else:
                slope = slope * (level.activate(state.z + _NUDGE) - state.h) / _NUDGE
            slope = slope / state.deviation
            for mirror, step in steps:
                slope = (
                    mirror(slope, kernel=step.kernel) if mirror.tied else mirror(slope)
                )
            slope = ops.cast(slope, "float32")
        axes = tuple(range(1, len(clean[0].h.shape)))
        length = ops.sqrt(ops.sum(ops.square(slope), axes, keepdims=True) + 1e-20)
        x = ops.cast(clean[0].h, "float32")
        return x - self.radius * ops.stop_gradient(slope / length)


def _transposes(level: EncoderLevel) -> list[tuple[Mirror, Any]]:
    pairs = []
    for i, step in enumerate(level.steps):
        tied = hasattr(step, "kernel")
        mirror = Mirror(step, level.shapes[i][1:], tied, dtype=level.dtype_policy)
        mirror.build(level.shapes[i + 1])
        pairs.append((mirror, step))
    return pairs[::-1]
