import keras
import numpy as np
import pytest
from keras import layers

import dnnuo_tf as dn
from dnnuo_tf.numerics.shares import evening_weights
from tests.helpers import EAGER, LOSS, assert_same_weights, blobs, fit, ladder

X, Y, TRUTH = blobs()


@pytest.mark.parametrize(
    ("shape", "encoder"),
    [
        (
            (11, 9, 2),
            lambda: [
                layers.ZeroPadding2D(1),
                layers.Conv2D(3, 3, strides=2, activation="relu"),
                layers.MaxPooling2D(2),
                layers.Flatten(),
                layers.Dense(3, "softmax"),
            ],
        ),
        (
            (13, 2),
            lambda: [
                layers.Conv1D(3, 3, dilation_rate=2, activation="relu"),
                layers.Flatten(),
                layers.Dense(3, "softmax"),
            ],
        ),
        (
            (13, 2),
            lambda: [
                layers.Conv1D(3, 4, strides=3, padding="same", activation="tanh"),
                layers.AveragePooling1D(2, padding="same"),
                layers.GlobalAveragePooling1D(),
                layers.Activation("softmax"),
            ],
        ),
    ],
)
def test_convolutional_ladders_move_every_weight_and_fold(shape, encoder, rng):
    x, model = (
        rng.normal(size=(48, *shape)),
        dn.LadderNetwork(encoder(), adversarial_weight=1),
    )
    model.build(x.shape)
    before = [w.numpy().copy() for w in model.trainable_weights]
    fit(model, x, Y, batch_size=8)
    after = [w.numpy() for w in model.trainable_weights]
    assert not any(map(np.array_equal, before, after, strict=True))
    assert model.denoise(x).shape == x.shape
    folded = model.inference_model().predict(x, verbose=0)
    np.testing.assert_allclose(folded, model.predict(x, verbose=0), atol=1e-4)


@pytest.mark.parametrize(
    ("weights", "levels"), [([1, 0, 0], 3), ([0, 1, 0], 2), ([0, 0, 1], 1), (0, 0)]
)
def test_no_decoder_level_is_built_that_no_cost_needs(weights, levels):
    model = ladder(denoising_weights=weights)
    model.build(X.shape)
    assert len(model.decoder) == levels


def test_zero_weights_are_a_supervised_baseline_blind_to_unlabelled_rows():
    models = []
    for x in X, np.where(Y[:, None] < 0, 99, X):
        keras.utils.set_random_seed(0)
        models.append(ladder(denoising_weights=0))
        fit(models[-1], x, Y, keras.optimizers.Adam(0.05), batch_size=6, epochs=2)
    for a, b in zip(*(m.encoder for m in models), strict=True):
        assert_same_weights(a, b)
    assert np.mean(models[0].predict(X, verbose=0).argmax(axis=1) == TRUTH) > 0.9


@pytest.mark.parametrize(("values", "expected"), [(2000, 1000), (98, 125)])
def test_default_weights_follow_the_size_of_a_level(values, expected):
    model = ladder()
    model.build((None, values))
    assert [cost.weight for cost in model.costs] == pytest.approx([expected, 0.08, 0.1])


def test_results_do_not_depend_on_the_batch():
    model = ladder(combinator="sigmoid")
    fit(model, X, Y)
    for method in model.predict_on_batch, model.denoise, model.features:
        np.testing.assert_allclose(method(X[:1]), method(X)[:1], atol=1e-5)
    assert model.features(X, 1).shape == (48, 8)


def test_a_last_batch_of_one_does_not_blow_up():
    model = ladder(combinator="sigmoid")
    model.compile("adam", LOSS, **EAGER)
    usual = model.train_on_batch(X, TRUTH, return_dict=True)["loss"]
    assert (
        model.train_on_batch(X[:1], TRUTH[:1], return_dict=True)["loss"] < 100 * usual
    )


def test_it_learns_to_denoise_with_no_labels(rng):
    model = ladder(noise_std=[0.6, 0.1, 0.1], denoising_weights=[1, 0, 0])
    fit(
        model,
        X,
        None,
        keras.optimizers.Adam(0.05),
        None,
        True,
        batch_size=48,
        epochs=60,
    )
    noisy = X + rng.normal(0, 0.6, X.shape)
    assert np.mean((model.denoise(noisy) - X) ** 2) < 0.5 * 0.6**2


