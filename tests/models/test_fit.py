import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.layers import Dense

import dnnuo_tf as dn
from tests.helpers import (
    CLASSIFIERS,
    EAGER,
    JIT,
    LOSS,
    MODELS,
    assert_same_weights,
    backbone,
    blobs,
    fit,
    ladder,
    python,
)

X, Y, TRUTH = blobs()


def dnnuo():
    return CLASSIFIERS["dnnuo"]()


def trained(x, y, make=dnnuo, **options):
    keras.utils.set_random_seed(0)
    model = make()
    fit(model, x, y, batch_size=16, **options)
    return model


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_compiled(name):
    model = MODELS[name]()
    loss, y = (LOSS, Y) if name in CLASSIFIERS else ("mse", None)
    model.compile(keras.optimizers.Adam(0.05), loss, jit_compile=JIT)
    logs = model.fit(X, y, batch_size=16, epochs=12, verbose=0).history
    assert np.isfinite(list(logs.values())).all()
    outputs = model.predict(X, batch_size=48, verbose=0)
    if name in CLASSIFIERS:
        assert np.mean(outputs.argmax(axis=1) == TRUTH) > 0.9
        np.testing.assert_allclose(outputs.sum(axis=1), 1, atol=1e-5)
    else:
        assert np.mean((outputs - X) ** 2) < 0.3 * X.var()


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("name", ["dnnuo", "ladder", "pseudo_labeling", "gsn"])
def test_mixed_precision_with_awkward_rows(name, policy):
    keras.config.set_dtype_policy(policy)
    x = np.tile(X[:3], (11, 1)) * [1, 1, 1, 1, 0, 0]
    model = MODELS[name]()
    logs = fit(model, x.astype("float16"), Y[:33], batch_size=16)
    assert np.isfinite([*logs["loss"], *model.predict(x[:1], verbose=0)[0]]).all()


def test_changing_hidden_labels_changes_nothing(rng):
    weights = np.where(Y < 0, rng.random(len(Y)) * 100, 1)
    plain = trained(X, Y)
    assert_same_weights(plain, trained(X, np.where(Y < 0, np.nan, Y)))
    assert_same_weights(plain, trained(X, Y, sample_weight=weights))
    assert_same_weights(plain, trained(X, Y, class_weight={-1: 50, 0: 1, 1: 1, 2: 1}))


def test_class_and_sample_weights_agree():
    by_class = trained(X, Y, class_weight={0: 5, 1: 1, 2: 0})
    assert_same_weights(
        by_class, trained(X, Y, sample_weight=np.array([5.0, 1, 0])[TRUTH])
    )
    assert not np.allclose(by_class.get_weights()[0], trained(X, Y).get_weights()[0])


def test_no_metric_sees_an_unlabelled_row_or_a_training_term():
    model = dnnuo()
    model.compile("adam", LOSS, metrics=["accuracy"], **EAGER)
    logs = model.fit(X, Y, validation_data=(X, Y), verbose=0).history
    assert set(logs) == {"loss", "accuracy", "auxiliary", "val_loss", "val_accuracy"}
    expected = model.evaluate(X[:12], Y[:12], verbose=0)
    assert model.evaluate(X, Y, verbose=0) == pytest.approx(expected)
    assert logs["val_loss"] + logs["val_accuracy"] == pytest.approx(expected)


def test_validation_split_holds_out_the_last_labelled_rows():
    model = trained(X, Y, validation_split=0.25)
    val_loss = model.history.history["val_loss"][0]
    assert val_loss == pytest.approx(model.evaluate(X[9:12], Y[9:12], verbose=0))
    rest = np.delete(np.arange(48), [9, 10, 11])
    assert_same_weights(model, trained(X[rest], Y[rest]))


def test_minus_one_is_a_value_in_regression_and_nan_is_unlabelled():
    def make():
        return dn.DNNUO(keras.Sequential([Dense(4), Dense(1)]))

    model = trained(X, Y, make, loss="mse")
    errors = (model.predict(X, verbose=0)[:, 0] - Y) ** 2
    assert model.evaluate(X, Y, verbose=0) == pytest.approx(errors.mean(), rel=1e-4)
    partial = np.where(Y < 0, np.nan, Y)
    assert model.evaluate(X, partial, verbose=0) == pytest.approx(
        errors[:12].mean(), rel=1e-4
    )


@pytest.mark.parametrize("mark", [np.nan, 0, -1])
def test_one_hot_labels_with_unlabelled_rows(mark):
    one_hot = np.where(Y[:, None] < 0, mark, np.eye(3)[TRUTH])
    model = trained(X, one_hot, loss="categorical_crossentropy", shuffle=False)
    assert_same_weights(model, trained(X, Y, shuffle=False), 1e-4)


