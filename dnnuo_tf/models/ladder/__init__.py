"""The Ladder network."""

from dnnuo_tf.models.ladder.network import LadderNetwork

__all__ = ["LadderNetwork"]
