"""What a layer needs to know about the `tf.distribute` replica it runs on.

JAX traces one program over the whole batch, so there is nothing to do there.
"""

from typing import Any

import keras


def _context() -> Any:
    if keras.config.backend() != "tensorflow":
        return None
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context if context and context.num_replicas_in_sync > 1 else None


def replica_id() -> Any:
    """Returns the number of this replica, 0 on a single device."""
    context = _context()
    return context.replica_id_in_sync_group if context else 0


def mean_over_replicas(value: Any) -> Any:
    """Returns the mean of `value` over all replicas, differentiably."""
    context = _context()
    return context.all_reduce("MEAN", value) if context else value
