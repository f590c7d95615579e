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


def add_loss(layer: keras.Layer, loss: Any) -> None:
    """Calls `layer.add_loss`, so that every replica keeps its own term.

    The replicas of one process share Keras's list of losses, and each clears it as
    it starts. So all start before any adds its term, and all add theirs before any
    reads the list. Each then sums all the terms, and so each term is given a share
    of its value but all of its gradient, which only its own replica can see.
    """
    if (context := _context()) is None:
        layer.add_loss(loss)
        return
    value = keras.ops.stop_gradient(loss)
    sharing = len(context.strategy.extended.worker_devices)
    context.merge_call(lambda strategy: None)
    layer.add_loss(loss - value + value / sharing)
    context.merge_call(lambda strategy: None)
