"""The changes to a row that a recipe takes to leave its class alone."""

import keras
from keras import layers

from dnnuo_tf.inputs.descriptors import is_image
from dnnuo_tf.layers import Corruption
from dnnuo_tf.numerics.seeds import Seeds


def for_rows(row_shape: tuple[int, ...], seeds: Seeds) -> dict[str, keras.Layer]:
    """Returns `weak` and `strong`. Nothing is mirrored, since that changes writing."""
    if len(row_shape) != 3 or not is_image(row_shape):
        return {
            "weak": Corruption("gaussian", 0.1, next(seeds)),
            "strong": layers.Dropout(0.3, seed=next(seeds)),
        }
    moves = {"fill_mode": "nearest", "interpolation": "nearest"}
    return {
        "weak": layers.RandomTranslation(0.04, 0.04, **moves, seed=next(seeds)),
        "strong": keras.Sequential(
            [
                layers.RandomTranslation(0.1, 0.1, **moves, seed=next(seeds)),
                layers.RandomErasing(1, (0.05, 0.2), 0.5, (0, 1), next(seeds)),
            ]
        ),
    }


def for_photographs(seeds: Seeds) -> dict[str, keras.Layer]:
    """Returns `weak` and `strong` for pixel values from 0 to 255."""
    strong = [
        layers.RandomFlip("horizontal", next(seeds)),
        layers.RandomRotation(0.08, seed=next(seeds)),
        layers.RandomTranslation(0.15, 0.15, seed=next(seeds)),
        layers.RandomBrightness(0.15, seed=next(seeds)),
        layers.RandomErasing(1, (0.05, 0.2), 128, seed=next(seeds)),
    ]
    weak = layers.RandomFlip("horizontal", next(seeds))
    return {"weak": weak, "strong": keras.Sequential(strong)}