def test_a_targets_weight_follows_its_schedule():
    model = ladder(target=dn.layers.SpectralTarget(2))
    fade = dn.training.WeightSchedule(model.heads[0], lambda epoch: 1 - epoch)
    first, last = fit(model, X, Y, epochs=2, callbacks=[fade])["auxiliary"]
    assert first > 0 == last


def test_adversarial_rows_move_by_the_radius_toward_another_class():
    model = ladder(adversarial_weight=1, adversarial_radius=0.05)
    fit(model, X, Y)
    moved = keras.ops.convert_to_numpy(model._adversary(model._infer(X)))
    assert np.median(np.linalg.norm(moved - X, axis=1)) == pytest.approx(0.05, rel=1e-2)
    before, after = (np.sort(model.predict_on_batch(x)) for x in (X, moved))
    assert np.mean(after[:, -1] / after[:, -2] < before[:, -1] / before[:, -2]) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"denoising_weights": [1, 1]}, "3 in all"),
        ({"noise_std": -1}, "noise_std"),
        ({"combinator": "x"}, "combinator"),
        ({"normalization": "x"}, "normalization"),
        ({"target_weight": 1, "target_level": 0}, "target_level"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        ladder(**options)


def test_bad_encoders():
    with pytest.raises(TypeError, match="Dropout"):
        dn.LadderNetwork([layers.Dropout(0.1), layers.Dense(2)])
    with pytest.raises(ValueError, match="must end"):
        dn.LadderNetwork([layers.Dense(2), layers.Flatten()])


def uneven_pool(rng):
    """95 to 5, with 10 labels each. The common class varies most along other axes."""
    truth = rng.permutation(np.arange(1000) < 50).astype(int)
    x = rng.normal(size=(1000, 6)) * [0.25, 1, 1, 0.3, 0.3, 0.3]
    x[:, 0] += 2 * truth
    return x.astype("float32"), dn.data.hide_labels(truth, 20, 0), truth


def test_an_uneven_pool_is_not_split_evenly(rng):
    (x, y, truth), model = uneven_pool(rng), ladder(seed=0)
    fit(
        model, x, y, keras.optimizers.Adam(0.02), compiled=True, epochs=8, batch_size=50
    )
    assert np.mean(model.predict_on_batch(x).argmax(axis=1) == truth) > 0.98


@pytest.mark.tensorflow
def test_an_uneven_stream_is_named_and_leaves_the_labelled_rows_statistics(rng):
    (x, y, _), model = uneven_pool(rng), ladder(seed=0)
    batches = dn.data.semi_supervised_dataset(x[y >= 0], y[y >= 0], x, 200, seed=0)
    with pytest.warns(UserWarning, match="other shares"):
        fit(model, batches.map(lambda x, y: (x, y)), None, keras.optimizers.Adam(0.05))
    first = model.encoder[0]
    expected = x[y >= 0].mean(axis=0) @ first.steps[0].kernel.numpy()
    np.testing.assert_allclose(first.normalization.moving_mean, expected, atol=1e-4)


def test_only_an_uneven_pool_is_reweighted(rng):
    x, y, truth = uneven_pool(rng)
    weights = evening_weights(x[y >= 0], y[y >= 0], x)
    assert np.average(truth, weights=weights) == pytest.approx(0.5, abs=0.1)
    assert evening_weights(X[:12], Y[:12], X) is None


def test_a_regressor_reaches_targets_far_from_zero():
    truth = 126 + 10 * X[:, :1]
    y = np.where(np.arange(48)[:, None] < 30, truth, np.nan)
    model = dn.LadderNetwork([layers.Dense(8, "relu"), layers.Dense(1)], 0.1, seed=0)
    fit(model, X, y, keras.optimizers.Adam(0.03), "mse", True, epochs=60, batch_size=48)
    assert np.abs(model.predict_on_batch(X) - truth).mean() < 2.5
    with pytest.raises(ValueError, match="no activation"):
        fit(dn.LadderNetwork([layers.Dense(1, "relu")]), X, y, loss="mse")
