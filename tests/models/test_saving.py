import json

import keras
import numpy as np
import pytest

import dnnuo_tf as dn
from tests.helpers import CLASSIFIERS, MODELS, ROOT, backbone, blobs, fit, python

X, Y, _ = blobs()
FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    np.save(folder / "x.npy", X)
    models = {name: make() for name, make in MODELS.items()}
    for name, model in models.items():
        fit(model, X, Y)
        model.save(folder / f"{name}.keras")
        np.save(folder / f"{name}.npy", model.predict(X, verbose=0))
    return folder, models


def test_each_model_reloads_in_a_new_process_and_trains_on(saved):
    code = """
import pathlib, sys
import dnnuo_tf, keras, numpy as np
folder = pathlib.Path(sys.argv[1])
x, y = np.load(folder / "x.npy"), np.r_[np.arange(12) % 3, [-1] * 36]
for path in sorted(folder.glob("*.keras")):
    model = keras.saving.load_model(path)
    before = model.predict(x, verbose=0)
    np.testing.assert_allclose(before, np.load(path.with_suffix(".npy")), atol=1e-6)
    model.fit(x, None if model.loss == "mse" else y, verbose=0)
    assert not np.array_equal(before, model.predict(x, verbose=0))
    print(path.stem, int(model.optimizer.iterations.numpy()))
"""
    assert python(code, saved[0]).splitlines() == [
        f"{name} 4" for name in sorted(MODELS)
    ]


@pytest.mark.tensorflow
def test_exports_hold_inference_alone_and_run_in_a_plain_session(saved):
    folder, models = saved
    for name, model in models.items():
        model.export(folder / name, verbose=False)
    code = """
import json, pathlib, sys
sys.modules["dnnuo_tf"] = None
import numpy as np, tensorflow as tf
folder, sizes = pathlib.Path(sys.argv[1]), {}
x = np.load(folder / "x.npy")
for path in (p for p in folder.iterdir() if p.is_dir()):
    expected = np.load(path.with_suffix(".npy"))
    loaded = tf.saved_model.load(str(path))
    np.testing.assert_allclose(loaded.serve(x[:1]), expected[:1], atol=1e-5)
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
        signature = graph.signature_def["serving_default"]
        (feed,), (fetch,) = signature.inputs.values(), signature.outputs.values()
        np.testing.assert_allclose(session.run(fetch.name, {feed.name: x}), expected, atol=1e-5)
    stored = tf.train.list_variables(str(path / "variables" / "variables"))
    sizes[path.name] = sum(int(np.prod(shape)) for key, shape in stored if "variables/" in key)
print(json.dumps(sizes))
"""
    one = backbone().count_params()
    expected = dict.fromkeys(CLASSIFIERS, one) | {"co_training": 2 * one}
    assert json.loads(python(code, folder)) == expected | {"autoencoder": 58, "gsn": 58}


def test_own_targets_reload(tmp_path):
    model = dn.DNNUO(backbone(), None)
    fit(model, X, Y, targets=X[:, :2])
    model.save(tmp_path / "m.keras")
    kernel = keras.saving.load_model(tmp_path / "m.keras").heads[0].kernel
    np.testing.assert_array_equal(kernel.numpy(), model.heads[0].kernel.numpy())


@pytest.mark.parametrize("name", MODELS)
def test_stored_files_still_open(name):
    model = keras.saving.load_model(FIXTURES / f"{name}.keras")
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    np.testing.assert_allclose(model.predict_on_batch(X[:2]), expected, atol=1e-5)
    assert int(model.optimizer.iterations.numpy()) == 2


def test_an_untrained_model_reloads(tmp_path):
    dn.DNNUO(backbone()).save(tmp_path / "m.keras")
    assert fit(keras.saving.load_model(tmp_path / "m.keras"), X, Y)["auxiliary"][0] > 0
