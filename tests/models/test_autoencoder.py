import keras
import numpy as np
import pytest
import scipy.linalg
from keras import layers

import dnnuo_tf as dn
from dnnuo_tf.models.devices import most_steps_a_call
from tests.helpers import JIT, array, blobs, fit

X = blobs()[0]


def converge(model, x, steps=1500, rate=0.02):
    schedule = dn.training.LateLinearDecay(rate, steps, 0.8)
    model.compile(
        keras.optimizers.Adam(schedule),
        "mse",
        steps_per_execution=most_steps_a_call(model),
    )
    model.fit(np.resize(x, (128 * steps, x.shape[1])), batch_size=128, verbose=0)
    return model


@pytest.mark.parametrize("tied", [False, True])
def test_a_linear_bottleneck_spans_the_principal_subspace(tied, rng):
    x = (
        rng.normal(size=(512, 5))
        * [3, 2, 0.7, 0.5, 0.3]
        @ np.linalg.qr(rng.normal(size=(5, 5)))[0]
    )
    model = converge(dn.Autoencoder([layers.Dense(2)], tied=tied), x, 500)
    axes = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[2][:2]
    outputs = model.predict(x, verbose=0)
    span = np.linalg.svd(outputs - outputs.mean(axis=0), full_matrices=False)[2][:2]
    assert scipy.linalg.subspace_angles(axes.T, span.T).max() < 0.02
    assert len(model.trainable_weights) == 4 - tied


def optimal(noisy, mean=1.0, prior=2.0**2, noise=1.0):
    return (noise * mean + prior * noisy) / (prior + noise)


def test_a_denoiser_of_gaussian_data_is_the_closed_form_optimum(rng):
    model = dn.Autoencoder(
        [layers.Dense(2)], corruption=dn.layers.Corruption("gaussian", 1)
    )
    converge(model, rng.normal(1, 2, (20_000, 1)), 500)
    probe = np.linspace(-3, 5, 9)[:, None]
    np.testing.assert_allclose(
        model.predict(probe, verbose=0), optimal(probe), atol=0.06
    )


def test_so_is_a_trained_gaussian_combinator(rng):
    inputs = keras.Input((1,))
    model = keras.Model(inputs, dn.layers.LadderCombinator()([inputs, 0 * inputs]))
    clean = rng.normal(1, 2, (100_000, 1))
    model.compile(
        keras.optimizers.Adam(dn.training.LateLinearDecay(0.05, 400, 0.8)), "mse"
    )
    model.fit(clean + rng.normal(size=clean.shape), clean, batch_size=250, verbose=0)
    probe = np.linspace(-3, 5, 9)[:, None]
    np.testing.assert_allclose(
        model.predict(probe, verbose=0), optimal(probe), atol=0.06
    )


def test_penalties_have_their_formulas():
    x = np.tile(X, (200, 1))
    model = dn.Autoencoder([layers.Dense(3)], sparsity=2, contraction=3)
    logs = fit(model, x, optimizer=keras.optimizers.SGD(0.0), batch_size=len(x))
    assert logs["sparsity"][0] == pytest.approx(
        2 * np.abs(model.encode(X)).sum(1).mean(), 1e-3
    )
    jacobian = model.encoder.get_weights()[0]
    assert logs["contraction"][0] == pytest.approx(3 * np.sum(jacobian**2), 0.05)


@pytest.mark.parametrize("kind", ["gaussian", "salt", "masking"])
def test_a_convolutional_encoder_is_mirrored(kind, rng):
    x = rng.random((8, 7, 9, 2), "float32")
    encoder = [
        layers.Conv2D(3, 3, 2, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(4),
    ]
    model = dn.Autoencoder(encoder, corruption=dn.layers.Corruption(kind), tied=True)
    fit(model, x)
    outputs = model.predict(x, verbose=0)
    assert model.evaluate(x, verbose=0) == pytest.approx(
        np.mean((outputs - x) ** 2), 1e-4
    )
    np.testing.assert_allclose(array(model.inference_model()(x)), outputs, atol=1e-5)
    assert outputs.min() < 0


def test_a_given_decoder_must_restore_the_shape():
    assert fit(dn.Autoencoder([layers.Dense(2)], [layers.Dense(6)]), X)["loss"][0] > 0
    with pytest.raises(ValueError, match="shape"):
        fit(dn.Autoencoder([layers.Dense(2)], [layers.Dense(5)]), X)


@pytest.mark.tensorflow
def test_a_chain_samples_a_mixture_and_fills_in_a_gap(rng):
    centres = np.array([[-1.0, -1], [1, 1]])
    x = centres[(rng.random(20_000) < 0.7).astype(int)] + rng.normal(
        0, 0.3, (20_000, 2)
    )
    model = dn.GenerativeStochasticNetwork(
        [layers.Dense(32, "relu"), layers.Dense(32, "relu")],
        corruption=dn.layers.Corruption("gaussian", 0.55),
    )
    converge(model, x, 3000, 0.01)
    samples = model.sample(np.tile(centres[0], (2000, 1)), steps=200)
    upper = samples.sum(axis=1) > 0
    assert upper.mean() == pytest.approx(0.7, abs=0.08)
    np.testing.assert_allclose(samples[upper].mean(axis=0), 1, atol=0.08)
    np.testing.assert_allclose(samples[upper].std(axis=0), 0.3, atol=0.08)

    filled = model.sample(np.tile([-1.0, 0], (500, 1)), steps=30, known=[True, False])
    np.testing.assert_array_equal(filled[:, 0], -1)
    assert np.median(filled[:, 1]) == pytest.approx(-1, abs=0.15)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_contraction_through_max_pooling_compiles_in_mixed_precision(policy, rng):
    keras.config.set_dtype_policy(policy)
    encoder = [layers.Conv2D(2, 3, activation="tanh"), layers.MaxPooling2D(2)]
    model = dn.Autoencoder(encoder, contraction=1.0)
    model.compile("adam", jit_compile=JIT)
    logs = model.fit(rng.random((8, 6, 6, 1), "float32"), verbose=0).history
    assert 0 < logs["contraction"][0] < np.inf
