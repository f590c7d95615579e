"""Raw data, as users bring it, to the right answers."""

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import load_iris

import dnnuo_tf as dn
from dnnuo_tf.training import train_classifier

TRUTH = np.arange(600) % 2
Y = np.where(np.arange(600) < 40, TRUTH, -1)
NOISE = np.random.default_rng(0).normal(size=(600, 3))
V = 6 * TRUTH + NOISE[:, 0]
DATES = pd.Timestamp("2024-01-20") + pd.to_timedelta((10 * V).round(), "D")
SECONDS = 1.7e9 + (10 * V).round()


@pytest.mark.parametrize(
    "v",
    [
        np.r_[V[:-1], 99_999],
        np.where(np.arange(600) % 31 == 30, -9999, V),
        V.astype(object),
        DATES,
        DATES.strftime("%d/%m/%Y"),
        SECONDS,
    ],
    ids=["an outlier", "sentinels", "objects", "dates", "typed dates", "Unix seconds"],
)
def test_one_column_separates_the_classes(v):
    table = pd.DataFrame({"v": v, "a": NOISE[:, 1], "b": NOISE[:, 2]})
    assert dn.DNNUOClassifier(random_state=0).fit(table, Y).score(table, TRUTH) > 0.95


def test_an_array_keeps_its_precision_and_loses_its_counter():
    x = np.c_[SECONDS, NOISE[:, 1:], np.argsort(np.argsort(TRUTH, kind="stable"))]
    model = dn.DNNUOClassifier(random_state=0).fit(x, Y)
    assert "counts the rows" in model.summary_.inputs["column 3"]
    assert model.score(x + np.array([0, 0, 0, 600]), TRUTH) > 0.95


def test_iris_with_an_id_is_iris_without_it():
    x, truth = load_iris(return_X_y=True, as_frame=True)
    y = dn.data.hide_labels(truth.to_numpy(), 15, 0)
    plain = train_classifier(x, y, seed=0, epochs=1)
    numbered = train_classifier(x.assign(Id=range(1, 151)), y, seed=0, epochs=1)
    np.testing.assert_array_equal(
        numbered.predict_proba(x.assign(Id=range(151, 301))), plain.predict_proba(x)
    )
    assert numbered.classes == [0, 1, 2]
    assert numbered.notes["summary"]["label_counts"] == [5, 5, 5]


def test_sparse_rows_are_dense_rows():
    x = np.maximum(np.c_[V - 3, 3 - V, NOISE[:, 1:]], 0)
    dense, sparse = (
        train_classifier(
            form, np.where(Y < 0, np.nan, Y), seed=0, epochs=1
        ).predict_proba(form)
        for form in (x, scipy.sparse.csr_array(x))
    )
    np.testing.assert_allclose(sparse, dense, atol=1e-4)


def test_an_idle_category_does_not_drown_a_vector(rng):
    truth = np.arange(600) % 10
    vectors = rng.normal(0, 0.4, (10, 300))[truth] + rng.normal(size=(600, 300))
    table = pd.DataFrame({"v": [*vectors], "c": rng.choice([*"abc"], 600)})
    model = dn.DNNUOClassifier(random_state=0)
    assert (
        model.fit(table, dn.data.hide_labels(truth, 30, 0)).score(table, truth) > 0.97
    )


def test_embedded_rows_that_are_scaled_as_they_are_read_give_the_same_model(
    rng, monkeypatch
):
    images = rng.normal(size=(60, 4, 4, 3)) + TRUTH[:60, None, None, None]
    backbone = keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Flatten()])

    def answers():
        model = train_classifier(images, Y[:60], backbone=backbone, seed=0, epochs=1)
        return model.predict_proba(images)

    held = answers()
    monkeypatch.setattr("dnnuo_tf.inputs.prepared._MAX_HELD_EMBEDDED_VALUES", 0)
    np.testing.assert_allclose(answers(), held, atol=1e-4)
