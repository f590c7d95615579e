import keras
import numpy as np
import pytest

from dnnuo_tf.layers import AuxiliaryHead
from tests.helpers import array


def term(head, hidden, target, kernel):
    head([hidden, target])
    head.kernel.assign(kernel)
    np.testing.assert_array_equal(array(head([hidden, target])), array(hidden))
    return float(array(head.losses[0]))


def test_hand_computed_term():
    hidden, target = np.array([[1.0, 2], [3, 4]]), np.array([[0.0, 0], [3, 2]])
    assert term(AuxiliaryHead(3.0), hidden, target, np.eye(2)) == 3 / 2 * (5 + 4) / 2


def test_feature_maps_are_flattened_or_averaged():
    hidden, target = np.arange(4.0).reshape(1, 2, 2, 1), np.zeros((1, 1))
    assert term(AuxiliaryHead(2), hidden, target, np.ones((4, 1))) == 36
    assert term(AuxiliaryHead(2, "average"), hidden, target, np.ones((1, 1))) == 2.25


def test_padding_of_a_sequence_is_ignored():
    tokens, target = keras.Input((None,), dtype="int32"), keras.Input((2,))
    hidden = keras.layers.Embedding(5, 3, mask_zero=True)(tokens)
    model = keras.Model([tokens, target], AuxiliaryHead()([hidden, target]))
    terms = []
    for row in [1, 2], [1, 2, 0, 0]:
        model([np.array([row]), np.ones((1, 2))])
        terms.append(array(model.losses[0]))
    np.testing.assert_allclose(*terms, rtol=1e-5)


def test_targets_keep_their_precision_in_bfloat16():
    head = AuxiliaryHead(2, dtype="mixed_bfloat16")
    assert term(head, np.zeros((1, 1)), np.array([[1001.0]]), [[0.0]]) == 1001**2


def test_weight_changes_between_compiled_epochs_and_is_logged():
    inputs, head = keras.Input((2,)), AuxiliaryHead(name="side")
    model = keras.Model(inputs, keras.layers.Dense(1)(head([inputs, inputs])))
    model.compile(keras.optimizers.SGD(0.0), "mse")
    change = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, logs: setattr(head, "weight", 1 + 2 * epoch)
    )
    x, y = np.ones((8, 2)), np.ones(8)
    logs = model.fit(x, y, epochs=2, callbacks=[change], verbose=0).history
    assert logs["side"][1] == pytest.approx(3 * logs["side"][0])
    assert np.diff(logs["loss"]) == pytest.approx(np.diff(logs["side"]), rel=1e-4)
    model.predict(x, verbose=0)
    scores = model.evaluate(x, y, verbose=0, return_dict=True)
    assert scores["side"] == pytest.approx(logs["side"][1])


def test_bad_input():
    with pytest.raises(ValueError, match="weight"):
        AuxiliaryHead(float("nan"))
    with pytest.raises(ValueError, match=r"\[h, target\]"):
        AuxiliaryHead()(np.ones((2, 3)))
    with pytest.raises(ValueError, match="components"):
        AuxiliaryHead()([np.ones((2, 3)), np.ones((2, 3, 4))])
