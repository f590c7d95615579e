"""New models made from the very layers of a Functional or Sequential model."""

import contextlib
import inspect
import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from dnnuo_tf.layers import ColumnWarp, Corruption
from dnnuo_tf.layers.objective import Objective
from dnnuo_tf.numerics.batches import predict_rows

# Identities at inference, whose seed state would otherwise be exported.
_TRAINING_ONLY = (
    ColumnWarp,
    Corruption,
    keras.layers.Dropout,
    keras.layers.GaussianNoise,
    keras.layers.RandomFlip,
)
_step = threading.local()


def is_graph(layer: keras.Layer) -> bool:
    """Whether `layer` is a model whose inner layers can be reached."""
    return isinstance(layer, keras.Sequential | keras.Function)


def inputs_like(tensors: Any) -> Any:
    """Returns new inputs like the given ones, for any batch size."""
    return keras.tree.map_structure(
        lambda x: keras.Input(x.shape[1:], dtype=x.dtype, name=x.name), tensors
    )


def replay(model: keras.Model, call: Callable[..., Any]) -> tuple[Any, Any]:
    """Runs a model on new inputs, each layer through `call(layer, *args, **kwargs)`.

    Returns the symbolic inputs and outputs. No layer is copied.
    """
    if isinstance(model, keras.Sequential):
        inputs = outputs = inputs_like(model.inputs[0])
        for layer in model.layers:
            outputs = call(layer, outputs)
        return inputs, outputs
    inputs = inputs_like(model.input)
    clone = keras.models.clone_model(
        keras.Model(model.input, model.output),
        input_tensors=inputs,
        clone_function=lambda layer: layer,
        call_function=call,
    )
    return inputs, clone.output


def walk(model: keras.Model, prefix: str = "") -> dict[str, keras.Layer]:
    """Returns the layers by path, `"outer/inner"` inside a nested model, in order."""
    found = {}
    for layer in model.layers:
        if is_graph(layer):
            found.update(walk(layer, f"{prefix}{layer.name}/"))
        if not isinstance(layer, keras.layers.InputLayer):
            found[prefix + layer.name] = layer
    return found


def find(model: keras.Model, name: str) -> str:
    """Returns the path of the one layer that has this name or path."""
    paths = list(walk(model))
    found = [name] if name in paths else [p for p in paths if p.endswith(f"/{name}")]
    if len(found) != 1:
        raise ValueError(
            f"A name must be that of one layer, among {found or paths}. "
            f"Received: {name!r}"
        )
    return found[0]


def last_hidden(model: keras.Model) -> str:
    """Returns the path of the layer before the last one that has a kernel."""
    layers = {path: layer for path, layer in walk(model).items() if not is_graph(layer)}
    weighted = [
        i for i, layer in enumerate(layers.values()) if hasattr(layer, "kernel")
    ]
    output = weighted[-1] if weighted else len(layers) - 1
    if output == 0:
        raise ValueError("The model has no hidden layer.")
    return list(layers)[output - 1]


def tap(model: keras.Model, paths: list[str]) -> tuple[Any, Any, list[Any]]:
    """Returns a model's inputs, its outputs, and those of the layers at `paths`."""
    tapped: dict[str, Any] = {}

    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        prefix = f"{layer.name}/"
        if inner := [path for path in paths if path.startswith(prefix)]:
            inputs, outputs, hidden = tap(
                layer, [p.removeprefix(prefix) for p in inner]
            )
            opened = keras.Model(inputs, [outputs, hidden], name=layer.name)
            outputs, hidden = opened(*args, **kwargs)
            tapped.update(zip(inner, hidden, strict=True))
        else:
            outputs = layer(*args, **kwargs)
        tapped[layer.name] = outputs
        return outputs

    inputs, outputs = replay(model, call)
    return inputs, outputs, [tapped[path] for path in paths]


def outputs_and_features(
    model: keras.Model, x: Any, path: str | None = None
) -> list[np.ndarray]:
    """Returns each row's output, and that of a layer: by default the last hidden."""
    inputs, outputs, (hidden,) = tap(model, [path or last_hidden(model)])
    parts = [
        keras.layers.Flatten()(t) for t in (keras.tree.flatten(outputs)[0], hidden)
    ]
    both = keras.Model(inputs, keras.ops.concatenate(parts, axis=1))
    return np.split(predict_rows(both, x), [parts[0].shape[1]], axis=1)


def begin_step() -> None:
    """Numbers the next passes aside from 1, so that a retraced step repeats."""
    _step.passes = 0


def call_aside(model: keras.Model, inputs: Any) -> Any:
    """A training pass that leaves no trace: no moving statistics, no added losses.

    Its noise differs from that of the step's own pass, and of any other aside.
    """
    _step.passes = number = getattr(_step, "passes", 0) + 1

    def value(variable: keras.Variable) -> Any:
        if variable.name != "seed_generator_state":
            return variable.value
        return variable.value + keras.ops.cast([7919 * number, 0], variable.dtype)

    groups = model.trainable_variables, model.non_trainable_variables
    values = ([*map(value, variables)] for variables in groups)
    return model.stateless_call(*values, inputs, training=True)[0]


def for_inference(model: keras.Model, prune_inputs: bool = False) -> keras.Model:
    """Returns the model without its objectives and whatever only they use."""

    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        if isinstance(layer, Objective):
            return args[0][0]
        always_on = kwargs.get("training") or getattr(layer, "kind", "") == "masking"
        if type(layer) in _TRAINING_ONLY and not always_on:
            return args[0]
        # Such a layer's default would otherwise put all later layers in training.
        training = inspect.signature(layer.call).parameters.get("training")
        if training and training.default is True and kwargs.get("training") is None:
            kwargs["training"] = False
        return (for_inference(layer) if is_graph(layer) else layer)(*args, **kwargs)

    inputs, outputs = replay(model, call)
    if prune_inputs:
        inputs = _needed(inputs, outputs)
    return keras.Model(inputs, outputs, name=model.name)


def in_inference(*stages: keras.Model) -> keras.Model:
    """Chains models, so that they run as at inference however they are called."""
    inputs = x = keras.Input(stages[0].inputs[0].shape[1:], name="inputs")
    for stage in stages:
        x = stage(x, training=False)
    return keras.Model(inputs, x)


def _needed(inputs: Any, outputs: Any) -> Any:
    """Drops the inputs, such as a user's own targets, that no output depends on."""
    if not isinstance(inputs, dict | list | tuple):
        return inputs
    kept = dict(inputs) if isinstance(inputs, dict) else dict(enumerate(inputs))
    for key in list(kept):
        others = {k: x for k, x in kept.items() if k != key}
        # Keras cannot run a graph whose outputs need an input that it was not given.
        with contextlib.suppress(ValueError, KeyError):
            keras.Function(others, outputs).call(others)
            kept = others
    if isinstance(inputs, dict):
        return kept
    return list(kept.values()) if len(kept) > 1 else next(iter(kept.values()))
