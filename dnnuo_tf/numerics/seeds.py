"""Seeds for the parts of a model.

Keras draws a missing seed from Python's global generator, which threads share. So
whatever a seeded run makes is given a seed of its own.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

Seeds = Iterator[int | None]


def child_seed(seed: int | None, index: int) -> int | None:
    """Returns the seed of a part, or `None` if the whole has none."""
    if seed is None:
        return None
    return int(np.random.default_rng([seed, index]).integers(1 << 30))


def child_seeds(seed: int | None) -> Seeds:
    return (child_seed(seed, index) for index in itertools.count())


def fill_seeds(config: Any, seeds: Seeds) -> Any:
    """Returns a layer's configuration with each missing seed in it filled."""
    if isinstance(config, dict):
        return {
            key: next(seeds) if key == "seed" and v is None else fill_seeds(v, seeds)
            for key, v in config.items()
        }
    return (
        [fill_seeds(v, seeds) for v in config] if isinstance(config, list) else config
    )
