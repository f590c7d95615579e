"""From a recipe to its untrained model."""

import math
from collections.abc import Callable
from typing import Any

import keras

from dnnuo_tf import layers, models
from dnnuo_tf.numerics.seeds import child_seed, child_seeds
from dnnuo_tf.training import augmentations
from dnnuo_tf.training.networks import NETWORKS
from dnnuo_tf.training.recipes import Recipe

_TARGETS = {"pca": layers.PCATarget, "spectral": layers.SpectralTarget}
UNSUPERVISED = {
    "autoencoder": models.Autoencoder,
    "gsn": models.GenerativeStochasticNetwork,
}
_WITH_BACKBONE = {
    "consistency": models.Consistency,
    "dnnuo": models.DNNUO,
    "pseudo-labeling": models.PseudoLabeling,
    "stacked-denoising": models.StackedDenoising,
    "supervised": models.Supervised,
}
METHODS = ("ladder", "co-training", *_WITH_BACKBONE, *UNSUPERVISED)


def build_model(
    recipe: Recipe, row_shape: tuple[int, ...], n_classes: int, seed: int | None = None
) -> Any:
    """Returns a recipe's model for rows of the given shape."""
    method = layers.arguments.one_of("method", recipe.method, METHODS)
    if recipe.network != "mlp" and len(row_shape) != 3:
        raise ValueError(
            f"The network {recipe.network!r} takes images of shape (height, width, "
            f"channels). Received: rows of shape {row_shape}"
        )

    seeds = child_seeds(child_seed(seed, 1000))

    def network() -> list[keras.Layer]:
        return NETWORKS[recipe.network](
            n_classes, **recipe.network_options, seed=next(seeds)
        )

    options = {**recipe.options, "seed": seed}
    if recipe.target:
        options["target"] = _TARGETS[recipe.target](**recipe.target_options)
    if method == "ladder":
        return models.LadderNetwork(network(), **options)
    if method == "co-training":
        return models.CoTraining(_on_halves(network, row_shape), **options)
    if method in UNSUPERVISED:
        corruption = layers.Corruption(
            options.pop("noise"), options.pop("level"), next(seeds)
        )
        return UNSUPERVISED[method](network()[:-1], corruption=corruption, **options)
    backbone = keras.Sequential([keras.Input(row_shape), *network()])
    if method == "consistency":
        options = augmentations.for_rows(row_shape, seeds) | options
    return _WITH_BACKBONE[method](backbone, **options)


def _on_halves(network: Callable[[], list], row_shape: tuple) -> list[keras.Model]:
    """Returns a network for the first half of a row's values, and one for the rest."""
    size = math.prod(row_shape)
    if size < 2:
        raise ValueError("Co-training needs rows of two values or more.")
    return [
        keras.Sequential(
            [
                keras.Input(row_shape),
                keras.layers.Reshape((size, 1)),
                keras.layers.Cropping1D(cut),
                *network(),
            ]
        )
        for cut in ((0, size - size // 2), (size // 2, 0))
    ]
