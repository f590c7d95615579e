"""Models that Keras's own `fit` trains on labelled and unlabelled rows."""

from dnnuo_tf.models.autoencoder import Autoencoder
from dnnuo_tf.models.base import Batch, SemiSupervisedModel
from dnnuo_tf.models.co_training import CoTraining
from dnnuo_tf.models.consistency import Consistency
from dnnuo_tf.models.dnnuo import DNNUO
from dnnuo_tf.models.generative import GenerativeStochasticNetwork
from dnnuo_tf.models.graph import call_aside
from dnnuo_tf.models.ladder import LadderNetwork
from dnnuo_tf.models.pseudo_labeling import PseudoLabeling
from dnnuo_tf.models.stacked_denoising import StackedDenoising
from dnnuo_tf.models.supervised import Supervised

__all__ = [
    "DNNUO",
    "Autoencoder",
    "Batch",
    "CoTraining",
    "Consistency",
    "GenerativeStochasticNetwork",
    "LadderNetwork",
    "PseudoLabeling",
    "SemiSupervisedModel",
    "StackedDenoising",
    "Supervised",
    "call_aside",
]
