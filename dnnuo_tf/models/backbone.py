"""Checks on a user's own network, for the models that wrap one."""

from typing import Any

import keras

from dnnuo_tf.layers.arguments import row_shapes
from dnnuo_tf.models import graph


def check_backbone(backbone: Any, name: str = "backbone") -> keras.Model:
    """Returns `backbone` if it is a Functional or Sequential model."""
    if not graph.is_graph(backbone):
        raise TypeError(
            f"`{name}` must be a Functional or Sequential Keras model. "
            f"Received: {backbone!r}"
        )
    return backbone


def build_backbone(backbone: keras.Model, input_shape: Any) -> tuple:
    """Builds a Sequential model if needed, and returns the output's shape."""
    if not backbone.built:
        backbone.build(input_shape)
    check_input_shape([x.shape for x in backbone.inputs], input_shape)
    if len(backbone.outputs) != 1:
        raise ValueError(
            f"The backbone must have one output. Received: {len(backbone.outputs)}"
        )
    return backbone.outputs[0].shape


def check_input_shape(expected: Any, received: Any) -> None:
    """Raises unless the rows are of the expected shapes, where those are known."""
    wanted, given = row_shapes(expected), row_shapes(received)
    if len(wanted) != len(given) or not all(map(_fits, wanted, given, strict=True)):
        raise ValueError(
            f"The model takes rows of shape {', '.join(map(str, wanted))}. "
            f"Received: rows of shape {', '.join(map(str, given))}"
        )


def _fits(wanted: tuple, given: tuple) -> bool:
    return len(wanted) == len(given) and all(
        None in (a, b) or a == b for a, b in zip(wanted, given, strict=True)
    )


def mixed_policy(backbone: keras.Model) -> Any:
    """Returns the backbone's mixed-precision policy, which loss scaling must know."""
    policies = (layer.dtype_policy for layer in graph.walk(backbone).values())
    return next((p for p in policies if p.compute_dtype != p.variable_dtype), None)
