"""Raw rows of any kind, taken as far as a network's input."""

import dataclasses
import functools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.data import rows
from dnnuo_tf.data.readers.images import IMAGE_SUFFIXES, ImageFiles, image_shape
from dnnuo_tf.inputs import presets
from dnnuo_tf.inputs.array import Array
from dnnuo_tf.inputs.backbone import feature_extractor, load_keras_file
from dnnuo_tf.inputs.descriptors import Descriptor, descriptor_for
from dnnuo_tf.inputs.embedding import embed
from dnnuo_tf.inputs.encoder import Encoder, is_strings
from dnnuo_tf.inputs.scaling import Block, Features, fit_scaling
from dnnuo_tf.inputs.table import Table
from dnnuo_tf.numerics.batches import predict_rows

_MAX_HELD_VALUES = 1 << 28
# Scaling at each read costs little beside embedding, and saves a copy.
_MAX_HELD_EMBEDDED_VALUES = 1 << 23
# Smaller images, such as digits, are better learned from their pixels.
_MIN_PHOTOGRAPH_SIDE = 48


@dataclasses.dataclass
class Prepared:
    """The training rows, and the encoder and backbone that new rows go through too.

    Attributes:
        x: The raw rows.
        encoder: From those to `encoded`.
        backbone: A pretrained model from `encoded` to `features`, if there is one.
        descriptor: The one layer of `backbone`, if that is a fixed description.
        blocks: The parts of the backbone's output, if it has several.
    """

    x: Any
    encoder: Encoder
    backbone: keras.Model | None = None
    descriptor: Descriptor | None = None
    blocks: Sequence[Block] = ()

    @classmethod
    def of(
        cls,
        x: Any,
        backbone: Any = "auto",
        keep: Collection[Any] = (),
        seed: int | None = None,
    ) -> Self:
        """Fits the encoder for `x`. The arguments are `train_classifier`'s."""
        backbone = str(backbone) if isinstance(backbone, Path) else backbone
        if isinstance(backbone, str) and backbone.endswith(".keras"):
            backbone = load_keras_file(backbone)
        if is_strings(x):
            if all(Path(str(item)[-9:]).suffix.lower() in IMAGE_SUFFIXES for item in x):
                x = ImageFiles(list(x), image_shape(list(x)))
            else:
                x = pd.DataFrame({"text": list(x)})
                return cls(x, _with_text_encoder(Table.of_texts(x), backbone))
        if isinstance(x, pd.DataFrame):
            return cls(x, _with_text_encoder(Table.fit(x, keep), backbone))
        encoder = Array.fit(x, keep)
        model = _image_encoder(x, encoder, backbone)
        if model is None:
            return cls(x, encoder)
        wanted = model.inputs[0].shape[1:]
        if isinstance(x, ImageFiles) and len(wanted) == 3:
            encoder.row_shape = (wanted[0] or 224, wanted[1] or 224, wanted[2])
        is_own = model is backbone
        extractor = feature_extractor(model, encoder.row_shape, seed, copy=is_own)
        widths = [] if is_own else presets.view_widths(model)
        return cls(x, encoder, extractor, blocks=[*map(Block, widths)])

    def described(self) -> Self:
        """Returns raw images or signals with a descriptor, and all else as it is."""
        is_raw = self.backbone is None and isinstance(self.encoder, Array)
        if not is_raw or (layer := descriptor_for(self.encoded)) is None:
            return self
        inputs = keras.Input(self.encoder.row_shape, name="inputs")
        backbone = keras.Model(inputs, layer(inputs), name="backbone")
        blocks = layer.blocks(self.encoder.row_shape)
        return type(self)(self.x, self.encoder, backbone, layer, blocks)

    @property
    def has_image_encoder(self) -> bool:
        """Whether the rows are images that go through a pretrained model."""
        is_pretrained = self.backbone is not None and self.descriptor is None
        return is_pretrained and len(self.encoder.row_shape) == 3

    @property
    def is_embedded(self) -> bool:
        """Whether the rows are images or texts that go through a pretrained model."""
        texts = self.encoder.texts if isinstance(self.encoder, Table) else []
        return self.has_image_encoder or any(column.sentences for column in texts)

    @functools.cached_property
    def encoded(self) -> Any:
        """What the served Keras model takes."""
        return self.encoder.encode(self.x, new=False)

    @functools.cached_property
    def features(self) -> Any:
        """The backbone's outputs, or else `encoded`."""
        return (
            self.encoded
            if self.backbone is None
            else embed(self.backbone, self.encoded)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in which a network gets the rows, flags of missing values aside."""
        if isinstance(self.encoder, Table):
            return len(self.x), self.encoder.width
        return tuple(self.features.shape)

    @property
    def views(self) -> list[np.ndarray]:
        """The columns of `features` that hold each vector, such as an embedding."""
        blocks = self.blocks or getattr(self.encoder, "blocks", [])
        ends = np.cumsum([block.width for block in blocks])
        return [
            np.arange(end - b.width, end)
            for b, end in zip(blocks, ends, strict=True)
            if b.width > 1
        ]

    def scaling(self, kind: str) -> Features:
        if self.backbone is None:
            return self.encoder.scaling(self.features, kind)
        return fit_scaling(self.features, kind, self.blocks)

    def scaled(
        self, scaling: Features, as_images: bool = False
    ) -> tuple[keras.Model, Any]:
        """Returns the model that scales `features`, and its outputs."""
        shape = self.features.shape[1:]
        stack = [keras.Input(shape), scaling]
        if as_images and len(shape) == 2:
            stack.append(keras.layers.Reshape((*shape, 1)))
        scaler = keras.Sequential(stack, name="features")
        scale = functools.partial(predict_rows, scaler)
        room = _MAX_HELD_EMBEDDED_VALUES if self.is_embedded else _MAX_HELD_VALUES
        if len(self.features) * np.prod(scaler.outputs[0].shape[1:]) > room:
            return scaler, rows.LazyRows(self.features, transform=scale)
        return scaler, scale(self.features)

    def under(self, *heads: Any, name: str = "classifier") -> keras.Model:
        """Returns the model from encoded rows, through any backbone, to `heads`."""
        inputs = x = keras.Input(self.encoder.row_shape, name="inputs")
        for layer in (self.backbone, *heads) if self.backbone else heads:
            x = layer(x)
        return keras.Model(inputs, x, name=name)


def _with_text_encoder(table: Table, backbone: Any) -> Table:
    if backbone in ("auto", None):
        backbone = table.texts and presets.default_for(
            "free text", presets.TEXT_DEFAULT
        )
    if not backbone or backbone == "none":
        return table
    if not isinstance(backbone, str) or not table.texts:
        raise ValueError(
            "For a table, `backbone=` names the encoder of its free text, and needs a "
            "column of that. A Keras model takes images or arrays."
        )
    table.use(backbone)
    return table


def _image_encoder(x: Any, encoder: Array, backbone: Any) -> keras.Model | None:
    """Returns the user's own model, the one that they name, or the default."""
    if isinstance(backbone, keras.Model):
        return backbone
    if not isinstance(backbone, str | None):
        raise TypeError(
            f"`backbone` must be a Keras model or a name. Received: {backbone!r}"
        )
    is_files = isinstance(x, ImageFiles)
    is_images = is_files or (
        len(encoder.row_shape) == 3 and encoder.image_shape is not None
    )
    side = min(image_shape(x.paths, 1 << 16)[:2] if is_files else encoder.row_shape[:2])
    if backbone in ("auto", None):
        is_photographs = (
            is_images and side >= _MIN_PHOTOGRAPH_SIDE and x.dtype == "uint8"
        )
        backbone = is_photographs and presets.default_for(
            "photographs", presets.IMAGE_DEFAULT
        )
    if not backbone or backbone == "none":
        return None
    if not is_images:
        raise ValueError(
            f"The backbone {backbone!r} needs images with channels, or free text."
        )
    encoder.preset = backbone
    return presets.load_image_encoder(backbone, side)
