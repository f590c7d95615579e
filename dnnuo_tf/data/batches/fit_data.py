"""Whatever was passed to `fit`, in one form."""

import copy
import dataclasses
import inspect
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.batches.checks import checked_stream
from dnnuo_tf.data.batches.sampler import BatchSampler
from dnnuo_tf.data.batches.tf_dataset import to_dataset
from dnnuo_tf.data.labels import LabelRule


@dataclasses.dataclass
class FitData:
    """Training data.

    Attributes:
        sampler: Draws the rows that are in arrays, if any are.
        stream: The batches, if they do not all come from `sampler`.
        shapes: Those of a batch's inputs, or of its entries.
        first: The first batch, or its specification.
        computed_targets: Whether the sampler's targets came from the model.
    """

    sampler: BatchSampler | None
    stream: Any
    shapes: Any
    first: tuple
    computed_targets: bool = False

    @classmethod
    def of(cls, batches: Any) -> FitData:
        """Takes a sampler, a dataset, a generator or a PyTorch loader."""
        first: Any
        sampler = getattr(batches, "sampler", batches)
        sampler = sampler if isinstance(sampler, BatchSampler) else None
        if sampler is not None and not getattr(batches, "streamed", False):
            # A copy, since `fit` may give it targets.
            sampler, batches = copy.copy(sampler), None
            first = sampler.gather(np.zeros(1, int), np.zeros(1, int))
        elif hasattr(batches, "element_spec"):
            first = batches.element_spec
        elif inspect.isgenerator(batches):
            first = next(batches)
            batches = _put_back(first, batches)
        else:
            first = next(iter(batches))
        first = tuple(first) if isinstance(first, tuple | list) else (first,)
        return cls(sampler, batches, shapes_of(first[0]), first)

    @property
    def y_spec(self) -> Any:
        """A batch's labels, or their specification."""
        return keras.utils.unpack_x_y_sample_weight(self.first)[1]

    def some_labeled(self) -> tuple:
        """Returns inputs and labels that are typical of the labelled batches."""
        if self.sampler is not None:
            return self.sampler.some_labeled(1000)
        if hasattr(self.stream, "element_spec"):
            self.first = next(iter(self.stream))
        x, y, *_ = keras.tree.map_structure(rows.to_numpy, self.first)
        return x["labeled"] if isinstance(x, dict) else x, y

    @property
    def pool(self) -> Any:
        """What a target layer adapts to."""
        return (
            self.sampler.pool if self.sampler and self.stream is None else self.stream
        )

    def batches(self, rule: LabelRule) -> Any:
        """Returns what Keras's `fit` takes, with the labels checked."""
        if self.sampler is None:
            return checked_stream(rule, self.stream)
        if self.stream is not None:
            return self.stream
        if keras.config.backend() == "tensorflow":
            return to_dataset(self.sampler, copy=True)
        return self.sampler


def _put_back(first: Any, rest: Any) -> Any:
    yield first
    yield from rest


def shapes_of(x: Any) -> Any:
    """Returns the shapes of some arrays, with `None` for the batch axis."""
    leaves = [(None, *leaf.shape[1:]) for leaf in keras.tree.flatten(x)]
    return keras.tree.pack_sequence_as(x, leaves)


@dataclasses.dataclass
class PartlyLabeled:
    """Arrays in which some rows have no label."""

    x: Any
    y: Any = None
    sample_weight: Any = None
    targets: Any = None

    def __post_init__(self) -> None:
        self.x = rows.as_rows(self.x, "x")
        self.y, self.sample_weight, self.targets = (
            None if array is None else rows.to_numpy(array)
            for array in (self.y, self.sample_weight, self.targets)
        )
        rows.check_lengths(**vars(self))
        self.has_gaps = False

    def labeled(self, rule: LabelRule) -> np.ndarray:
        """Returns the numbers of the rows that have a label.

        If some labels are only partly known, `sample_weight` becomes one weight an
        entry, which is 0 for the unknown ones.
        """
        if self.y is None:
            return np.arange(rows.count_rows(self.x))
        index = np.flatnonzero(rule.has_label(self.y))
        if not len(index):
            raise ValueError("No row has a label: every entry of `y` is -1 or NaN.")
        known = rule.known(self.y)
        if not known[index].all():
            weights = 1 if self.sample_weight is None else self.sample_weight.T
            entries = known.all(axis=-1) if rule.one_hot else known
            self.sample_weight = (entries.T * weights).T.astype("float32")
            self.has_gaps = True
            fill = 1 / self.y.shape[-1] if rule.one_hot else 0
            self.y = np.where(known, self.y, fill)
        return index

    def take(self, index: np.ndarray) -> tuple:
        """Returns `(x, y, sample_weight)` for the given rows."""
        return tuple(rows.take(a, index) for a in (self.x, self.y, self.sample_weight))

    def split(
        self, rule: LabelRule, validation_split: float, **options: Any
    ) -> tuple[BatchSampler, tuple | None]:
        """Returns a sampler, and the last labelled rows for validation."""
        index = self.labeled(rule)
        cut = int(len(index) * (1 - validation_split))
        if validation_split and not 0 < cut < len(index):
            raise ValueError(
                f"`validation_split={validation_split}` of {len(index)} labelled rows "
                "leaves training or validation without any."
            )
        kept, held_out = index[:cut], index[cut:]
        pool = np.delete(np.arange(rows.count_rows(self.x)), held_out)
        y = rows.take(self.y, kept)
        sampler = BatchSampler(
            rows.view(self.x, kept),
            y.astype(int)
            if rule.n_classes and y is not None and not (y % 1).any()
            else y,
            rows.view(self.x, pool) if len(pool) > len(kept) else None,
            sample_weight=rows.take(self.sample_weight, kept),
            targets=rows.take(self.targets, pool),
            **options,
        )
        return sampler, self.take(held_out) if validation_split else None
