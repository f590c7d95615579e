"""Makes a user's own batches fail on an unlabelled row.

The check belongs in the stream, because XLA drops assertions from a step.
"""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from typing import Any

import keras

from dnnuo_tf.data.labels import UNLABELED, LabelRule
from dnnuo_tf.data.rows import to_numpy

_UNLABELED_IN_BATCH = (
    "A batch holds an unlabelled row (a label of -1 or NaN). Your own batches must "
    "be fully labelled: give the labelled and the unlabelled rows separately to "
    "`dnnuo_tf.data.semi_supervised_dataset`, or pass arrays to `fit`."
)


def require_labels(rule: LabelRule, y: Any) -> None:
    if not rule.known(to_numpy(y)).all():
        raise ValueError(_UNLABELED_IN_BATCH)


def _checked_batch(rule: LabelRule, batch: Any) -> Any:
    if isinstance(batch, tuple | list) and len(batch) > 1 and batch[1] is not None:
        require_labels(rule, batch[1])
    return batch


def checked_stream(rule: LabelRule, batches: Any) -> Any:
    """Returns the same batches, made to fail on an unlabelled row."""
    if isinstance(batches, keras.utils.PyDataset):
        return _CheckedPyDataset(batches, rule)
    if inspect.isgenerator(batches):
        return (_checked_batch(rule, batch) for batch in batches)
    if hasattr(batches, "collate_fn"):
        loader = copy.copy(batches)
        loader.collate_fn = lambda rows: _checked_batch(rule, batches.collate_fn(rows))
        return loader
    spec = getattr(batches, "element_spec", None)
    if hasattr(batches, "map") and isinstance(spec, tuple) and len(spec) > 1:
        return batches.map(lambda x, y, *rest: (x, _asserted(rule, y), *rest))
    return batches


@contextlib.contextmanager
def plain_errors(rule: LabelRule) -> Iterator[None]:
    """Raises what `checked_stream` finds as it is, not inside a graph error."""
    try:
        yield
    except Exception as error:
        for message in _UNLABELED_IN_BATCH, rule.range_message:
            if message in str(error) and not isinstance(error, ValueError):
                raise ValueError(message) from None
        raise


def _asserted(rule: LabelRule, y: Any) -> Any:
    import tensorflow as tf

    values = tf.cast(y, "float32")
    faults = {_UNLABELED_IN_BATCH: tf.math.is_nan(values)}
    if rule.one_hot:
        faults[_UNLABELED_IN_BATCH] |= tf.reduce_max(values, -1, keepdims=True) <= 0
    if rule.n_classes:
        faults[_UNLABELED_IN_BATCH] |= values == UNLABELED
        faults[rule.range_message] = (values < -1) | (values > rule.n_classes - 1)
    checks = [tf.Assert(~tf.reduce_any(f), [text]) for text, f in faults.items()]
    with tf.control_dependencies(checks):
        return tf.identity(y)


class _CheckedPyDataset(keras.utils.PyDataset):
    def __init__(self, source: keras.utils.PyDataset, rule: LabelRule) -> None:
        super().__init__(
            source.workers, source.use_multiprocessing, source.max_queue_size
        )
        self.source, self.rule = source, rule

    @property
    def num_batches(self) -> int | None:
        return self.source.num_batches

    def __getitem__(self, index: int) -> Any:
        return _checked_batch(self.rule, self.source[index])

    def on_epoch_begin(self) -> None:
        self.source.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.source.on_epoch_end()
