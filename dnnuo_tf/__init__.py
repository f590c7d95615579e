"""Semi-supervised learning for Keras: DNNUO and the Ladder network."""

from dnnuo_tf import data, estimators, layers, models, serving, training
from dnnuo_tf.estimators import (
    DNNUOClassifier,
    LadderClassifier,
    choose_weight,
    suggest_rows,
)
from dnnuo_tf.models import (
    DNNUO,
    Autoencoder,
    Consistency,
    CoTraining,
    GenerativeStochasticNetwork,
    LadderNetwork,
    PseudoLabeling,
    StackedDenoising,
    Supervised,
)
from dnnuo_tf.reporting import plots

__version__ = "0.2.0"

__all__ = [
    "DNNUO",
    "Autoencoder",
    "CoTraining",
    "Consistency",
    "DNNUOClassifier",
    "GenerativeStochasticNetwork",
    "LadderClassifier",
    "LadderNetwork",
    "PseudoLabeling",
    "StackedDenoising",
    "Supervised",
    "choose_weight",
    "data",
    "estimators",
    "layers",
    "models",
    "plots",
    "serving",
    "suggest_rows",
    "training",
]
