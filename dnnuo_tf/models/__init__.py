"""Models that Keras's own `fit` trains on labelled and unlabelled rows."""

from dnnuo_tf.models.dnnuo import DNNUO
from dnnuo_tf.models.ladder import LadderNetwork

__all__ = ["DNNUO", "LadderNetwork"]
