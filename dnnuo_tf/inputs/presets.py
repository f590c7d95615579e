"""Pretrained encoders by name, through KerasHub."""

import contextlib
import functools
import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from dnnuo_tf.numerics.progress import listener

TEXT_DEFAULT = "hf://sentence-transformers/all-MiniLM-L6-v2"
IMAGE_DEFAULT = "hf://facebook/dinov2-small"
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])
_SIDES = 112, 224


def is_installed() -> bool:
    return importlib.util.find_spec("keras_hub") is not None


@functools.cache
def default_for(what: str, preset: str) -> str | None:
    """Returns `preset` if the extra is installed, and says once which way it goes."""
    if not is_installed():
        listener.get().say(
            f"The `pretrained` extra of dnnuo-tf would add a pretrained encoder "
            f"for {what}, which makes far fewer errors with few labels."
        )
        return None
    listener.get().say(
        f"Using {preset} for {what}; it is downloaded once (90 MB). "
        '`backbone=` takes another, or "none".'
    )
    return preset


@contextlib.contextmanager
def _hub(preset: str, what: str) -> Iterator[Any]:
    if not is_installed():
        raise ImportError(
            f"The backbone {preset!r} needs the `pretrained` extra of dnnuo-tf."
        )
    import keras_hub

    try:
        yield keras_hub
    except Exception as error:
        # The hubs, the network and the converters have no common error type.
        cause = " ".join(str(error).split())[:300]
        raise OSError(
            f"Cannot load {preset!r} as an encoder of {what} ({cause}). Check "
            f"the name and "
            'the network, or give `backbone=` a local folder or "none".'
        ) from error


@functools.lru_cache(maxsize=1)
def load_text_encoder(preset: str) -> keras.Model:
    """Returns a frozen `TextEmbedder`, with its preprocessor."""
    with _hub(preset, "texts") as hub:
        model = hub.models.TextEmbedder.from_preset(preset)
    tokenizer = model.preprocessor.tokenizer
    # BERT's own tokeniser strips accents whenever it lowers case; KerasHub's must be
    # told.
    if getattr(tokenizer, "lowercase", False):
        tokenizer.strip_accents = True
    model.trainable = False
    return model


@functools.lru_cache(maxsize=1)
def load_image_encoder(preset: str, side: int) -> keras.Model:
    """Returns a `new_image_encoder`, frozen so that runs can share it."""
    model = new_image_encoder(preset, side)
    model.trainable = False
    return model


def new_image_encoder(preset: str, side: int) -> keras.Model:
    """Returns a model from pixel values, 0 to 255, to one vector an image.

    The vector holds two views where the preset shows its stages: the last one's output
    tells what is in an image, and a middle one's mean tells its textures and strokes.
    DINOv2 takes any size, and gets about `side`, since scaling up adds only time.
    """
    side = int(np.clip(round(side / 28) * 28, *_SIDES))
    with _hub(preset, "images") as hub:
        if _model_type(preset).startswith("dinov2"):
            backbone = hub.models.Backbone.from_preset(
                preset, image_shape=(side, side, 3)
            )
            size, scale = (side, side), 1 / 255 / _IMAGENET_DEVIATION
            offset = -_IMAGENET_MEAN / _IMAGENET_DEVIATION
        else:
            converter = hub.layers.ImageConverter.from_preset(preset)
            size, scale, offset = (
                converter.image_size,
                converter.scale,
                converter.offset,
            )
            backbone = hub.models.Backbone.from_preset(preset)
        inputs = keras.Input((*size, 3), name="inputs")
        scale, offset = (
            np.ravel(a).tolist() for a in (scale, 0.0 if offset is None else offset)
        )
        x = keras.layers.Rescaling(scale, offset)(inputs)
        stages = [*getattr(backbone, "pyramid_outputs", {}).values()]
        middle = stages[(len(stages) + 1) // 2 :][:1]
        tapped = keras.Model(backbone.input, [backbone.output, *middle])
        x = {"images": x} if isinstance(backbone.input, dict) else x
        last, *middle = keras.tree.flatten(tapped(x))
    if len(last.shape) == 3:
        # A transformer's first token stands for the image, and the others for patches.
        views = [last[:, 0], *(keras.ops.mean(h[:, 1:], axis=1) for h in middle)]
    else:
        views = [keras.ops.mean(h, axis=(1, 2)) for h in (last, *middle)]
    joined = keras.layers.Concatenate(name="views")(views)
    return keras.Model(inputs, joined, name="backbone")


def view_widths(encoder: keras.Model) -> list[int]:
    """Returns the width of each view in an image encoder's vector."""
    return [v.shape[-1] for v in keras.tree.flatten(encoder.get_layer("views").input)]


def _model_type(preset: str) -> str:
    """Returns the kind of model in a preset's `config.json`, or else its name."""
    if preset.startswith("hf://"):
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(preset.removeprefix("hf://"), "config.json"))
    elif not (path := Path(preset, "config.json")).is_file():
        return preset
    config = json.loads(path.read_text("utf-8"))
    return config.get("model_type", config.get("class_name", "")).lower()
