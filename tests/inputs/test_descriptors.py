import keras
import numpy as np
import pytest
import tensorflow as tf

import dnnuo_tf as dn
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.inputs.descriptors import descriptor_for
from dnnuo_tf.models.graph import in_inference
from dnnuo_tf.serving.formats import export_file
from dnnuo_tf.training.auto import resolve_recipe
from tests.helpers import ROOT


def bars(rng, n, by_colour=False):
    """Images of a bar at any place. The class is its direction, or else its colour."""
    truth, x = np.arange(n) % 2, rng.integers(0, 30, (n, 20, 20, 3), "uint8")
    for image, label, place in zip(x, truth, rng.integers(6, 12, n), strict=True):
        upright = rng.integers(2) if by_colour else label
        (image.swapaxes(0, 1) if upright else image)[
            place : place + 2, :, label * by_colour
        ] = 255
    return x, truth


def waves(rng, n, by_phase=False):
    """Sines whose class is their frequency, at any phase; or else is their phase."""
    truth = np.arange(n)[:, None] % 2
    cycles, phase = (
        (4, np.pi * truth) if by_phase else (4 + 8 * truth, rng.uniform(0, 7, (n, 1)))
    )
    x = np.sin(2 * np.pi * cycles * np.arange(64) / 64 + phase)[..., None]
    return (500 + 40 * x + rng.normal(0, 8, (n, 64, 2))).astype("float32"), truth[:, 0]


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((28, 28), "EdgeHistograms"),
        ((48, 36, 3), "EdgeHistograms"),
        ((128, 6), "SignalStatistics"),
        ((8, 8), "NoneType"),
        ((784,), "NoneType"),
        ((20, 20, 64), "NoneType"),
    ],
)
def test_what_counts_as_an_image_or_a_signal(shape, kind, rng):
    assert type(descriptor_for(rng.random((3, *shape)))).__name__ == kind


@pytest.mark.parametrize(
    ("make", "variant"), [(bars, False), (waves, False), (waves, True)]
)
def test_a_few_labels_suffice_and_the_export_agrees(make, variant, rng, tmp_path):
    x, truth = make(rng, 200, variant)
    y = np.where(np.arange(200) < 10, truth, -1)
    model = dn.DNNUOClassifier(random_state=0, epochs=1).fit(x, y)
    assert "its" in model.summary_.inputs["each row"]
    x = x.astype("float32")
    x[-1, 3, 1] = np.nan
    assert model.score(x, truth) > 0.97
    if not variant:
        served = tf.saved_model.load(model.export(tmp_path))
        answers = served.signatures["serving_default"](inputs=x)["probabilities"]
        np.testing.assert_allclose(answers, model.predict_proba(x), atol=1e-4)


@pytest.mark.parametrize(("by_colour", "method"), [(False, "ladder"), (True, "dnnuo")])
def test_a_ladder_is_chosen_for_many_images_whose_class_is_their_shape(
    by_colour, method, rng, monkeypatch
):
    x, truth = bars(rng, 200, by_colour)
    y, inputs = np.where(np.arange(200) < 40, truth, -1), Prepared.of(x).described()
    assert resolve_recipe("auto", inputs.shape, y, inputs).method == "dnnuo"
    monkeypatch.setattr("dnnuo_tf.training.auto._MIN_IMAGES_FOR_LADDER", 100)
    assert resolve_recipe("auto", inputs.shape, y, inputs).method == method


def test_a_named_recipe_keeps_its_familiarity_of_images(rng, tmp_path):
    x, truth = bars(rng, 60)
    recipe = dn.training.RECIPES["supervised"].replace(network_options={"widths": [4]})
    model = dn.training.train_classifier(x, truth, recipe, epochs=1)
    loaded = dn.serving.Classifier.load(model.save(tmp_path))
    noise = rng.integers(0, 256, (5, 20, 20, 3), "uint8")
    assert loaded.answer(noise)[1].max() < np.median(loaded.answer(x)[1])


@pytest.mark.parametrize("name", ["edges", "fine_edges", "signal"])
def test_a_stored_descriptor_still_gives_the_same_values(name):
    model = keras.saving.load_model(ROOT / f"tests/fixtures/{name}.keras")
    stored = np.load(ROOT / f"tests/fixtures/{name}.npz")
    np.testing.assert_allclose(model(stored["x"]), stored["expected"], 1e-3, 1e-4)


@pytest.mark.parametrize("format", ["onnx", "litert"])
@pytest.mark.parametrize("name", ["edges", "fine_edges", "signal"])
def test_other_runtimes_take_a_descriptor(name, format, tmp_path):
    model = keras.saving.load_model(ROOT / f"tests/fixtures/{name}.keras")
    x = np.load(ROOT / f"tests/fixtures/{name}.npz")["x"]
    export_file(in_inference(model), tmp_path / "m", format, np.r_[x, x[:, ::-1]])
    assert (tmp_path / "m").stat().st_size
