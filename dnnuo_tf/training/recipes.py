"""Named training recipes, as data."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from dnnuo_tf.layers import arguments
from dnnuo_tf.training.networks import NETWORKS


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A network, its unsupervised terms, and how to train it.

    The input's shape and the number of classes come from the data.

    Attributes:
        description: One line for the list of recipes.
        method: A key of `dnnuo_tf.training.methods.METHODS`.
        options: Arguments of the method's model.
        network: The name of a function in `dnnuo_tf.training.networks`.
        network_options: Its arguments.
        target: `"pca"`, `"spectral"` or `None`.
        target_options: The target layer's arguments.
        guess: `"graph"` or `"committee"` to begin by guessing labels.
        guess_share: The share of each class's guesses to use, the surest first.
        guess_epochs: For how many epochs they count as labels; `None` for all.
        relabel: The last share of training in which the model learns from its own
            predictions, corrected before each epoch by those of similar rows.
        warp: If above 0, a second stage follows, this many times as long, in which the
            network must keep its confident answers under a `ColumnWarp`. An uneven pool
            gets none, since there the guesses hold to the end.
        scaling: How inputs are scaled: `"range"` to [0, 1], or `"standard"`.
        image_size: `(height, width)` at which to read image files, if fixed.
        learning_rate: Adam's.
        weight_decay: As in AdamW, on kernels only.
        decay: The last share of training, over which the rate falls linearly to 0.
        epochs: Passes over all rows.
        batch_size: Labelled rows a step, and unlabelled ones too.
        min_epoch_steps: On small data, an epoch repeats passes up to this length.
        tuning_rows: On how many unlabelled rows a pretrained image encoder is then
            trained too, for one pass, by `Consistency` from the surest guesses.
        spread: A factor on all scaled values. Without one, held-out labels give each
            view of a row its own.
        relative_noise: If above 0, the deviation of the noise on each input value is
            this share of a row's usual distance from the mean row, and at most 1. A
            ladder then needs one `noise_std` a level, of which it replaces the first.
    """

    description: str = ""
    method: str = "ladder"
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    network: str = "mlp"
    network_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    target: str | None = None
    target_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    guess: str | None = None
    guess_share: float = 1.0
    guess_epochs: int | None = None
    relabel: float = 0.0
    scaling: str = "range"
    image_size: tuple[int, int] | None = None
    learning_rate: float = 0.002
    weight_decay: float = 0.0
    decay: float = 1 / 3
    epochs: int = 150
    batch_size: int = 100
    min_epoch_steps: int = 1
    tuning_rows: int = 0
    spread: float | None = None
    relative_noise: float = 0.0
    warp: float = 0.0

    def __post_init__(self) -> None:
        arguments.one_of("scaling", self.scaling, ("range", "standard"))
        arguments.one_of("network", self.network, NETWORKS)
        for name, kinds in (
            ("target", ("pca", "spectral")),
            ("guess", ("graph", "committee")),
        ):
            if getattr(self, name) is not None:
                arguments.one_of(name, getattr(self, name), kinds)
        for name in "epochs", "batch_size", "min_epoch_steps":
            arguments.positive_integer(name, getattr(self, name))
        arguments.non_negative("warp", self.warp)
        if not 0 <= self.relabel <= 1:
            raise ValueError(
                f"`relabel` is a share, from 0 to 1. Received: relabel={self.relabel}"
            )

    @property
    def guesses(self) -> bool:
        """Whether the network learns from guessed labels at any time."""
        return bool(self.guess or self.relabel or self.warp)

    @property
    def uses_unlabeled(self) -> bool:
        if self.method == "ladder":
            terms = [
                self.options.get("denoising_weights", 1),
                self.options.get("adversarial_weight", 0),
            ]
            return self.guesses or bool(self.target) or any(map(np.any, terms))
        return self.guesses or self.method != "supervised"

    def replace(self, **changes: Any) -> Recipe:
        """Returns a copy with some attributes changed."""
        return dataclasses.replace(self, **changes)

    def labels_only(self) -> Recipe:
        """Returns the same network and schedule without any unsupervised term."""
        plain = self.replace(
            target=None, guess=None, relabel=0.0, tuning_rows=0, warp=0.0
        )
        if self.method != "ladder":
            return plain.replace(method="supervised", options={})
        noise = {k: v for k, v in self.options.items() if k == "noise_std"}
        return plain.replace(options={**noise, "denoising_weights": 0})

    def with_noise_for(self, x: Any) -> Recipe:
        """Returns a copy whose `relative_noise` is set in the units of the rows `x`."""
        if not self.relative_noise:
            return self
        sample = np.asarray(x[:: 1 + len(x) // 1000], float)
        std = min(self.relative_noise * float(sample.var(axis=0).sum()) ** 0.5, 1)
        if self.method == "ladder":
            stds = [std, *self.options["noise_std"][1:]]
            return self.replace(options={**self.options, "noise_std": stds})
        options = {"input_noise_std": std, **self.network_options}
        return self.replace(network_options=options)

    def with_weight(self, weight: float) -> Recipe:
        """Returns a copy with another λ; for a ladder, a multiple of its own."""
        weight = arguments.non_negative("weight", weight)
        if self.method in ("dnnuo", "pseudo-labeling", "co-training", "consistency"):
            return self.replace(options={**self.options, "weight": weight})
        if self.method != "ladder" or not np.any(self.options.get("denoising_weights")):
            raise ValueError(
                f"This recipe, of the method {self.method!r}, has no λ of its own for "
                "`weight` to set; leave `weight` out."
            )
        weights = np.multiply(weight, self.options["denoising_weights"]).tolist()
        return self.replace(options={**self.options, "denoising_weights": weights})


def _ladder(
    description: str, weights: Any, network: str = "mlp", **options: Any
) -> Recipe:
    options = {"denoising_weights": weights, **options}
    return Recipe(description, options=options, network=network)


def _paper_table() -> dict[str, Recipe]:
    """The Ladder paper's MNIST recipes, by form and number of labels."""
    full = {"50": (2000, 20, 0.1), "": (1000, 10, 0.1)}
    full |= {"1000": (2000, 20, 0.1), "all": (1000, 1, 0.01)}
    partial = {"": (5000, 0.5), "1000": (2000, 10), "all": (2000, 2)}
    recipes = {}
    for labels, (first, second, rest) in full.items():
        suffix, count = f"-{labels}".rstrip("-"), f"{labels or 100} labels"
        recipes[f"ladder-paper{suffix}"] = _ladder(
            f"The Ladder paper's full model, {count}",
            [first, second, *[rest] * 5],
            noise_std=[0.3, *[0.2] * 6] if labels == "1000" else 0.3,
        )
        if labels in partial:
            bottom, top = partial[labels]
            recipes[f"ladder-bottom{suffix}"] = _ladder(
                f"Denoising cost on the input only, {count}", [bottom, *[0] * 6]
            )
            recipes[f"ladder-gamma{suffix}"] = _ladder(
                f"The Γ form: denoising cost on the output only, {count}",
                [*[0] * 6, top],
            )
    return recipes


_FULL = [1000, 10, *[0.1] * 5]
_WARM_START = Recipe(
    guess="graph", guess_share=0.8, guess_epochs=1, learning_rate=0.008
)
_BEST = _WARM_START.replace(
    description="An accurate ladder for MNIST, in a fifth of the paper's steps",
    options={"denoising_weights": [4000, 0, 0, 0, 0]},
    network_options={"widths": (1000, 500, 250)},
    relabel=0.1,
    weight_decay=0.05,
    decay=1.0,
    epochs=60,
    batch_size=200,
)

# The ladder's MLP, noise and normalisation, for the methods that take a backbone.
_FEW_LABELS = Recipe(network_options={"batch_norm": True, "noise_std": 0.3}, epochs=3)
_LAST_HIDDEN = {"taps": "hidden_5", "weight": 20.0}
_DNNUO_PAPER = Recipe(
    method="dnnuo",
    target="pca",
    learning_rate=0.001,
    epochs=10,
    batch_size=32,
    min_epoch_steps=40,
    decay=0.5,
)
_DENOISER = Recipe(
    options={"noise": "gaussian", "level": 0.3},
    network_options={"widths": (500, 250)},
    epochs=10,
)

RECIPES: dict[str, Recipe] = {
    "ladder-best": _BEST,
    "ladder-warp": _BEST.replace(
        description="`ladder-best`, then consistency under warps of correlated columns",
        warp=2 / 3,
    ),
    "ladder-quick": _WARM_START.replace(
        description=(
            "A narrow encoder with adversarial noise and no decoder, for a first result"
        ),
        options={
            "denoising_weights": 0,
            "adversarial_weight": 2.0,
            "adversarial_radius": 1.4,
        },
        network_options={"widths": (500, 250)},
        guess="committee",
        guess_share=1.0,
        guess_epochs=4,
        decay=0.7,
        epochs=4,
    ),
    **_paper_table(),
    "ladder-supervised": _ladder(
        "The Ladder paper's labels-only baseline", 0, noise_std=[0.3, *[0.5] * 6]
    ),
    "ladder-talk": _ladder(
        "The earlier form of Raiko's talk, 100 labels",
        _FULL,
        combinator="sigmoid",
        normalization="corrupted",
    ),
    "ladder-additive": _ladder(
        "The talk's form without modulated lateral connections",
        _FULL,
        combinator="additive",
        normalization="corrupted",
    ),
    "ladder-conv-fc": _ladder(
        "The Ladder paper's Conv-FC, for 28×28 images", [*_FULL, 0.1], "conv_fc"
    ),
    "ladder-conv-small": _ladder(
        "The Ladder paper's Conv-Small, in the Γ form", [*[0] * 9, 1], "conv_small"
    ),
    "dnnuo-cnn": _DNNUO_PAPER.replace(
        description="The DNNUO paper's AlexNet-style CNN, for 224×224 images",
        network="alexnet",
        image_size=(224, 224),
        learning_rate=0.0001,
    ),
    "dnnuo-mlp": _DNNUO_PAPER.replace(
        description="The DNNUO paper's six-layer MLP",
        network_options={"widths": (256,) * 5},
        scaling="standard",
    ),
    "dnnuo-pca": _FEW_LABELS.replace(
        description="DNNUO for few labels, with principal components as targets",
        method="dnnuo",
        options=_LAST_HIDDEN,
        target="pca",
        target_options={"n_components": 20},
    ),
    "dnnuo-spectral": _FEW_LABELS.replace(
        description="DNNUO for few labels, with Laplacian eigenmaps as targets",
        method="dnnuo",
        options=_LAST_HIDDEN,
        target="spectral",
    ),
    "supervised": _FEW_LABELS.replace(
        description="The labels alone", method="supervised"
    ),
    "pseudo-labeling": _FEW_LABELS.replace(
        description="Self-training on gradually rounded predictions",
        method="pseudo-labeling",
    ),
    "consistency": _FEW_LABELS.replace(
        description="Confident answers must survive strong augmentation (FreeMatch)",
        method="consistency",
    ),
    "consistency-cnn": Recipe(
        "The same from guessed labels, with a small CNN, for small images",
        method="consistency",
        network="quick_cnn",
        guess="committee",
        learning_rate=0.006,
        weight_decay=0.05,
        decay=0.8,
        epochs=3,
        batch_size=64,
        min_epoch_steps=200,
    ),
    "co-training": _FEW_LABELS.replace(
        description="Two networks, each on half of the values, that teach each other",
        method="co-training",
    ),
    "stacked-denoising": Recipe(
        "Denoising autoencoders layer by layer, then fine-tuning",
        method="stacked-denoising",
        options={"pretrain_epochs": 3},
        learning_rate=0.0002,
        epochs=1,
    ),
    "autoencoder": _DENOISER.replace(
        description="A denoising autoencoder; not a classifier", method="autoencoder"
    ),
    "gsn": _DENOISER.replace(
        description="A generative stochastic network; not a classifier", method="gsn"
    ),
}
