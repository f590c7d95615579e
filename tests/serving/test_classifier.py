import json
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import dnnuo_tf as dn
from dnnuo_tf.inputs import Table
from dnnuo_tf.inputs.scaling import fit_scaling
from dnnuo_tf.serving import Classifier, versions
from tests.helpers import ROOT, array, blobs, python

X, Y, TRUTH = blobs(60)
TABLE = pd.DataFrame(
    {
        "Size (cm)": 1000 * X[:, 0],
        "größe": X[:, 1],
        "Town": np.array(["Oslo", "Köln", None])[TRUTH],
    }
)
TABLE.loc[::7, "größe"] = np.nan
LABELS = np.array(["007", "b", "ç", None])[Y]


@pytest.fixture(scope="module")
def classifier():
    return dn.training.train_classifier(TABLE, LABELS, "ladder-auto", epochs=1, seed=0)


def test_a_tables_signature_runs_in_a_plain_session(classifier, tmp_path):
    version = classifier.save(tmp_path)
    assert {"saved_model.pb", "model.keras", "record.json"} <= {
        p.name for p in version.iterdir()
    }
    code = """
import json, sys
sys.modules["dnnuo_tf"] = None
import tensorflow as tf
raw = {"Size_cm": [2000, 0, 0], "gr_e": [0, 2, float("nan")], "Town": ["Oslo", "Köln", "?"]}
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = graph.signature_def["serving_default"]
    feed = {info.name: raw[name] for name, info in signature.inputs.items()}
    out = session.run({name: info.name for name, info in signature.outputs.items()}, feed)
print(json.dumps([[label.decode() for label in out["label"]], out["probabilities"].tolist()]))
"""
    labels, probabilities = json.loads(python(code, version))
    assert labels == ["007", "b", "ç"]
    rows = pd.DataFrame(
        {
            "Town": ["Oslo", "Köln", "?"],
            "größe": [0, 2, None],
            "Size (cm)": [2000, 0, 0],
        }
    )
    np.testing.assert_allclose(
        probabilities, Classifier.load(tmp_path).predict_proba(rows), atol=1e-5
    )


@pytest.mark.tensorflow
@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_other_runtimes_agree_or_nothing_is_written(
    classifier, format, tmp_path, monkeypatch
):
    assert classifier.export(tmp_path / "good", format).stat().st_size > 10_000
    monkeypatch.setattr("dnnuo_tf.serving.formats._run", lambda *_: np.zeros((8, 3)))
    with pytest.raises(ValueError, match="differs"):
        classifier.export(tmp_path / "bad", format)
    assert [path.name for path in tmp_path.iterdir()] == ["good"]


def test_a_stored_model_folder_still_opens():
    stored = Classifier.load(ROOT / "tests/fixtures/folder")
    assert stored.predict(TABLE[:3]).prediction.tolist() == ["007", "b", "ç"]


def test_a_missing_column_is_named(classifier):
    with pytest.raises(ValueError, match="Town"):
        classifier.predict(TABLE.drop(columns="Town"))


def test_many_writers_get_different_versions(tmp_path):
    def add(number):
        return versions.add_version(
            tmp_path, lambda p: (p / "record.json").write_text(f"{number}")
        )

    with ThreadPoolExecutor(12) as pool:
        paths = list(pool.map(add, range(12)))
    assert [int((path / "record.json").read_text()) for path in paths] == list(
        range(12)
    )
    assert versions.find_version(tmp_path).name == "12"


def test_pixels_share_a_scale_and_unlike_columns_do_not(rng):
    pixels = rng.integers(0, 17, (200, 10)) * (
        rng.random((200, 10)) < np.linspace(0, 1, 10)
    )
    assert len(set(fit_scaling(pixels, "standard").scale)) == 1
    np.testing.assert_allclose(array(fit_scaling(pixels, "range")(pixels)), pixels / 16)
    mixed = rng.normal(5, [1e-3, 1, 1e4, 0], (200, 4))
    scaled = array(fit_scaling(mixed, "standard")(mixed))
    np.testing.assert_allclose(scaled.std(axis=0), [1, 1, 1, 0], atol=1e-2)
    dim = np.full((2, 3, 3), 51, "uint8")
    np.testing.assert_allclose(array(fit_scaling(dim, "range")(dim)), 0.2)


