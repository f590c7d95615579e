"""What tells one training run from another."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import keras

from dnnuo_tf.data import rows
from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.numerics.batches import pieces


def run_digests(
    model: keras.Model, data: FitData, epochs: int, settings: Any
) -> Iterator[str]:
    """Yields a run's digest, and then those that older releases gave it."""
    sampler = data.sampler
    order = sampler and (
        sampler.batch_size,
        sampler.seed,
        sampler.shuffle,
        len(sampler),
    )
    config = keras.saving.serialize_keras_object(model)
    rest = [order, data.shapes, epochs, settings]
    texts = []
    for form in config, _with_input_shapes(config):
        texts.append(json.dumps([_renumbered(form, {}), *rest], default=str))
        texts += _format_1_texts(json.dumps([form, *rest], default=str))
    current, *older = dict.fromkeys(texts)
    yield from _hashed([current], data)
    yield from _hashed(older, data)


def _hashed(texts: list[str], data: FitData) -> list[str]:
    """Returns a digest of each text followed by the data, which is read once."""
    digests = [hashlib.sha256(text.encode()) for text in texts]
    if (sampler := data.sampler) is not None:
        # Computed targets follow from the rest, but for their last digits.
        own_targets = None if data.computed_targets else sampler.targets
        arrays = (
            sampler.x_labeled,
            sampler.y,
            sampler.x_unlabeled,
            sampler.sample_weight,
        )
        for array in keras.tree.flatten([arrays, own_targets]):
            for piece in () if array is None else pieces(array):
                content = rows.to_numpy(piece).tobytes()
                for digest in digests:
                    digest.update(content)
    return [digest.hexdigest()[:16] for digest in digests]


def _renumbered(config: Any, names: dict[str, int]) -> Any:
    """Numbers each name by its first use, since Keras's own numbers vary by process."""
    if isinstance(config, dict):
        kept = (
            item
            for item in config.items()
            if item[0] not in ("shared_object_id", "module")
        )
        return {key: _renumbered(value, names) for key, value in kept}
    if isinstance(config, list | tuple):
        return [_renumbered(value, names) for value in config]
    if isinstance(config, str):
        return [
            (re.sub(r"_\d+$", "", part), names.setdefault(part, len(names)))
            for part in config.split("/")
        ]
    return config


def _with_input_shapes(config: Any) -> Any:
    """Before Keras 3.16, a built `Sequential` repeated its input's shape at the end."""
    if isinstance(config, list | tuple):
        return [_with_input_shapes(value) for value in config]
    if not isinstance(config, dict):
        return config
    config = {key: _with_input_shapes(value) for key, value in config.items()}
    match config:
        case {"layers": [{"config": {"batch_shape": shape}}, _, *_]}:
            if "input_layers" not in config:
                config["build_input_shape"] = shape
    return config


def _format_1_texts(text: str) -> Iterator[str]:
    """Format 1 dropped every name's number, and its recipes seeded only the model."""
    text = re.sub(
        r'_\d+(?=")|,? "shared_object_id": \d+|, "not_decayed": \[.*?\]', "", text
    )
    text = text.replace("dnnuo_tf.models.ladder.network", "dnnuo_tf.models.ladder")
    yield text
    own, inner = re.split(r'(?<="seed": )', text, maxsplit=1)
    yield own + re.sub(r'(?<="seed": )\d+', "null", inner)
