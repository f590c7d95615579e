"""What a fitted estimator says beside its predictions."""

import html.parser
import os
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.metrics import roc_auc_score

import dnnuo_tf as dn

RNG = np.random.default_rng(0)
TRUTH = np.arange(400) % 4
X = (5 * np.eye(6)[TRUTH] + RNG.normal(size=(400, 6))).astype("float32")
Y = np.where((np.arange(400) < 40) & (TRUTH < 3), TRUTH, -1)
SCRIPT = "<script>document.title='ran'</script>"


@pytest.fixture(scope="module")
def model():
    return dn.DNNUOClassifier(random_state=0).fit(X, np.r_[1, Y[1:]])


def test_transduction_and_doubt(model):
    assert model.transduction_[0] == 1
    assert np.mean((model.transduction_ == TRUTH)[TRUTH < 3]) > 0.97
    assert np.nanargmax(model.label_doubt_) == 0
    assert np.array_equal(np.isnan(model.label_doubt_), Y < 0)


def test_familiarity_finds_an_unlabelled_class_is_served_and_holds_no_row(
    model, tmp_path
):
    familiarity = model.familiarity(X)
    assert roc_auc_score(TRUTH < 3, familiarity) > 0.95
    assert (
        model.familiarity(X[:1] - 30)[0]
        < 0.05
        < 0.5
        < np.median(familiarity[TRUTH < 3])
    )
    served = tf.saved_model.load(model.export(tmp_path)).signatures["serving_default"](
        inputs=X
    )
    np.testing.assert_allclose(served["familiarity"], familiarity, atol=1e-4)
    np.testing.assert_allclose(
        served["probabilities"], model.predict_proba(X), atol=1e-5
    )
    layer, places = (
        model.classifier_.familiarity,
        model.classifier_.findings.guess.space.places,
    )
    stored = np.r_[layer.anchors.numpy(), layer.centres.numpy()]
    assert np.linalg.norm(stored[:, None] - places, axis=-1).min() > 0.01


def test_a_pickle_holds_no_row(model):
    content = pickle.dumps(model)
    assert X[7].tobytes() not in content
    np.testing.assert_array_equal(
        pickle.loads(content).familiarity(X), model.familiarity(X)
    )


def test_class_and_sample_weights():
    def fit(y=Y, sample_weight=None, **options):
        estimator = dn.DNNUOClassifier(random_state=0, epochs=1, **options)
        return estimator.fit(X, y, sample_weight).predict_proba(X)

    plain = fit()
    tilted = plain * [1, 5, 1]
    np.testing.assert_allclose(
        fit(class_weight={1: 5}), tilted / tilted.sum(1, keepdims=True), atol=1e-5
    )
    np.testing.assert_allclose(
        fit(np.r_[Y[:-1], 0], np.r_[np.ones(399), 0]), plain, atol=1e-5
    )
    with pytest.raises(ValueError, match="mapping from 0, 1, 2"):
        fit(class_weight={7: 1})


def test_suggestions_reach_every_cluster_and_then_the_unlabelled_one():
    assert sorted(TRUTH[dn.suggest_rows(X, None, 4)]) == [0, 1, 2, 3]
    chosen = dn.suggest_rows(X, Y, 6)
    assert len(set(chosen)) == 6 and (Y[chosen] < 0).all() and 3 in TRUTH[chosen]
    assert len(dn.suggest_rows(X[:8], Y[:8], 5)) == 2


@pytest.fixture(scope="module")
def table_model():
    table = pd.DataFrame(
        {
            "a": X[:, 0],
            "b": X[:, 1],
            "c": X[:, 2],
            SCRIPT: np.where(RNG.random(400) < 0.5, SCRIPT, "$x_$"),
        }
    )
    return dn.DNNUOClassifier(random_state=0, epochs=1).fit(
        table, np.array([SCRIPT, "$a_$", "c", None])[Y]
    )


def test_the_report_keeps_text_as_text_and_loads_nothing(table_model):
    tags = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(
        (tag, dict(attributes))
    )
    parser.feed(table_model._repr_mimebundle_()["text/html"])
    assert "script" not in dict(tags)
    assert [a["src"][:5] for _, a in tags if "src" in a] == ["data:"] * 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(table_model, tmp_path):
    (tmp_path / "r.html").write_text(table_model.report(), "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "r.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>Training report</title>" in page and "&lt;script&gt;document" in page
    for heading in (
        "Held-out labels (30)",
        "Class shares",
        "Unfamiliar rows",
        "Rows to label next",
    ):
        assert heading in page
