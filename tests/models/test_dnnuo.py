import keras
import numpy as np
import pytest
from keras import layers

import dnnuo_tf as dn
from tests.helpers import assert_same_weights, backbone, blobs, fit

X, Y, TRUTH = blobs()


def twins():
    return [
        (
            keras.utils.set_random_seed(1),
            backbone(layers.BatchNormalization(), layers.Dropout(0.3, seed=1)),
        )[1]
        for _ in range(2)
    ]


@pytest.mark.parametrize("labeled", [48, 12])
def test_zero_weight_is_the_bare_backbones_training(labeled):
    bare, wrapped = twins()
    model = dn.DNNUO(wrapped, taps=wrapped.layers[2].name, weight=0)
    size = 20 if labeled == 48 else 12
    fit(
        model,
        X,
        np.where(np.arange(48) < labeled, TRUTH, -1),
        batch_size=size,
        shuffle=False,
    )
    fit(
        bare,
        X[:labeled],
        TRUTH[:labeled],
        batch_size=size,
        shuffle=False,
        epochs=48 // labeled,
    )
    assert_same_weights(bare, wrapped, 1e-4)


@pytest.mark.parametrize("make", [dn.DNNUO, dn.PseudoLabeling])
def test_a_confidently_wrong_row_gets_a_gradient(make):
    model = make(backbone(), weight=0)
    model.backbone.layers[-1].bias.assign([60, 0, 0])
    fit(model, X, np.where(Y > 0, Y, -1), keras.optimizers.SGD(1.0), batch_size=48)
    assert model.backbone.layers[-1].bias.numpy()[0] == pytest.approx(59, abs=1e-3)


def test_default_taps():
    assert dn.DNNUO(backbone(layers.Dense(4))).taps == ["fc1"]
    convolutional = [
        layers.Conv1D(2, 2),
        layers.Flatten(name="flat"),
        layers.Dense(3),
        layers.Softmax(),
    ]
    assert dn.DNNUO(keras.Sequential([keras.Input((6, 1)), *convolutional])).taps == [
        "flat"
    ]


def test_several_taps_in_a_nested_model_have_their_own_weights():
    inputs = keras.Input((6,))
    inner = keras.Sequential(
        [layers.Dense(5, name="a"), layers.Dense(4, name="b")], name="inner"
    )
    network = keras.Model(inputs, layers.Dense(3, "softmax")(inner(inputs)))
    before = network.get_weights()
    model = dn.DNNUO(network, taps=["a", "inner/b"], weight=[1, 0])
    logs = fit(model, X, Y)
    assert logs["auxiliary_inner_a"][0] > 0 == logs["auxiliary_inner_b"][0]
    assert [head.kernel.shape[0] for head in model.heads] == [5, 4]
    assert not any(map(np.allclose, before, network.get_weights(), strict=True))


def test_several_inputs():
    inputs = [keras.Input((2,)), keras.Input((4,))]
    hidden = layers.Dense(5)(layers.Concatenate()(inputs))
    model = dn.DNNUO(keras.Model(inputs, layers.Dense(3, "softmax")(hidden)))
    fit(model, [X[:, :2], X[:, 2:]], Y)
    np.testing.assert_allclose(model.target.mean.numpy(), X.mean(axis=0), atol=1e-5)


@pytest.mark.tensorflow
def test_a_keras_application(rng):
    base = keras.applications.MobileNet(
        (32, 32, 3), 0.25, include_top=False, weights=None, pooling="avg"
    )
    network = keras.Sequential(
        [keras.Input((32, 32, 3)), base, layers.Dense(3, "softmax")]
    )
    model = dn.DNNUO(network, dn.layers.PCATarget(2), taps="conv_pw_2_relu")
    assert (
        fit(model, rng.random((6, 32, 32, 3)), Y[9:15], batch_size=6)["auxiliary"][0]
        > 0
    )


def test_cached_live_and_given_targets_train_alike():
    target, results = dn.layers.PCATarget(2), []
    target.adapt(X)

    def dataset(**options):
        return dn.data.semi_supervised_dataset(
            X[:12], Y[:12], X, 16, shuffle=False, **options
        )

    for layer, data in [
        (target, dataset()),
        (target, dataset().map(lambda x, y: (x, y))),
        (None, dataset(targets=target.transform(X))),
    ]:
        keras.utils.set_random_seed(0)
        results.append(backbone())
        model = dn.DNNUO(results[-1], layer)
        model.build({"labeled": (None, 6), "targets": (None, 2)})
        fit(model, data)
        assert_same_weights(results[0], results[-1], 1e-4)


def test_fixed_targets_are_computed_once_by_a_frozen_model():
    calls = []

    class Teacher(layers.Dense):
        def call(self, x, training=None):
            calls.append(x.shape[0])
            return super().call(x)

    model = dn.DNNUO(backbone(), Teacher(2))
    fit(model, X, Y, epochs=3, batch_size=16)
    assert calls == [48]
    assert not model.target.trainable_weights


def test_bad_arguments():
    frozen = backbone()
    frozen.layers[0].trainable = False
    with pytest.raises(ValueError, match="teach nothing"):
        dn.DNNUO(frozen, taps="fc1")
    with pytest.raises(ValueError, match="fc1"):
        dn.DNNUO(backbone(), taps="fc9")
    with pytest.raises(ValueError, match="one for each tap"):
        dn.DNNUO(backbone(), weight=[1, 2])
    with pytest.raises(TypeError, match="Functional or Sequential"):
        dn.DNNUO(layers.Dense(3))
    with pytest.raises(ValueError, match="bring its own"):
        fit(dn.DNNUO(backbone(), None), X, Y)
