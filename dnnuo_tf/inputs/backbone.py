"""A user's pretrained network under a new head."""

import keras

from dnnuo_tf.models import graph
from dnnuo_tf.models.backbone import build_backbone, check_backbone
from dnnuo_tf.numerics.seeds import child_seeds, fill_seeds


def feature_extractor(
    backbone: keras.Model, row_shape: tuple[int, ...], seed: int | None = None
) -> keras.Model:
    """Returns a copy of `backbone` from raw rows to one vector a row."""
    seeds = child_seeds(seed)
    copy = keras.models.clone_model(
        check_backbone(backbone),
        clone_function=lambda layer: type(layer).from_config(
            fill_seeds(layer.get_config(), seeds)
        ),
    )
    if not copy.built:
        raise ValueError("The backbone has no weights yet; give it an `Input`.")
    copy.set_weights(backbone.get_weights())
    inputs = x = keras.Input(row_shape, name="inputs")
    wanted = copy.inputs[0].shape[1:]
    if len(wanted) == len(row_shape) == 3:
        if row_shape[2] == 1 and wanted[2] == 3:
            x = keras.layers.Concatenate()([x] * 3)
        if None not in wanted[:2] and wanted[:2] != row_shape[:2]:
            x = keras.layers.Resizing(*wanted[:2])(x)
    build_backbone(copy, x.shape)
    for layer in graph.walk(copy).values():
        # This layer computes from a cached copy of its weights.
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
        # Statistics of a few small batches would undo the pretraining.
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    x = graph.for_inference(copy)(x)
    if positions := tuple(range(1, len(x.shape) - 1)):
        x = keras.ops.mean(x, axis=positions)
    return keras.Model(inputs, x, name="backbone")