def test_text_and_missing_values_become_features():
    table = pd.DataFrame({"n": [1.0, 3, None, 2], "t": ["a", "a", "once", None]})
    encoder = Table.fit(table)
    x = encoder.encode(table)
    z = 1.5**0.5
    expected = [[-z, 0, 0, 1], [z, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(
        array(encoder.scaling(x, "standard")(x)), expected, atol=1e-6
    )


def test_stripping_reaches_nested_models_and_drops_a_target_input():
    x, target = keras.Input((6,)), keras.Input((2,))
    inner_x = keras.Input((6,))
    hidden = dn.layers.AuxiliaryHead()([keras.layers.Dense(4)(inner_x), inner_x])
    hidden = dn.layers.AuxiliaryHead()([keras.Model(inner_x, hidden)(x), target])
    model = keras.Model([x, target], keras.layers.Dense(3)(hidden))
    stripped = dn.serving.strip_auxiliary(model)
    assert stripped.count_params() == 28 + 15
    np.testing.assert_allclose(array(stripped(X)), array(model([X, X[:, :2]])))


def test_every_kind_of_column_is_served_as_it_is_predicted(tmp_path):
    table = pd.DataFrame(
        {
            "class": np.array(["x", "Y", "3"])[TRUTH],
            "yield": 1.7e9 + 60 * X[:, 0].astype(float),
            "self": pd.Timestamp("2024-02-28") + pd.to_timedelta(X[:, 1], "D"),
            "label": np.array(["1", "2", "3+"])[TRUTH],
            "embedding": list(X),
        }
    )
    classifier = dn.training.train_classifier(table, LABELS, epochs=1, seed=0)
    signature = tf.saved_model.load(classifier.save(tmp_path)).signatures[
        "serving_default"
    ]
    rows = table[:3].copy()
    rows["self"] = ["2024-02-29", "2024-03-01T10:30:00.5-02:00", ""]
    request = {
        "class_": tf.constant(["X", " y", "3.0"]),
        "yield_": tf.constant(rows["yield"], "float64"),
        "self_": tf.constant(rows["self"].tolist()),
        "label": tf.constant(["1", "2", "3+"]),
        "embedding": tf.constant(X[:3]),
    }
    np.testing.assert_allclose(
        signature(**request)["probabilities"],
        Classifier.load(tmp_path).predict_proba(rows),
        atol=1e-6,
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="ISO 8601 date: 1/2/2024"):
        signature(**{**request, "self_": tf.constant(["1/2/2024"] * 3)})


def test_an_older_model_never_answers_for_a_newer_one(classifier, tmp_path):
    version = classifier.save(tmp_path)
    for place in version, version / "variables", tmp_path / "2":
        with pytest.raises(ValueError, match="place of one version"):
            classifier.save(place)
    (tmp_path / "2").mkdir()
    with pytest.raises(FileNotFoundError, match="the newest version, has no record"):
        Classifier.load(tmp_path)
    with pytest.raises(FileExistsError):
        classifier.export(version / "model.keras", "onnx")


def test_a_resizing_layer_leaves_no_export_in_training_mode(tmp_path, rng):
    images = (rng.random((60, 6, 6, 3)) + 3 * np.eye(3)[TRUTH][:, None, None]).astype(
        "float32"
    )
    backbone = keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Conv2D(4, 3)])
    backbone.trainable = False
    classifier = dn.training.train_classifier(
        images, Y, backbone=backbone, epochs=1, seed=0
    )
    served = tf.saved_model.load(classifier.save(tmp_path)).signatures[
        "serving_default"
    ]
    np.testing.assert_allclose(
        served(inputs=images[:1])["probabilities"],
        classifier.predict_proba(images[:1]),
        atol=1e-4,
    )


def test_a_stored_folder_with_every_kind_of_column_still_opens():
    folder = ROOT / "tests/fixtures/folder_2"
    table = pd.read_csv(folder / "answers.csv", dtype={"prediction": str})
    answers = Classifier.load(folder).predict(table)
    assert answers.prediction.tolist() == table.prediction.tolist()
    for name in "confidence", "familiarity":
        np.testing.assert_allclose(answers[name], table[name], atol=1e-4)


def test_a_model_folders_export_holds_each_weight_once(classifier, tmp_path):
    stored = tf.train.list_variables(
        str(classifier.save(tmp_path) / "variables/variables")
    )
    weights = classifier.model.count_params() + classifier.familiarity.count_params()
    assert sum(np.prod(shape) for key, shape in stored if "VALUE" in key) <= weights
