"""Which rows go into each semi-supervised batch."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.layers import arguments

Order = list[np.ndarray]


class BatchSampler(keras.utils.PyDataset):
    """Batches of `({"labeled": x, "unlabeled": x, "targets": t}, y, weights)`.

    Both parts have `batch_size` rows. An epoch is one pass over the pool, its
    last batch filled from the next pass, while the labelled rows cycle. Each
    class is spread evenly through a cycle, since a ladder normalises its
    output over the batch.

    See `semi_supervised_dataset` for the arguments. With `fixed_size=False`
    and no unlabelled rows, the last batch is short, as in plain Keras. An
    epoch makes several passes if one would take fewer than `min_steps` steps.
    `labels_at` takes an epoch, and returns labels for the pool's rows that replace
    the labelled rows in that epoch: class numbers, with -1 for a row to leave out, and
    any weights.
    If `pool_weights` is set, an epoch draws each row of the pool in that proportion.
    """

    def __init__(
        self,
        x_labeled: Any,
        y: Any,
        x_unlabeled: Any = None,
        batch_size: int = 32,
        sample_weight: Any = None,
        targets: Any = None,
        shuffle: bool = True,
        seed: int | None = None,
        fixed_size: bool = True,
        min_steps: int = 1,
        labels_at: Callable[[int], tuple] | None = None,
    ) -> None:
        super().__init__()
        self.batch_size = arguments.positive_integer("batch_size", batch_size)
        self.x_labeled, self.x_unlabeled, self.sample_weight, self.targets = (
            None if value is None else rows.as_rows(value, name)
            for name, value in {
                "x_labeled": x_labeled,
                "x_unlabeled": x_unlabeled,
                "sample_weight": sample_weight,
                "targets": targets,
            }.items()
        )
        self.y = None if y is None else np.asarray(y)
        if x_unlabeled is not None and not rows.count_rows(self.x_unlabeled):
            self.x_unlabeled = None
        self._check()
        self.shuffle, self.seed, self.min_steps = shuffle, seed, min_steps
        self.fixed_size = fixed_size or self.x_unlabeled is not None
        # `random` is the generator that `keras.utils.set_random_seed` seeds.
        self._free_keys = zip(
            itertools.repeat(random.getrandbits(31) if seed is None else seed),
            itertools.count(),
        )
        self.labels_at = labels_at
        self.pool_weights: np.ndarray | None = None
        self._key: tuple[int, int] | None = None
        self._labeled = self.x_labeled, self.y, self.sample_weight
        self._order: tuple[Order, Order] | None = None

    def _check(self) -> None:
        rows.check_lengths(
            x_labeled=self.x_labeled, y=self.y, sample_weight=self.sample_weight
        )
        rows.check_lengths(x_unlabeled=self.pool, targets=self.targets)
        if not rows.count_rows(self.x_labeled):
            raise ValueError("There are no labelled rows.")
        if self.y is not None and not LabelRule().known(self.y).all():
            raise ValueError("`y` holds NaN. Put those rows in `x_unlabeled`.")
        shapes = [
            [array.shape[1:] for array in keras.tree.flatten(x)]
            for x in (self.x_labeled, self.pool)
        ]
        if shapes[0] != shapes[1]:
            raise ValueError(
                "Labelled and unlabelled rows must have the same shape. "
                f"Received: {shapes[0]} and {shapes[1]}"
            )

    @property
    def pool(self) -> Any:
        """The rows that the unsupervised terms see."""
        return self.x_labeled if self.x_unlabeled is None else self.x_unlabeled

    def __len__(self) -> int:
        steps = math.ceil(rows.count_rows(self.pool) / self.batch_size)
        return max(steps, self.min_steps)

    def _cycle(
        self, n: int, rng: np.random.Generator, y: np.ndarray | None = None
    ) -> Order:
        """Returns an epoch's row numbers, batch by batch, in passes over `n` rows."""
        size = len(self) * self.batch_size if self.fixed_size else n
        order = np.broadcast_to(np.arange(n), (math.ceil(size / n), n))
        if self.shuffle:
            order = rng.permuted(order, axis=1)
        if self.shuffle and y is not None and y.size == n and y.dtype.kind in "biu":
            counts = np.unique(y, return_counts=True)[1]
            by_class = np.argsort(y.ravel()[order], axis=1, kind="stable")
            ranks = np.concatenate([np.arange(count) for count in counts])
            places = (ranks + rng.random(order.shape)) / np.repeat(counts, counts)
            spread = np.take_along_axis(by_class, np.argsort(places, axis=1), axis=1)
            order = np.take_along_axis(order, spread, axis=1)
        return np.split(
            order.ravel()[:size], range(self.batch_size, size, self.batch_size)
        )

    def begin(self, epoch: int, key: tuple[int, int]) -> None:
        """Readies an epoch, whose order follows from `key`."""
        self._key = key
        if self.labels_at is not None:
            y, weights = self.labels_at(epoch)
            index = np.flatnonzero(y >= 0)
            self._labeled = (
                rows.view(self.pool, index),
                y[index],
                rows.take(weights, index),
            )

    def end(self) -> None:
        """From now on, each epoch gets a new order."""
        self._key = None

    def _generator(self) -> np.random.Generator:
        seed, epoch = self._key or next(self._free_keys)
        return np.random.default_rng([seed if self.seed is None else self.seed, epoch])

    def _draw(self, rng: np.random.Generator) -> tuple[Order, Order]:
        """Draws the labelled and the pool's row numbers for an epoch."""
        x, y, _ = self._labeled
        labeled = self._cycle(rows.count_rows(x), rng, y)
        if self.x_unlabeled is None:
            return labeled, labeled
        pool = np.arange(rows.count_rows(self.pool))
        if self.pool_weights is not None:
            ends = np.cumsum(self.pool_weights) / np.mean(self.pool_weights)
            pool = np.searchsorted(ends[:-1], pool + rng.random())
        return labeled, [pool[batch] for batch in self._cycle(len(pool), rng)]

    def gather(
        self, labeled: np.ndarray, pooled: np.ndarray, take: Callable = rows.take
    ) -> tuple:
        """Returns the batch of the given row numbers; `take` reads its inputs."""
        x_labeled, y, weights = self._labeled
        parts = {
            "labeled": take(x_labeled, labeled),
            "unlabeled": take(self.x_unlabeled, pooled),
            "targets": take(self.targets, pooled),
        }
        x = {name: part for name, part in parts.items() if part is not None}
        extras = (rows.take(a, labeled) for a in (y, weights))
        return (x, *(extra for extra in extras if extra is not None))

    def epochs(self, count: int | None = 1) -> Iterator[tuple]:
        """Yields the batches of `count` epochs, or for ever."""
        rng = self._generator()
        for _ in itertools.islice(itertools.count(), count):
            yield from map(self.gather, *self._draw(rng), strict=True)

    def whole_epoch(self, take: Callable) -> tuple:
        """Returns the next epoch's batches, joined into one."""
        labeled, pooled = map(np.concatenate, self._draw(self._generator()))
        return self.gather(labeled, pooled, take)

    def some_labeled(self, most: int) -> tuple:
        """Returns inputs and labels from among this epoch's labelled rows."""
        x, y, _ = self._labeled
        index = np.sort(np.random.default_rng(0).permutation(rows.count_rows(x))[:most])
        return rows.take(x, index), rows.take(y, index)

    def on_epoch_begin(self) -> None:
        self._order = None

    def __getitem__(self, index: int) -> tuple:
        self._order = self._order or self._draw(self._generator())
        labeled, pooled = self._order
        return self.gather(labeled[index], pooled[index])
