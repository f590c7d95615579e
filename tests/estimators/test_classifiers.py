import pickle
import random

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dnnuo_tf as dn
from dnnuo_tf.inputs.backbone import feature_extractor
from dnnuo_tf.training.auto import resolve_recipe
from tests.helpers import blobs

X, Y, TRUTH = blobs(60)
# Tracing takes most of a fit's time, and grows with the number of levels.
SHALLOW = resolve_recipe("ladder-auto", X.shape, Y).replace(
    network_options={"widths": [32]},
    options={"noise_std": [0.1, 0, 0], "denoising_weights": [0, 0, 0.1]},
    epochs=1,
)


def quick(**options):
    return dn.DNNUOClassifier(**{"epochs": 1, "random_state": 0, **options})


@parametrize_with_checks(
    [dn.DNNUOClassifier(epochs=1), dn.LadderClassifier(recipe=SHALLOW)],
    expected_failed_checks=lambda _: {
        "check_classifiers_classes": "-1 means unlabelled",
        "check_sample_weight_equivalence_on_dense_data": "a copy is also a neighbour",
        "check_sample_weight_equivalence_on_sparse_data": "a copy is also a neighbour",
    },
)
def test_scikit_learn_conventions(estimator, check):
    # Optimising each of these many graphs would take longer than running it.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        check(estimator)
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def test_every_mark_of_an_unlabelled_row_gives_one_result():
    state = random.getstate()
    expected = quick().fit(X, Y).predict_proba(X)
    assert random.getstate() == state
    names = np.array(["a", "b", "c", None])[Y]
    for y in (
        np.where(Y < 0, np.nan, Y),
        pd.Series(names),
        [name or -1 for name in names],
    ):
        model = quick().fit(X, y)
        np.testing.assert_array_equal(model.predict_proba(X), expected)
        assert model.score(X, y) == 1
    assert model.classes_.tolist() == ["a", "b", "c"]


def test_a_dataframe_with_text_and_gaps_survives_clone_and_pickle():
    table = pd.DataFrame({"n": np.where(np.arange(60) % 5, X[:, 5], np.nan)})
    table["town"] = pd.Categorical(np.array(["x", "y", "z"])[TRUTH])
    model = pickle.loads(pickle.dumps(clone(quick()).fit(table, Y)))
    assert model.score(table, TRUTH) == 1
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table.rename(columns={"n": "m"}))


def test_in_a_pipeline():
    assert make_pipeline(StandardScaler(), quick()).fit(X, Y).score(X, TRUTH) == 1


def test_choosing_the_weight_holds_out_whole_groups():
    groups = np.arange(60) // 3 % 2
    search = dn.choose_weight(quick(), X, Y, [0, 1], groups=groups, folds=2)
    for train, test in search.cv:
        assert not set(groups[train]) & set(groups[test])
        assert (Y[test] >= 0).all() and (Y[train] < 0).any()
    recipe = search.best_estimator_.classifier_.notes["recipe"]
    assert recipe["options"]["weight"] == search.best_params_["weight"]


@pytest.mark.parametrize("trainable", [False, True])
def test_a_backbone_is_copied_and_runs_once_if_frozen(trainable, monkeypatch):
    backbone = keras.Sequential(
        [keras.Input((6,)), keras.layers.Dense(5, name="pretrained")]
    )
    backbone.trainable = trainable
    before, seen, call = backbone.get_weights()[0], [], keras.layers.Dense.call

    def counted(self, inputs, training=None):
        seen.append(inputs.shape[0] if self.name == "pretrained" else 0)
        return call(self, inputs)

    monkeypatch.setattr(keras.layers.Dense, "call", counted)
    model = quick(backbone=backbone).fit(X, Y)
    assert trainable or len([*filter(None, seen)]) == 1
    np.testing.assert_array_equal(backbone.get_weights()[0], before)
    used = model.classifier_.model.get_layer("backbone").get_weights()[0]
    assert np.array_equal(used, before) != trainable
    assert model.score(X, TRUTH) > 0.9


def test_constant_columns_and_copies_of_rows_give_finite_probabilities():
    x = np.tile([[1, 0, 5], [1, 1, 5]], (20, 1)).astype("float16")
    probabilities = quick().fit(x, [0, 1] + [-1] * 38).predict_proba(x[:1])
    np.testing.assert_allclose(probabilities, [[1, 0]], atol=0.1)


def test_a_backbones_adapted_normalization_is_kept():
    normalization = keras.layers.Normalization()
    normalization.adapt(X + 100)
    backbone = keras.Sequential(
        [keras.Input((6,)), normalization, keras.layers.Dense(5)]
    )
    copy = feature_extractor(backbone, (6,))
    np.testing.assert_allclose(copy(X), backbone(X), rtol=1e-5)


def test_with_a_trainable_backbone_the_labels_alone_are_alone(monkeypatch):
    backbone = keras.Sequential([keras.Input((6,)), keras.layers.Dense(5)])
    pools, fit = [], dn.DNNUO.fit

    def noted(self, batches, **options):
        pools.append(len(batches.pool))
        return fit(self, batches, **options)

    monkeypatch.setattr(dn.DNNUO, "fit", noted)
    dn.training.train_classifier(
        X, Y, backbone=backbone, epochs=1, adjust=dn.training.Recipe.labels_only
    )
    assert pools == [12]
