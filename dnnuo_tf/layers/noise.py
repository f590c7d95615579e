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


def _fold(bits: Any, shift: int) -> Any:
    # The mask makes the shift logical; not every backend has unsigned integers.
    high = ops.bitwise_and(ops.right_shift(bits, shift), (1 << (32 - shift)) - 1)
    return ops.bitwise_xor(bits, high)


def _mix(bits: Any) -> Any:
    """A permutation of int32, with the constants of Wellons's `lowbias32`."""
    bits = _fold(bits, 16) * 0x7FEB352D
    bits = _fold(bits, 15) * (0x846CA68B - (1 << 32))
    return _fold(bits, 16)


def uniform_like(x: Any, seed: keras.random.SeedGenerator) -> Any:
    """Returns float32 values of `x`'s shape, uniform on the open interval (-1, 1)."""
    start, count = ops.unstack(ops.cast(seed.next(), "int32"))
    offset = _mix(count + _mix(start))
    key = _mix(start + _mix(offset + replica_id()))
    position = ops.arange(math.prod(ops.shape(x)), dtype="int32")
    bits = _mix(ops.bitwise_xor(_mix(position + offset), key))
    # Odd multiples of 2**-24 are exact in float32 and never reach ±1.
    odd = ops.bitwise_or(ops.right_shift(bits, 7), 1)
    return ops.reshape(ops.cast(odd, "float32") * 2.0**-24, ops.shape(x))


def normal_like(x: Any, seed: keras.random.SeedGenerator) -> Any:
    """Returns standard normal float32 values of `x`'s shape."""
    return math.sqrt(2) * ops.erfinv(uniform_like(x, seed))
