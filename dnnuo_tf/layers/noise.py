"""Random numbers that cost little inside a compiled step.

XLA's generator takes longer on a CPU than all the matrix products of a ladder
step. Here each value is a keyed hash of its own position, which XLA fuses into
the operation that uses it. Nothing is stored or reused: every call has a new
64-bit key.
"""

import math
from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers.replicas import replica_id

# TensorFlow keeps int32 arithmetic off a GPU, and PyTorch has no uint32 arithmetic.
_UNSIGNED = keras.config.backend() == "tensorflow"
_WORD, _POSITION = ("uint32", "int64") if _UNSIGNED else ("int32", "int32")

# A minimax fit of `normal_quantile`, as `scale * u * Π (t + zero) / (t + pole)`.
_SCALE = 0.92740
_ZEROS = 2.0328e-7, 4.2049e-6, 7.6845e-5, 1.4045e-3, 2.6799e-2, 0.84728
_POLES = 1.8126e-7, 3.7276e-6, 6.5834e-5, 1.1340e-3, 1.9030e-2, 0.35605


def _high(bits: Any, shift: int) -> Any:
    """A logical shift to the right."""
    high = ops.right_shift(bits, shift)
    return high if _UNSIGNED else ops.bitwise_and(high, (1 << (32 - shift)) - 1)


def _mix(bits: Any) -> Any:
    """A permutation of 32 bits, with the constants of Wellons's `lowbias32`."""
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):
        factor -= (factor >> 31 << 32) * (not _UNSIGNED)
        bits = ops.bitwise_xor(bits, _high(bits, shift)) * factor
    return ops.bitwise_xor(bits, _high(bits, 16))


def uniform_like(x: Any, seed: keras.random.SeedGenerator) -> Any:
    """Returns float32 values of `x`'s shape, uniform on the open interval (-1, 1)."""
    state = ops.cast(seed.next(), _WORD) + ops.cast(replica_id(), _WORD) * 0x3C6EF372
    start, count = ops.unstack(_mix(state))
    offset, key = start + count, ops.bitwise_xor(start * 0x2545F491, count)
    position = ops.cast(ops.arange(math.prod(ops.shape(x)), dtype=_POSITION), _WORD)
    bits = _mix(ops.bitwise_xor(_mix(position + offset), key))
    # Odd multiples of 2**-24 are exact in float32 and never reach ±1.
    steps = ops.cast(_high(bits, 8), "float32") - 2.0**23
    return ops.reshape((steps + 0.5) * 2.0**-23, ops.shape(x))


def normal_quantile(u: Any) -> Any:
    """Returns `√2 erfinv(u)` to within 0.005, for the values of `uniform_like`.

    On a CPU, XLA takes three passes for `erfinv` and one for this ratio.
    """
    t = (1 - u) * (1 + u)
    above, below = (math.prod(t + r for r in roots) for roots in (_ZEROS, _POLES))
    return _SCALE * u * above / below


def normal_like(x: Any, seed: keras.random.SeedGenerator) -> Any:
    """Returns standard normal float32 values of `x`'s shape."""
    return normal_quantile(uniform_like(x, seed))
