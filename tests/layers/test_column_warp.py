import keras
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from dnnuo_tf.layers import ColumnWarp
from dnnuo_tf.serving import strip_auxiliary
from tests.helpers import array

BANDS = np.arange(40)


def peaks(count=400):
    """Rows with one smooth peak each, anywhere among the bands."""
    centres = np.random.default_rng(0).uniform(-3, 43, (count, 1))
    return np.exp(-((BANDS - centres) ** 2) / 12).astype("float32")


def adapted(x, **options):
    layer = ColumnWarp(seed=0, **options)
    layer.adapt(x)
    return layer


def test_a_peak_slides_whole_in_whatever_order_the_columns_come(rng):
    order = rng.permutation(40)
    layer = adapted(peaks()[:, order], distance=2)
    row = np.exp(-((BANDS - 20) ** 2) / 12)
    batch = np.tile(row[order], (4, 1))
    warped = np.vstack([array(layer(batch, training=True)) for _ in range(25)])
    warped = warped[:, order.argsort()]
    centres = warped @ BANDS / warped.sum(axis=1)
    assert centres.mean() == pytest.approx(20, abs=0.6)
    assert centres.std() == pytest.approx(2, abs=0.6)
    assert len(set(centres)) == 100
    assert np.median(warped.max(axis=1)) > 0.9
    assert warped[np.abs(BANDS - centres[:, None]) > 12].max() < 0.05


def test_the_map_ignores_the_order_of_columns(rng):
    order = rng.permutation(40)
    plain, shuffled = (adapted(x).places.numpy() for x in (peaks(), peaks()[:, order]))
    np.testing.assert_allclose(pdist(plain[order]), pdist(shuffled), atol=1e-3)


def test_values_stay_among_related_columns(rng):
    others = [peaks()[::-1] + 10, rng.random((400, 3)), np.full((400, 1), 7)]
    x = np.hstack([peaks(), *others]).astype("float32")
    warped = array(adapted(x)(x, training=True))
    np.testing.assert_allclose(warped[:, 80:], x[:, 80:], rtol=1e-6)
    assert warped[:, :40].max() < 1.01 < 9.99 < warped[:, 40:80].min()
    assert np.abs(warped - x)[:, 40:80].max() > 0.1


@pytest.mark.parametrize("count", [1, 4, 7])
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_rows_keep_their_shape_and_order(count, policy):
    layer = adapted(peaks().reshape(-1, 8, 5), dtype=policy)
    x = np.ones((count, 8, 5), "float32") * np.arange(count)[:, None, None]
    np.testing.assert_allclose(array(layer(x, training=True)), x, rtol=0.02)


def test_nothing_changes_at_inference_or_at_no_distance():
    x = peaks()
    np.testing.assert_array_equal(array(adapted(x)(x)), x)
    np.testing.assert_array_equal(array(adapted(x, distance=0)(x, training=True)), x)


@pytest.mark.parametrize("x", [np.ones((1, 3)), np.arange(5.0)[:, None], np.eye(2)])
def test_data_with_nothing_to_warp_is_left_alone(x):
    np.testing.assert_allclose(array(adapted(x)(x, training=True)), x, rtol=1e-6)


def test_it_reloads_with_its_map(tmp_path):
    x = peaks()
    model = keras.Sequential([keras.Input((40,)), adapted(x)])
    model.save(tmp_path / "m.keras")
    twin = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_array_equal(*(array(m(x, training=True)) for m in (model, twin)))


def test_a_model_for_serving_holds_neither_the_map_nor_its_seed():
    x, dense = peaks(), keras.layers.Dense(2)
    model = keras.Sequential([keras.Input((40,)), adapted(x), dense])
    stripped = strip_auxiliary(model)
    assert [v.path for v in stripped.variables] == [v.path for v in dense.variables]
    np.testing.assert_array_equal(array(stripped(x)), array(model(x)))


def test_bad_use_is_named():
    with pytest.raises(RuntimeError, match="has not been adapted"):
        ColumnWarp()(peaks(), training=True)
    with pytest.raises(ValueError, match="rows of 40 values"):
        adapted(peaks())(np.ones((4, 20)), training=True)
    with pytest.raises(ValueError, match="at most 4,096"):
        adapted(np.ones((2, 5000)))
    with pytest.raises(ValueError, match="distance"):
        ColumnWarp(-1)
