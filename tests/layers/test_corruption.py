import keras
import numpy as np
import pytest
import scipy.stats

from dnnuo_tf.layers import Corruption, noise
from tests.helpers import array

ZEROS = np.zeros((400, 500), "float32")


def draws(layer, count):
    return np.stack([array(layer(ZEROS, training=True)) for _ in range(count)])


def test_gaussian_noise_is_normal():
    values = draws(Corruption("gaussian", 2.5, seed=1), 5).ravel() / 2.5
    error = values.size**-0.5
    assert abs(values.mean()) < 4 * error
    assert abs(values.var() - 1) < 4 * 2**0.5 * error
    assert abs(scipy.stats.skew(values)) < 4 * 6**0.5 * error
    assert abs(scipy.stats.kurtosis(values)) < 4 * 24**0.5 * error
    assert scipy.stats.kstest(values, "norm").pvalue > 1e-3
    assert 4 < np.abs(values).max() < 6


def test_the_quantile_is_accurate_to_the_ends_of_the_uniform_values():
    half = 1 - np.geomspace(2.0**-24, 1, 10_000).astype("float32")
    u = np.r_[-half, half]
    found = array(noise.normal_quantile(keras.ops.convert_to_tensor(u)))
    exact = scipy.stats.norm.ppf((1 + u.astype(float)) / 2)
    np.testing.assert_allclose(found, exact, rtol=0, atol=0.005)


@pytest.mark.parametrize("power", [1, 2])
def test_noise_is_independent_across_rows_units_steps_and_layers(power):
    first, second = (draws(Corruption(seed=seed), 4) ** power for seed in (1, 2))
    pairs = [(first, second), (first[1:], second[:-1])]
    pairs += [
        (first, np.roll(first, lag, axis)) for axis in range(3) for lag in (1, 2, 3)
    ]
    for a, b in pairs:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4.5 / (a.size / 2) ** 0.5


def test_no_step_is_a_shifted_copy_of_another():
    a, b = np.fft.rfft(draws(Corruption("gaussian", 1, seed=3), 2).reshape(2, -1))
    correlations = np.fft.irfft(a * b.conj()) / ZEROS.size
    assert np.abs(correlations).max() < 6 / ZEROS.size**0.5


def test_a_seed_repeats_the_sequence():
    np.testing.assert_array_equal(
        draws(Corruption(seed=4), 2), draws(Corruption(seed=4), 2)
    )


def test_salt_zeroes_without_rescaling():
    values = array(Corruption("salt", 0.3)(ZEROS + 2, training=True))
    assert set(np.unique(values)) == {0, 2}
    assert np.mean(values == 0) == pytest.approx(0.3, abs=0.005)


def test_masking_appends_its_mask():
    layer = Corruption("masking", 0.3)
    values, mask = np.split(array(layer(ZEROS + 2, training=True)), 2, axis=-1)
    np.testing.assert_array_equal(values, 2 * mask)
    assert mask.mean() == pytest.approx(0.7, abs=0.005)
    np.testing.assert_array_equal(array(layer(np.array([[3.0, 4.0]]))), [[3, 4, 1, 1]])
    assert layer(keras.Input((5, 3))).shape == (None, 5, 6)


@pytest.mark.parametrize("kind", ["gaussian", "salt"])
def test_inference_is_clean(kind):
    np.testing.assert_array_equal(array(Corruption(kind)(ZEROS + 1)), 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("pepper",), "kind"),
        (("salt", 1.5), "probability"),
        (("gaussian", -1), "level"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        Corruption(*arguments)