@pytest.mark.parametrize(
    ("loss", "mark"),
    [("binary_crossentropy", -1), ("binary_crossentropy", np.nan), ("mse", np.nan)],
)
def test_the_known_entries_of_a_label_count(loss, mark):
    full = np.eye(3)[TRUTH]
    known = (np.arange(48) // 3 % 3)[:, None] == np.arange(3)
    y = np.where(known, full, mark)
    model = dn.Supervised(keras.Sequential([Dense(3, "sigmoid")]))
    model.compile(keras.optimizers.Adam(0.2), loss, metrics=["mae"])
    model.fit(X, y, batch_size=48, epochs=40, verbose=0)
    errors = np.abs(model.predict(X, verbose=0) - full)
    assert np.mean(errors < 0.5) > 0.97
    scores = model.evaluate(X, y, verbose=0, return_dict=True)
    assert scores["mae"] == pytest.approx(errors[known].mean(), rel=1e-3)


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return X[12 * index :][:12], Y[12 * index :][:12]


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.data.Dataset.from_tensor_slices((X, Y)).batch(12),
        Batches,
        lambda: (b for b in Batches()),
    ],
    ids=["tf.data", "PyDataset", "generator"],
)
def test_an_unlabelled_row_in_a_users_batch_is_an_error(make):
    model = dn.Supervised(backbone())
    model.compile("adam", LOSS, jit_compile=JIT)
    with pytest.raises(ValueError, match="semi_supervised_dataset"):
        model.fit(make(), verbose=0)
    with pytest.raises(ValueError, match="semi_supervised_dataset"):
        model.train_on_batch(X, Y)
    assert all(np.isfinite(w).all() for w in model.get_weights())


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, np.full(48, -1), "No row has a label"),
        (X, np.where(Y == 1, 1, -1), "±1"),
        (X, Y + 3 * (Y == 2), "from 0 to 2"),
        (X, Y - (Y < 0), "-2"),
        (X, Y[:40], "`x` has 48, `y` has 40"),
        (X, Y.astype(str), "must be numbers"),
        (X, None, "no labels"),
        (X * np.inf, Y, "infinite"),
        (X[:, :5], Y, r"\(6,\).*\(5,\)"),
    ],
)
def test_bad_data_is_refused_and_nothing_is_lost(x, y, message):
    model = dnnuo()
    with pytest.raises(ValueError, match=message):
        fit(model, x, y)
    assert not model.target.adapted


@pytest.mark.parametrize("culprit", ["denoising_1", "supervised"])
def test_nan_stops_training_with_the_terms_name(culprit):
    model = ladder()

    def loss(y, p):
        return keras.ops.sum(p**2, -1) * (np.nan if culprit == "supervised" else 1)

    if culprit != "supervised":
        model.build(X.shape)
        model.costs[1].weight = 3.4e38
    with pytest.raises(FloatingPointError, match=f"term `{culprit}` became"):
        fit(model, 100 * X, Y, loss=loss, batch_size=16, validation_data=(X, Y))


def test_stock_callbacks_drive_the_real_learning_rate(tmp_path):
    model, snapshots = dnnuo(), []
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 * (epoch == 0)),
        keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: snapshots.append(model.get_weights())
        ),
        keras.callbacks.EarlyStopping(patience=1),
        keras.callbacks.ModelCheckpoint(tmp_path / "m.keras"),
    ]
    fit(model, X, Y, epochs=9, validation_data=(X, Y), callbacks=callbacks)
    assert len(snapshots) == 2
    np.testing.assert_equal(*snapshots)
    assert_same_weights(model, keras.saving.load_model(tmp_path / "m.keras"))


def test_a_streamed_pool_adapts_the_target_and_trains():
    pool = tf.data.Dataset.from_tensor_slices(X)
    model = dnnuo()
    fit(model, dn.data.semi_supervised_dataset(X[:12], Y[:12], pool, 16), epochs=2)
    assert int(model.optimizer.iterations.numpy()) == 6
    np.testing.assert_allclose(model.target.mean.numpy(), X.mean(axis=0), atol=1e-5)


@pytest.mark.skipif(
    keras.config.backend() == "tensorflow", reason="for the other backends"
)
def test_arrays_train_without_tensorflow():
    code = """
import sys
sys.modules["tensorflow"] = None
from tests.helpers import *
print(len(fit(CLASSIFIERS["ladder"](), *blobs()[:2])))
"""
    assert python(code).strip() == "6"
