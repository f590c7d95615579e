"""Recipes, the function that trains one, checkpoints and strategies."""

from dnnuo_tf.guessing.hard_labels import guess_labels
from dnnuo_tf.training import networks
from dnnuo_tf.training.auto import list_recipes
from dnnuo_tf.training.checkpoint import Checkpoint
from dnnuo_tf.training.recipes import RECIPES, Recipe
from dnnuo_tf.training.schedules import LateLinearDecay, WeightSchedule
from dnnuo_tf.training.strategy import (
    distribution_scope,
    is_chief,
    multi_worker_strategy,
)
from dnnuo_tf.training.way import train, train_classifier

__all__ = [
    "RECIPES",
    "Checkpoint",
    "LateLinearDecay",
    "Recipe",
    "WeightSchedule",
    "distribution_scope",
    "guess_labels",
    "is_chief",
    "list_recipes",
    "multi_worker_strategy",
    "networks",
    "train",
    "train_classifier",
]
