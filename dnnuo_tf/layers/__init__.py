"""Layers, each usable alone in any Keras model."""

from dnnuo_tf.layers.auxiliary_head import AuxiliaryHead
from dnnuo_tf.layers.column_warp import ColumnWarp
from dnnuo_tf.layers.confidence_cost import ConfidenceCost
from dnnuo_tf.layers.corruption import Corruption
from dnnuo_tf.layers.denoising_cost import DenoisingCost
from dnnuo_tf.layers.ladder_combinator import LadderCombinator
from dnnuo_tf.layers.ladder_normalization import LadderNormalization
from dnnuo_tf.layers.mirror import Mirror
from dnnuo_tf.layers.objective import Objective
from dnnuo_tf.layers.pca_target import PCATarget
from dnnuo_tf.layers.pseudo_label_cost import PseudoLabelCost
from dnnuo_tf.layers.spectral_target import SpectralTarget

__all__ = [
    "AuxiliaryHead",
    "ColumnWarp",
    "ConfidenceCost",
    "Corruption",
    "DenoisingCost",
    "LadderCombinator",
    "LadderNormalization",
    "Mirror",
    "Objective",
    "PCATarget",
    "PseudoLabelCost",
    "SpectralTarget",
]
