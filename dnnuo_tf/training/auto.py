"""Finds a recipe by name, or chooses one from the data."""

import math

import numpy as np

from dnnuo_tf.guessing.graph import with_sample
from dnnuo_tf.guessing.views import MAX_LABELS, first_view_suffices
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.inputs.descriptors import EdgeHistograms
from dnnuo_tf.training.methods import UNSUPERVISED
from dnnuo_tf.training.recipes import RECIPES, Recipe

AUTOMATIC = {
    "auto": "Chooses from the data: DNNUO, or a ladder for thousands of aligned images",
    "ladder-auto": "The same, but always a ladder",
    "fine-tune": "`auto`, and then its image encoder is trained too, by consistency",
}

_EPOCH_STEPS = 50
_MIN_IMAGES_FOR_LADDER = 5000


def list_recipes() -> dict[str, str]:
    """Returns the description of each recipe that gives a classifier, by name."""
    named = (item for item in RECIPES.items() if item[1].method not in UNSUPERVISED)
    return AUTOMATIC | {name: recipe.description for name, recipe in named}


def resolve_recipe(
    recipe: str | Recipe,
    shape: tuple[int, ...],
    y: np.ndarray,
    inputs: Prepared | None = None,
) -> Recipe:
    """Returns the named recipe, for data of the given shape and class numbers.

    Given the `inputs` themselves, an automatic recipe can see that they are images.
    """
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in AUTOMATIC:
        if inputs and recipe != "fine-tune" and _are_many_shapes(inputs, y):
            return _image_ladder(shape[0])
        return _auto_recipe(recipe, shape, y)
    if recipe not in RECIPES:
        raise ValueError(
            f"There is no recipe {recipe!r}; choose from {', '.join(list_recipes())}."
        )
    return RECIPES[recipe]


def _are_many_shapes(inputs: Prepared, y: np.ndarray) -> bool:
    """Whether there are many raw images, whose class is in where their edges lie.

    A ladder learns what best explains its input, and follows that over the labels.
    """
    if (
        not isinstance(inputs.descriptor, EdgeHistograms)
        or np.sum(y < 0) < _MIN_IMAGES_FOR_LADDER
    ):
        return False
    index = with_sample(y, 0, MAX_LABELS)
    return first_view_suffices(inputs.features[index], y[index], inputs.views)


def _image_ladder(n_rows: int) -> Recipe:
    """`ladder-best`, narrower and shorter; in longer runs it can merge two classes."""
    best = RECIPES["ladder-best"]
    passes = math.ceil(n_rows / best.batch_size)
    return best.replace(
        description="A ladder on the edge histograms of many images",
        options={"denoising_weights": [2000, 0, 0, 0]},
        network_options={"widths": (400, 200)},
        guess="committee",
        scaling="standard",
        spread=0.33,
        weight_decay=0.15,
        relabel=1 / 6,
        epochs=int(np.clip(3600 // passes, 3, 48)),
    )


def _auto_recipe(name: str, shape: tuple[int, ...], y: np.ndarray) -> Recipe:
    n_rows, n_values = shape[0], math.prod(shape[1:])
    n_classes = int(y.max()) + 1
    width = int(np.clip(8 * max(math.isqrt(n_values), n_classes), 128, 256))
    batch_size = min(256, max(n_rows, 16))
    passes = math.ceil(n_rows / batch_size)
    # Guesses are learned sooner than many real labels are exhausted.
    most = 2500 if np.sum(y >= 0) > 3000 else 600
    steps = int(np.clip(40 * passes, 200, max(most, 2 * passes)))
    recipe = Recipe(
        AUTOMATIC[name],
        network_options={"widths": (width, width)},
        guess="committee",
        scaling="standard",
        learning_rate=0.006,
        decay=0.7,
        epochs=math.ceil(steps / max(passes, _EPOCH_STEPS)),
        batch_size=batch_size,
        min_epoch_steps=_EPOCH_STEPS,
        # Noise averages out over many values, but blurs a boundary in one column.
        relative_noise=0.06 if n_values > 100 else 0.025,
    )
    if name == "ladder-auto":
        return recipe.replace(
            options={
                "noise_std": [0, 0.2, 0.2, 0.2],
                "denoising_weights": [3, 0.3, 0.1, 0.1],
            }
        )
    return recipe.replace(
        method="dnnuo",
        options={"taps": "hidden_1", "weight": 0.3},
        network_options={"widths": (width, width), "batch_norm": True},
        target="pca",
        tuning_rows=2000 if name == "fine-tune" else 0,
    )
