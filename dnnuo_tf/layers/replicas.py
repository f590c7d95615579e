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


def mark_own(loss: Any) -> Any:
    """Notes on a loss which replica computed it."""
    if context := _context():
        loss.replica_context = context
    return loss


def is_own(loss: Any) -> bool:
    """Whether a loss is not marked as another replica's."""
    return getattr(loss, "replica_context", None) in (None, _context())


def wait_for_all() -> None:
    """Lets every replica reach this point of the trace before any goes on.

    Replicas take turns, switching wherever a weight is assigned, and each
    clears Keras's shared list of losses as it starts. So no loss may be added
    before the first switch if another switch follows.
    """
    if context := _context():
        context.merge_call(lambda strategy: None)
