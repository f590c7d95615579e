"""Which rows have a label, and whether the labels make sense."""

import contextlib
import copy
import dataclasses
import inspect
import re
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data.rows import to_numpy

UNLABELED = -1
_LOSSES_OF_QUANTITIES = "squared|absolute|huber|cosh|poisson|hinge|^m[sa][lp]?e$"
UNLABELED_IN_BATCH = (
    "A batch holds an unlabelled row (a label of -1 or NaN). Your own batches must "
    "be fully labelled: give the labelled and the unlabelled rows separately to "
    "`dnnuo_tf.data.semi_supervised_dataset`, or pass arrays to `fit`."
)


def loss_name(loss: Any) -> str:
    """Returns the name of a loss given as a string, a function or an object."""
    return str(getattr(loss, "name", getattr(loss, "__name__", loss))).lower()


@dataclasses.dataclass(frozen=True)
class LabelRule:
    """How to read labels.

    Attributes:
        n_classes: Set if labels are class numbers, among which -1 means
            unlabelled. NaN means unlabelled in any kind of label.
    """

    n_classes: int | None = None

    @classmethod
    def infer(cls, loss: Any, y: Any, output_shape: tuple) -> "LabelRule":
        """Decides from the loss, or else the dtype, whether `y` holds class numbers."""
        if y is None:
            return cls()
        name = loss_name(loss)
        if "crossentropy" in name:
            numbers = "sparse" in name or "binary" in name
        else:
            integers = "int" in keras.backend.standardize_dtype(y.dtype)
            numbers = integers and not re.search(_LOSSES_OF_QUANTITIES, name)
        if not numbers:
            return cls()
        same_shape = tuple(y.shape)[1:] == output_shape[1:]
        return cls(2 if same_shape or "binary" in name else max(output_shape[-1], 2))

    @property
    def range_message(self) -> str:
        return (
            f"The model has {self.n_classes} classes, so labels must be class numbers "
            f"from 0 to {(self.n_classes or 0) - 1}, or -1 for an unlabelled row."
        )

    def has_label(self, y: np.ndarray) -> np.ndarray:
        """Checks `y`, and marks its labelled rows."""
        if y.dtype.kind not in "biuf":
            raise ValueError(
                "Labels must be numbers; encode classes as 0, 1, 2, ... and "
                f"unlabelled rows as -1. Received: dtype={y.dtype}"
            )
        if np.isinf(y).any():
            raise ValueError("The labels hold infinite values.")
        missing = np.isnan(y)
        if self.n_classes:
            missing |= y == UNLABELED
            wrong = (y < 0) | (y > self.n_classes - 1)
            if self.n_classes > 2:  # Two classes may have soft labels.
                wrong |= y % 1 != 0
            if (wrong := y[wrong & ~missing]).size:
                raise ValueError(f"{self.range_message} Received: {wrong[0]}")
        return ~missing.any(axis=tuple(range(1, y.ndim)))

    def check_variety(self, y: np.ndarray) -> None:
        """Checks that there is something to tell apart among labelled rows."""
        if self.n_classes and len(np.unique(y)) == 1:
            hint = " -1 marks an unlabelled row, so write labels of ±1 as 0 and 1."
            raise ValueError(
                f"All labelled rows are of one class ({y.flat[0]}); at least two are "
                "needed." + hint * int(y.flat[0] == 1)
            )

    def require_labels(self, y: Any) -> None:
        if not self.has_label(to_numpy(y)).all():
            raise ValueError(UNLABELED_IN_BATCH)

    def check_batch(self, batch: Any) -> Any:
        """Returns an `(x, y, ...)` batch, if it is fully labelled."""
        if isinstance(batch, tuple | list) and len(batch) > 1 and batch[1] is not None:
            self.require_labels(batch[1])
        return batch

    def check_stream(self, batches: Any) -> Any:
        """Returns the same batches, made to fail on an unlabelled row.

        The check belongs in the stream because XLA drops assertions from a step.
        """
        if isinstance(batches, keras.utils.PyDataset):
            return _CheckedPyDataset(batches, self)
        if inspect.isgenerator(batches):
            return (self.check_batch(batch) for batch in batches)
        if hasattr(batches, "collate_fn"):
            loader = copy.copy(batches)
            loader.collate_fn = lambda rows: self.check_batch(batches.collate_fn(rows))
            return loader
        spec = getattr(batches, "element_spec", None)
        if hasattr(batches, "map") and isinstance(spec, tuple) and len(spec) > 1:
            return batches.map(lambda x, y, *rest: (x, self._asserted(y), *rest))
        return batches

    @contextlib.contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Raises what `check_stream` finds as it is, not inside a graph error."""
        try:
            yield
        except Exception as error:
            for message in UNLABELED_IN_BATCH, self.range_message:
                if message in str(error) and not isinstance(error, ValueError):
                    raise ValueError(message) from None
            raise

    def _asserted(self, y: Any) -> Any:
        import tensorflow as tf

        values = tf.cast(y, "float32")
        faults = {UNLABELED_IN_BATCH: tf.math.is_nan(values)}
        if self.n_classes:
            faults[UNLABELED_IN_BATCH] |= values == UNLABELED
            faults[self.range_message] = (values < -1) | (values > self.n_classes - 1)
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
        return self.rule.check_batch(self.source[index])

    def on_epoch_begin(self) -> None:
        self.source.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.source.on_epoch_end()
