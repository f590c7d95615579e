import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.decomposition import PCA

from dnnuo_tf.layers import PCATarget
from dnnuo_tf.numerics import pca
from tests.helpers import array


def rows(n, width, rank=40):
    """Returns rows far from the origin, whose deviations fall off as an image's do."""
    rng = np.random.default_rng(0)
    rank = min(rank, width)
    factors = rng.normal(size=(n, rank)) / np.arange(1, rank + 1)
    noise = 0.05 * rng.normal(size=(n, width))
    return (100 + factors @ rng.normal(size=(rank, width)) + noise).astype("float32")


def adapted(data, *arguments):
    target = PCATarget(*arguments)
    target.adapt(data)
    return target


def assert_like_scikit_learn(target, x, tolerance):
    x = x.reshape(len(x), -1)
    expected = PCA(5, svd_solver="full").fit_transform(x.astype(float))
    scores = array(target(x))
    scores *= np.sign(np.sum(scores * expected, axis=0))
    assert (np.std(scores - expected, axis=0) < tolerance * expected.std(axis=0)).all()


@pytest.mark.parametrize("shape", [(3000, 20), (30, 9000)], ids=["tall", "wide"])
@pytest.mark.parametrize("streamed", [False, True])
def test_exact(shape, streamed):
    x = rows(*shape).reshape(shape[0], -1, 2)
    data = (
        tf.data.Dataset.from_tensor_slices((x, x[:, 0, 0])).batch(7) if streamed else x
    )
    assert_like_scikit_learn(adapted(data, 5, "none"), x, 1e-3)


def test_approximate_when_both_sides_are_large(monkeypatch):
    monkeypatch.setattr(pca, "MAX_COVARIANCE_SIDE", 64)
    monkeypatch.setattr("dnnuo_tf.numerics.batches._CHUNK_VALUES", 1 << 14)
    x = rows(900, 700, rank=300)
    assert_like_scikit_learn(adapted(x, 5, "none"), x, 0.01)


def test_scalings():
    x = rows(200, 8)
    total = adapted(x, 4).transform(x)
    assert total.var(axis=0).sum() == pytest.approx(1, rel=1e-3)
    np.testing.assert_allclose(adapted(255 * x, 4).transform(255 * x), total, atol=1e-3)
    np.testing.assert_allclose(
        adapted(x, 4, "whiten").transform(x).var(axis=0), 1, rtol=1e-3
    )


@pytest.mark.parametrize("scaling", ["total", "whiten"])
@pytest.mark.parametrize("x", [np.ones((5, 4)), np.ones((1, 4)), np.eye(4)[:2]])
def test_components_beyond_the_rank_are_zero(x, scaling):
    scores = adapted(x, 3, scaling).transform(np.arange(8.0).reshape(2, 4))
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(scores[:, 1:], 0)


def test_state_is_ordinary_weights():
    x = rows(50, 6)
    first, second = adapted(x, 2), PCATarget(2)
    second.build(x.shape)
    second.set_weights(first.get_weights())
    np.testing.assert_array_equal(array(second(x)), array(first(x)))
    assert not first.trainable_weights


def test_use_before_adapt_is_an_error():
    inputs, target = keras.Input((6,)), PCATarget(2)
    model = keras.Model(inputs, target(inputs))
    with pytest.raises(RuntimeError, match="adapt"):
        model.predict(rows(4, 6), verbose=0)
    target.adapt(rows(50, 6))
    assert model.predict(rows(4, 6), verbose=0).shape == (4, 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((5, 2)), "n_components"),
        (np.ones((0, 4)), "no rows"),
        (np.full((5, 4), np.inf), "infinite"),
        (tf.data.Dataset.from_tensors(np.ones((5, 4))).repeat(), "finite"),
        (tf.data.Dataset.from_tensor_slices(np.ones((5, 4))), "batch"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(ValueError, match=message):
        adapted(data, 3)


def test_many_equal_variances(rng):
    for _ in range(12):
        x = np.eye(100, dtype="float32")[rng.permutation(600) % 100]
        target = PCATarget(50, "whiten")
        target.adapt(np.c_[np.zeros(600), x])
        scores = target.transform(np.c_[np.zeros(600), x])
        np.testing.assert_allclose(np.cov(scores.T, bias=True), np.eye(50), atol=1e-4)
