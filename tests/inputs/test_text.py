import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import dnnuo_tf as dn
from dnnuo_tf.inputs import Prepared, Table, cache, embedding, presets
from dnnuo_tf.inputs.words import Words
from tests.helpers import messages, python

TEXTS, LABELS, TRUTH = messages()


def test_free_text_is_told_from_names_and_categories():
    names = [f"Doe{i}, Mr. John" for i in range(len(TEXTS))]
    table = pd.DataFrame(
        {
            "note": TEXTS,
            "name": names,
            "answer": np.array(["I do not agree at all", "I agree with all of it"])[
                TRUTH
            ],
        }
    )
    described = Table.fit(table).describe()
    assert [described[name][:9] for name in table] == [
        "free text",
        "left out:",
        "2 categor",
    ]
    assert Table.fit(table[["name"]]).texts


def test_words_alone_learn_serve_without_the_package_and_are_not_stored(tmp_path):
    model = dn.DNNUOClassifier(backbone="none", random_state=0).fit(TEXTS, LABELS)
    assert np.mean(model.transduction_ == np.array(["food", "money"])[TRUTH]) > 0.95
    version, odd = (
        model.export(tmp_path),
        ["Pasta, PLEASE", "", "loan " * 50_000, "日本語"],
    )
    assert not any(
        b"pasta" in p.read_bytes() for p in version.rglob("*") if p.is_file()
    )
    code = """
import sys, tensorflow as tf
texts = tf.constant(["Pasta, PLEASE", "", "loan " * 50_000, "日本語"])
serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
print(*serve(text=texts)["probabilities"].numpy()[:, 0])
assert "dnnuo_tf" not in sys.modules and "tensorflow_text" not in sys.modules
"""
    expected = dn.serving.Classifier.load(version).predict_proba(odd)[:, 0]
    np.testing.assert_allclose(
        np.array(python(code, version).split(), float), expected, atol=1e-4
    )
    assert expected[0] > 0.5 > expected[2]


def test_without_the_extra_one_line_says_what_it_would_add(monkeypatch, capsys):
    monkeypatch.setattr(presets, "is_installed", lambda: False)
    presets.default_for.cache_clear()
    assert Prepared.of(TEXTS).encoder.texts[0].sentences is None
    presets.default_for.cache_clear()
    assert "`pretrained` extra" in capsys.readouterr().err
    with pytest.raises(ImportError, match="`pretrained` extra"):
        Prepared.of(TEXTS, "hf://a/b")


def test_the_cache_computes_each_row_once_and_stays_bounded(monkeypatch, tmp_path):
    monkeypatch.setenv("DNNUO_CACHE", str(tmp_path))
    monkeypatch.setenv("DNNUO_CACHE_MB", "0.5")
    computed = []

    def embed(numbers):
        def compute(rows):
            computed.extend(numbers[rows])
            yield rows, np.repeat(numbers[rows, None], 500, axis=1)

        keys = [cache.digest(b"%d" % n) for n in numbers]
        vectors = np.empty((len(keys), 500), "float32")
        assert embedding.cached("", keys, vectors, compute)[:, -1].tolist() == [
            *numbers
        ]

    embed(np.array([1, 2, 1]))
    embed(np.array([3, 2, 1]))
    assert computed == [1, 2, 3]
    embed(np.arange(1000))
    assert 0.2e6 < (tmp_path / "rows.sqlite").stat().st_size < 0.55e6
    (tmp_path / "rows.sqlite").write_bytes(b"damaged" * 100)
    with pytest.warns(dn.data.DataWarning, match="not cached"):
        embed(np.array([5]))


def test_a_fingerprint_follows_weights_and_settings_but_not_names():
    def make(scale, weight=1.0):
        dense = keras.layers.Dense(
            2, kernel_initializer=keras.initializers.Constant(weight)
        )
        stack = [keras.Input((3,)), keras.layers.Rescaling(scale), dense]
        return embedding.fingerprint(keras.Sequential(stack))

    assert make(1) == make(1)
    assert len({make(1), make(2), make(1, 3.0)}) == 3


def test_a_handful_of_texts_are_still_told_apart():
    texts = np.array(["lost card", "my lost card", "new password", "a new password"])
    vectors = np.asarray(Words.fit(texts.astype(object)).graph(tf.constant(texts)))
    np.testing.assert_allclose(vectors @ vectors[0], [1, 1, 0, 0], atol=0.01)


def test_messages_that_often_repeat_are_still_free_text():
    texts = [f"where is my order number {i % 600} now" for i in range(12_000)]
    assert Table.fit(pd.DataFrame({"note": texts})).texts
