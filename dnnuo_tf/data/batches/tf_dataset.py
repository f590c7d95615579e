"""Semi-supervised batches as a `tf.data.Dataset`."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.batches.sampler import BatchSampler

_MAX_COPIED_BYTES = 1 << 29
_AHEAD = 4
_FIRST = np.zeros(1, int)


def semi_supervised_dataset(
    x_labeled: Any,
    y: Any,
    x_unlabeled: Any = None,
    batch_size: int = 32,
    *,
    sample_weight: Any = None,
    targets: Any = None,
    shuffle: bool = True,
    seed: int | None = None,
) -> Any:
    """Returns a finite dataset of `({"labeled": x, "unlabeled": x}, y)` batches.

    An epoch is one pass over the unlabelled rows, in a new order each time,
    while the labelled rows cycle. The dataset neither copies the arrays nor embeds
    them in a graph, so they may be memory-mapped. A model's `fit` copies those in
    memory, up to 512 MiB, to read them faster.

    Args:
        x_labeled: The labelled rows; any number, below or above `batch_size`.
        y: Their labels.
        x_unlabeled: The pool for the unsupervised terms; include the labelled
            rows if you like. An array, or a `tf.data.Dataset` of rows, batched
            or not. A dataset is read in its own order, and its last rows are
            dropped if they do not fill a batch.
        batch_size: The size of each part.
        sample_weight: One weight a labelled row.
        targets: Your own unsupervised targets, one row for each row of the
            array `x_unlabeled`. They become the batch's `"targets"` entry.
        shuffle: Whether to shuffle the arrays.
        seed: Integer that makes the sequence of epochs repeatable.

    Example:

    >>> x = np.zeros((1000, 8), "float32")
    >>> len(semi_supervised_dataset(x[:4], [0, 1, 0, 1], x, batch_size=100))
    10
    """
    streamed = hasattr(x_unlabeled, "element_spec")
    if streamed and targets is not None:
        raise ValueError(
            "`targets` needs `x_unlabeled` as an array. For a stream, give the model "
            "a `target` layer, or add the entry with `Dataset.map`."
        )
    pool = None if streamed else x_unlabeled
    sampler = BatchSampler(
        x_labeled, y, pool, batch_size, sample_weight, targets, shuffle, seed
    )
    return _with_stream(sampler, x_unlabeled) if streamed else to_dataset(sampler)


def _specs(batch: tuple, size: int | None) -> Any:
    import tensorflow as tf

    return tf.nest.map_structure(
        lambda array: tf.TensorSpec((size, *array.shape[1:]), array.dtype),
        _as_tuples(batch),
    )


def _from_generator(sampler: BatchSampler, epochs: int | None) -> Any:
    import tensorflow as tf

    size = sampler.batch_size if sampler.fixed_size else None
    return tf.data.Dataset.from_generator(
        lambda: map(_as_tuples, sampler.epochs(epochs)),
        output_signature=_specs(sampler.gather(_FIRST, _FIRST), size),
    )


def _counted(sampler: BatchSampler) -> Callable:
    import tensorflow as tf

    return tf.data.experimental.assert_cardinality(len(sampler))


def _each_array(function: Callable) -> Callable:
    """Returns a `take` that calls `function` on each array and the row numbers."""
    return lambda x, index: (
        None if x is None else keras.tree.map_structure(lambda a: function(a, index), x)
    )


def _row_numbers(sampler: BatchSampler) -> Any:
    """Returns an epoch's batches, with places in the stored arrays for their inputs.

    Python draws them once an epoch, without `from_generator`, which is slow to start.
    """
    import tensorflow as tf

    numbers = _each_array(lambda array, index: rows.stored(array)[1][index])
    specs = _specs(sampler.gather(_FIRST, _FIRST, numbers), None)
    dtypes = [spec.dtype for spec in tf.nest.flatten(specs)]
    size, full = sampler.batch_size, len(sampler)
    if not sampler.fixed_size:
        full = rows.count_rows(sampler.pool) // size

    def draw() -> list[np.ndarray]:
        arrays = tf.nest.flatten(_as_tuples(sampler.whole_epoch(numbers)))
        return [a.astype(t.as_numpy_dtype) for a, t in zip(arrays, dtypes, strict=True)]

    def batches(_: Any) -> Any:
        drawn = tf.nest.pack_sequence_as(specs, tf.numpy_function(draw, [], dtypes))
        epoch = tf.nest.map_structure(
            lambda a, spec: tf.ensure_shape(a, spec.shape), drawn, specs
        )
        stacked = tf.nest.map_structure(
            lambda a: tf.reshape(a[: full * size], (full, size, *a.shape[1:])), epoch
        )
        dataset = tf.data.Dataset.from_tensor_slices(stacked)
        if full == len(sampler):
            return dataset
        last = tf.nest.map_structure(lambda a: a[full * size :], epoch)
        return dataset.concatenate(tf.data.Dataset.from_tensors(last))

    return tf.data.Dataset.range(1).flat_map(batches).apply(_counted(sampler))


def _from_tensors(sampler: BatchSampler) -> Any:
    """TensorFlow reads the batches from a copy of the arrays.

    Returns `None` unless all arrays are in memory, and small enough to copy.
    """
    import tensorflow as tf

    sources = _as_tuples(
        sampler.gather(_FIRST, _FIRST, _each_array(lambda a, _: rows.stored(a)[0]))
    )[0]
    distinct = {id(a): a for a in keras.tree.flatten(sources)}
    in_memory = all(type(a) is np.ndarray for a in distinct.values())
    if not in_memory or sum(a.nbytes for a in distinct.values()) > _MAX_COPIED_BYTES:
        return None
    with tf.device("CPU"):
        held = {k: tf.constant(rows.take(a, slice(None))) for k, a in distinct.items()}

    def read(index: Any, *labels: Any) -> tuple:
        x = tf.nest.map_structure(
            lambda i, a: tf.gather(held[id(a)], i), index, sources
        )
        return (x, *labels)

    return _row_numbers(sampler).map(read, num_parallel_calls=_AHEAD)


def _as_tuples(batch: tuple) -> tuple:
    # tf.data would stack a list of inputs into one tensor.
    parts = {k: tuple(v) if isinstance(v, list) else v for k, v in batch[0].items()}
    return (parts, *batch[1:])


def _finish(dataset: Any, sampler: BatchSampler, streamed: bool) -> Any:
    import tensorflow as tf

    options = tf.data.Options()
    sharding = tf.data.experimental.AutoShardPolicy.DATA
    options.experimental_distribute.auto_shard_policy = sharding
    # There is nothing to tune in a generator, and closing an iterator can wait
    # for seconds on the tuner's thread.
    options.autotune.enabled = streamed
    dataset = dataset.with_options(options)
    # `fit` finds the arrays here. Any transformation drops the attributes, so
    # augmented rows never get targets that were computed in advance.
    dataset.sampler, dataset.streamed = sampler, streamed
    return dataset


def to_dataset(sampler: BatchSampler, copy: bool = False) -> Any:
    """Wraps a sampler for tf.data; much faster if its arrays allow a `copy`."""
    dataset = _from_tensors(sampler) if copy else None
    if dataset is None:
        dataset = _from_generator(sampler, epochs=1).apply(_counted(sampler))
        dataset = dataset.prefetch(_AHEAD)
    return _finish(dataset, sampler, streamed=False)


def _with_stream(sampler: BatchSampler, stream: Any) -> Any:
    import tensorflow as tf

    spec = stream.element_spec
    example = keras.tree.flatten(rows.take(sampler.x_labeled, slice(1)))
    specs = keras.tree.flatten(spec)
    if specs[0].shape.rank == example[0].ndim:
        stream = stream.unbatch()
        specs = keras.tree.flatten(stream.element_spec)
    shapes = [array.shape[1:] for array in example]
    if len(specs) != len(shapes) or not all(
        s.shape.is_compatible_with(shape)
        for s, shape in zip(specs, shapes, strict=True)
    ):
        raise ValueError(
            f"`x_unlabeled` must yield rows of shape {shapes}, without labels. "
            f"Received: element_spec={spec}"
        )

    def join(batch: tuple, unlabeled: Any) -> tuple:
        unlabeled = tf.nest.map_structure(
            lambda part, like: tf.ensure_shape(part, like.shape),
            unlabeled,
            batch[0]["labeled"],
        )
        return ({**batch[0], "unlabeled": unlabeled}, *batch[1:])

    unlabeled = stream.batch(sampler.batch_size, drop_remainder=True)
    if unlabeled.cardinality() == 0:
        raise ValueError(
            f"`x_unlabeled` has too few rows for batch_size={sampler.batch_size}."
        )
    endless = tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
    labeled = _from_generator(sampler, epochs=None).apply(endless)
    dataset = tf.data.Dataset.zip(labeled, unlabeled).map(join).prefetch(_AHEAD)
    return _finish(dataset, sampler, streamed=True)
