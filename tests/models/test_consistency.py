import keras
import numpy as np
import pytest
from keras import layers

import dnnuo_tf as dn
from tests.helpers import array, backbone, blobs, fit


def test_the_bar_is_lower_for_a_class_that_is_seldom_given():
    cost = dn.layers.ConfidenceCost(2.0, momentum=0.5)
    guess = np.array([[0.9, 0.1], [0.7, 0.3], [0.3, 0.7]], "float32")
    prediction = np.full((3, 2), [0.25, 0.75], "float32")
    cost.build([guess.shape] * 2)
    cost.confidence.assign(0.8)
    cost.shares.assign([0.6, 0.4])
    cost([prediction, guess], training=True)
    # The bars are 0.8 and 0.53, so the second row does not count.
    assert array(cost.losses[0]) == pytest.approx(-2 * np.log(0.25 * 0.75) / 3)
    assert cost.confidence.numpy() == pytest.approx((0.8 + 2.3 / 3) / 2)
    np.testing.assert_allclose(cost.shares.numpy()[0], (0.6 + 1.9 / 3) / 2, rtol=1e-6)


def test_it_learns_a_cue_that_only_unlabelled_rows_show(rng):
    truth = np.arange(400) % 2
    x = np.repeat(2.0 * truth[:, None] - 1, 2, 1) + rng.normal(0, 0.1, (400, 2))
    x[:20, 1], y = 0, np.where(np.arange(400) < 20, truth, -1)
    accuracies = []
    for weight in 0, 1:
        dense = layers.Dense(2, "softmax", kernel_initializer="zeros")
        model = dn.Consistency(
            keras.Sequential([dense]),
            strong=layers.Dropout(0.5),
            weight=weight,
            momentum=0.5,
        )
        fit(model, x, y, keras.optimizers.Adam(0.1), compiled=True, epochs=4)
        accuracies.append(
            np.mean(model.predict_on_batch(x[20:] * [0, 1]).argmax(1) == truth[20:])
        )
    assert accuracies[0] < 0.6 < 0.99 < accuracies[1]


def test_kerass_augmentations_train_save_and_are_not_exported(rng, tmp_path):
    x, y = rng.random((12, 8, 8, 1), "float32"), np.r_[0, 1, 0, 1, [-1] * 8]
    network = keras.Sequential([layers.Flatten(), layers.Dense(2, "softmax")])
    strong = keras.Sequential(
        [layers.RandomTranslation(0.2, 0.2), layers.RandomErasing()]
    )
    model = dn.Consistency(network, weak=layers.RandomFlip(), strong=strong)
    fit(model, x, y, batch_size=4, compiled=True)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_array_equal(loaded.cost.shares.numpy(), model.cost.shares.numpy())
    assert len(loaded.inference_model().variables) == 2


def test_an_augmentation_must_be_a_layer():
    with pytest.raises(TypeError, match="must be layers"):
        dn.Consistency(backbone(), strong=lambda x: x)


def test_each_pass_aside_has_its_own_noise_and_leaves_the_state():
    model, x = backbone(layers.Dropout(0.5, seed=1)), keras.ops.array(blobs()[0])
    before = [v.numpy().copy() for v in model.variables]
    first, second = (array(dn.models.call_aside(model, x)) for _ in range(2))
    assert all(
        map(np.array_equal, before, (v.numpy() for v in model.variables), strict=True)
    )
    own = array(model(x, training=True))
    assert not any(np.allclose(*pair) for pair in ((first, second), (first, own)))


@pytest.mark.skipif(keras.config.backend() != "jax", reason="only JAX needs this")
def test_geometric_augmentations_leave_the_step_compiled(rng):
    def compiled(*strong):
        network = keras.Sequential([layers.Flatten(), layers.Dense(2, "softmax")])
        model = dn.Consistency(network, strong=keras.Sequential(list(strong)))
        model.compile("adam", "sparse_categorical_crossentropy")
        return model

    model = compiled(layers.RandomTranslation(0.1, 0.1), layers.RandomRotation(0.1))
    logs = model.fit(rng.random((8, 6, 6, 3)), np.r_[0, 1, [-1] * 6], verbose=0).history
    assert model.jit_compile and np.isfinite(logs["loss"]).all()
    assert compiled(layers.RandAugment()).jit_compile
    assert not compiled(layers.Hashing(2)).jit_compile
