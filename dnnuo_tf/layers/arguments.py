"""Argument checks that layers and models share."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import keras


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Returns `value` if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"`{name}` must be one of {tuple(choices)}. Received: {name}={value!r}"
        )
    return value


def non_negative(name: str, value: Any) -> float:
    """Returns `value` as a float if it is finite and at least 0."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ValueError(
            f"`{name}` must be a finite number, 0 or more. Received: {name}={value!r}"
        )
    return float(value)


def positive_integer(name: str, value: Any) -> int:
    """Returns `value` as an int if it is an integer above 0."""
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ValueError(
            f"`{name}` must be a positive integer. Received: {name}={value!r}"
        )
    return int(value)


def one_each(name: str, value: Any, count: int, what: str) -> list[float]:
    """Returns `count` numbers, 0 or more, from that many or from a single one."""
    values = [value] * count if isinstance(value, numbers.Real) else list(value)
    if len(values) != count:
        raise ValueError(
            f"`{name}` must be one number, or one for each {what}: {count} in all. "
            f"Received: {name}={value!r}"
        )
    return [non_negative(name, item) for item in values]


def row_shapes(shapes: Any) -> list[tuple]:
    """Returns one shape, or each of a list or dict of them, without the batch axis."""
    found: list[tuple] = []
    keras.tree.map_shape_structure(lambda s: found.append(tuple(s[1:])), shapes)
    return found


def pair_shapes(layer: str, names: str, input_shape: Any) -> list[tuple]:
    """Returns the shapes of a layer's two inputs, without the batch axis."""
    if len(input_shape) != 2 or not isinstance(input_shape[0], tuple | list):
        raise ValueError(
            f"`{layer}` is called on a list `[{names}]`. "
            f"Received: input_shape={input_shape}"
        )
    return [tuple(shape[1:]) for shape in input_shape]


def momentum(value: float) -> float:
    if non_negative("momentum", value) >= 1:
        raise ValueError(f"`momentum` must be below 1. Received: momentum={value}")
    return float(value)
