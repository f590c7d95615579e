import numpy as np

from dnnuo_tf.layers import LadderNormalization
from tests.helpers import array


def test_statistics_are_biased_and_per_channel(rng):
    x = rng.normal(5, 3, (4, 3, 2, 6))
    z, mean, deviation = LadderNormalization()(x, training=True, return_statistics=True)
    np.testing.assert_allclose(array(mean), x.mean((0, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose(array(deviation), x.std((0, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose(array(z) * array(deviation) + array(mean), x, atol=1e-4)


def test_only_updating_calls_are_remembered():
    layer, x = LadderNormalization(), np.array([[1.0], [5.0]])
    layer(x, training=True)
    layer(100 * x, training=True, update=False)
    np.testing.assert_allclose(array(layer(np.array([[7.0]]))), [[2]])


def test_a_constant_column_is_finite_in_float16():
    layer = LadderNormalization(dtype="mixed_float16")
    np.testing.assert_array_equal(array(layer(np.ones((4, 2)), training=True)), 0)
