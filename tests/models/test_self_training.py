import keras
import numpy as np
import pytest
from keras.layers import Dense

import dnnuo_tf as dn
from tests.helpers import array, assert_same_weights, backbone, blobs, fit

X, Y, TRUTH = blobs()


def after_training(make):
    keras.utils.set_random_seed(0)
    network = backbone()
    fit(make(network), X, Y, keras.optimizers.SGD(0.5), batch_size=12, shuffle=False)
    return network


def test_unadjusted_soft_labels_give_no_gradient():
    plain = after_training(dn.Supervised)
    assert_same_weights(
        plain, after_training(lambda n: dn.PseudoLabeling(n, 5, 1, 0)), 1e-4
    )
    rounded = after_training(lambda n: dn.PseudoLabeling(n, 5, 3, 0))
    assert np.abs(plain.get_weights()[0] - rounded.get_weights()[0]).max() > 0.01


def test_weight_and_rounding_ramp_up():
    cost, p = (
        dn.layers.PseudoLabelCost(2, sharpness=3, ramp_steps=2),
        np.array([[0.8, 0.2]]),
    )
    for weight, exponent in (0, 1), (1, 2), (2, 3), (2, 3):
        cost([p, p], training=True)
        label = p**exponent / np.sum(p**exponent)
        assert array(cost.losses[0]) == pytest.approx(
            -weight * np.sum(label * np.log(p)), 1e-5
        )


def test_co_training_costs_each_view_against_the_label_and_the_joint_guess():
    views = [X[:, :2], X[:, 2:]]
    networks = [backbone(width=2), backbone(width=4)]
    each = np.array([array(n(x)) for n, x in zip(networks, views, strict=True)])
    joint = each.prod(axis=0) / each.prod(axis=0).sum(axis=1, keepdims=True)
    model = dn.CoTraining(networks, ramp_steps=0)
    logs = fit(model, views, Y, keras.optimizers.SGD(0.0), batch_size=48)
    agreement = -np.sum(joint * np.log(each), axis=-1).mean()
    assert logs["agreement"][0] == pytest.approx(agreement, 1e-4)
    supervised = -np.log(each[:, range(12), Y[:12]]).mean()
    assert logs["loss"][0] == pytest.approx(supervised + agreement, 1e-4)
    np.testing.assert_allclose(
        model.predict(views, verbose=0), each.mean(axis=0), atol=1e-5
    )


def test_stacked_pretraining_moves_each_hidden_layer_once_and_not_the_output():
    model = dn.StackedDenoising(backbone(Dense(4, "relu")), pretrain_epochs=1)
    changes = []
    for _ in range(2):
        before = model.backbone.get_weights()[::2]
        fit(model, X, Y, keras.optimizers.SGD(0.0))
        after = model.backbone.get_weights()[::2]
        changes.append(list(map(np.array_equal, before, after, strict=True)))
    assert changes == [[False, False, True], [True, True, True]]


def test_a_backbone_of_logits_trains_as_one_of_probabilities():
    networks = []
    for from_logits in False, True:
        keras.utils.set_random_seed(0)
        networks.append(
            keras.Sequential([Dense(3, None if from_logits else "softmax")])
        )
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits)
        fit(dn.PseudoLabeling(networks[-1], ramp_steps=0), X, Y, "sgd", loss)
    assert_same_weights(*networks, 1e-5)
