"""A user's pretrained network under a new head."""

import zipfile
from pathlib import Path

import keras

from dnnuo_tf.inputs import presets
from dnnuo_tf.models import graph
from dnnuo_tf.models.backbone import build_backbone, check_backbone
from dnnuo_tf.numerics.seeds import child_seeds, fill_seeds


def feature_extractor(
    backbone: keras.Model,
    row_shape: tuple[int, ...],
    seed: int | None = None,
    copy: bool = True,
) -> keras.Model:
    """Returns `backbone`, or a copy, as a model from raw rows to one vector a row."""
    backbone = _copied(check_backbone(backbone), seed) if copy else backbone
    inputs = x = keras.Input(row_shape, name="inputs")
    wanted = backbone.inputs[0].shape[1:]
    if len(wanted) == len(row_shape) == 3:
        if row_shape[2] == 1 and wanted[2] == 3:
            x = keras.layers.Concatenate()([x] * 3)
        if None not in wanted[:2] and wanted[:2] != row_shape[:2]:
            x = keras.layers.Resizing(*wanted[:2])(x)
    build_backbone(backbone, x.shape)
    # Rebuilding a frozen model would gain nothing, and a hub's may not allow it.
    x = (graph.for_inference(backbone) if backbone.trainable_weights else backbone)(x)
    if positions := tuple(range(1, len(x.shape) - 1)):
        x = keras.ops.mean(x, axis=positions)
    return keras.Model(inputs, x, name="backbone")


def _copied(backbone: keras.Model, seed: int | None) -> keras.Model:
    seeds = child_seeds(seed)
    copy = keras.models.clone_model(
        backbone,
        clone_function=lambda layer: type(layer).from_config(
            fill_seeds(layer.get_config(), seeds)
        ),
    )
    if not copy.built:
        raise ValueError("The backbone has no weights yet; give it an `Input`.")
    copy.set_weights(backbone.get_weights())
    originals = graph.walk(backbone)
    for path, layer in graph.walk(copy).items():
        # This layer computes from a cached copy of its weights.
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
        # A hub model's configuration does not say that it is frozen.
        if not (originals.get(path, layer).trainable and backbone.trainable):
            layer.trainable = False
    return _with_fixed_statistics(copy)


def _with_fixed_statistics(model: keras.Model) -> keras.Model:
    """Statistics of a few small batches would undo the pretraining."""
    for layer in graph.walk(model).values():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    return model


def trainable_preset(preset: str, row_shape: tuple[int, ...]) -> keras.Model:
    """Returns a feature extractor in which all but the normalisations can train."""
    model = _with_fixed_statistics(presets.new_image_encoder(preset, row_shape[0]))
    return feature_extractor(model, row_shape, copy=False)


def load_keras_file(path: str | Path) -> keras.Model:
    """Loads a `.keras` file in safe mode, which older formats would bypass."""
    if Path(path).suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is missing, truncated or not a .keras file.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (TypeError, KeyError, ValueError, OSError, zipfile.BadZipFile) as error:
        cause = str(error).strip().splitlines()[-1][:300]
        if "keras_hub" in str(error) and not presets.is_installed():
            cause = "it needs the `pretrained` extra of dnnuo-tf."
        raise ValueError(f"Cannot load {path}: {cause}") from error
