"""Semi-supervised learning for Keras: DNNUO and the Ladder network."""

import sys
from pathlib import Path

__version__ = "0.1.0"

# Importing the package registers its layers, so that `load_model` finds them.
# The command alone waits, since `dnnuo --help` must not load TensorFlow.
if Path(sys.argv[0] if sys.argv else "").name not in ("dnnuo", "dnnuo.exe"):
    from dnnuo_tf import data, estimators, layers, models, plots, serving, training
    from dnnuo_tf.estimators import DNNUOClassifier, LadderClassifier, choose_weight
    from dnnuo_tf.models import (
        DNNUO,
        Autoencoder,
        CoTraining,
        GenerativeStochasticNetwork,
        LadderNetwork,
        PseudoLabeling,
        StackedDenoising,
        Supervised,
    )

__all__ = [
    "DNNUO",
    "Autoencoder",
    "CoTraining",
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
    "training",
]
