import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dnnuo_tf.data import rows, semi_supervised_dataset
from dnnuo_tf.data.batches.sampler import BatchSampler
from dnnuo_tf.data.batches.tf_dataset import to_dataset


def numbered(n):
    return np.arange(n, dtype="float32")[:, None]


def epoch(dataset, part):
    return np.array([x[part][:, 0] for x, *_ in dataset.as_numpy_iterator()], int)


@given(labels=st.integers(1, 40), pool=st.integers(1, 60), size=st.integers(1, 16))
def test_batch_composition(labels, pool, size):
    y = np.arange(labels) % 3
    dataset = semi_supervised_dataset(
        numbered(labels),
        y,
        numbered(pool),
        size,
        sample_weight=numbered(labels)[:, 0],
        targets=-numbered(pool),
    )
    batches = list(dataset.as_numpy_iterator())
    assert len(batches) == len(dataset) == -(-pool // size)
    for x, batch_y, weights in batches:
        assert x["labeled"].shape == x["unlabeled"].shape == (size, 1)
        np.testing.assert_array_equal(batch_y, x["labeled"][:, 0] % 3)
        np.testing.assert_array_equal(weights, x["labeled"][:, 0])
        np.testing.assert_array_equal(x["targets"], -x["unlabeled"])
    assert sorted(epoch(dataset, "unlabeled").ravel()[:pool]) == list(range(pool))
    assert np.ptp(np.bincount(epoch(dataset, "labeled").ravel(), minlength=labels)) <= 1


def test_classes_are_spread_evenly_over_batches():
    dataset = semi_supervised_dataset(
        numbered(100), np.arange(100) // 10, numbered(400), 20
    )
    for batch in epoch(dataset, "labeled"):
        assert np.bincount(batch // 10).tolist() == [2] * 10


def test_a_seed_repeats_a_sequence_of_different_epochs():
    def two_epochs(seed):
        dataset = semi_supervised_dataset(
            numbered(2), [0, 1], numbered(40), 8, seed=seed
        )
        return [epoch(dataset, "unlabeled").tolist() for _ in range(2)]

    first, second = two_epochs(1)
    assert first != second
    assert two_epochs(1) == [first, second] != two_epochs(2)


def test_arrays_are_neither_copied_nor_embedded():
    pool = np.ones((10**6, 4), "float32")
    dataset = semi_supervised_dataset(np.ones((2, 4)), [0, 1], pool)
    assert len(dataset._as_serialized_graph().numpy()) < 10**5
    pool[:] = 7
    np.testing.assert_array_equal(next(iter(dataset))[0]["unlabeled"], 7)


def test_a_pool_streams_from_tfrecord_files(tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "rows")) as writer:
        for row in numbered(20):
            writer.write(tf.io.serialize_tensor(row).numpy())
    pool = tf.data.TFRecordDataset(tmp_path / "rows").map(
        lambda r: tf.io.parse_tensor(r, "float32")
    )
    dataset = semi_supervised_dataset(numbered(3), [0, 1, 2], pool, 8)
    assert epoch(dataset, "unlabeled").ravel().tolist() == list(range(16))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((numbered(3), [0, 1], numbered(9)), "numbers of rows differ"),
        ((numbered(0), [], numbered(9)), "no labelled rows"),
        ((numbered(2), [0, 1], np.ones((9, 2))), "same shape"),
        ((numbered(2), [0, np.nan], numbered(9)), "NaN"),
        ((numbered(2), [0, 1], numbered(9), 0), "batch_size"),
        (
            (numbered(2), [0, 1], tf.data.Dataset.from_tensor_slices(numbered(9))),
            "too few",
        ),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        semi_supervised_dataset(*arguments)


@pytest.mark.parametrize("pool", [None, rows.LazyRows(numbered(60), np.arange(9, 50))])
def test_batches_read_from_a_copy_are_the_same_and_need_python_once(pool, monkeypatch):
    def batches(copy):
        x, y = [numbered(11).astype(float), -numbered(11)], np.arange(11) % 3
        sampler = BatchSampler(
            x, y, pool and [pool, pool], 4, y + 1, seed=0, fixed_size=False
        )
        dataset, calls, gather = to_dataset(sampler, copy), [], sampler.gather
        monkeypatch.setattr(sampler, "gather", lambda *a: calls.append(1) or gather(*a))
        return list(dataset.as_numpy_iterator()), len(calls), dataset.element_spec

    (slow, many, spec), (fast, once, same_spec) = batches(False), batches(True)
    np.testing.assert_equal(fast, slow)
    assert (many, once, spec) == (len(slow), 1, same_spec)


def test_pool_weights_set_how_often_a_row_is_drawn():
    sampler = BatchSampler(numbered(2), [0, 1], numbered(100), 10)
    sampler.pool_weights = np.where(np.arange(100) < 5, 19, 1)
    assert np.sum(epoch(to_dataset(sampler), "unlabeled") < 5) == 50
