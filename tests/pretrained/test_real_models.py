"""Real encoders, downloaded by name, from a file to a served answer."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image
from sklearn.datasets import load_sample_images

import dnnuo_tf as dn
from dnnuo_cli.commands import app
from dnnuo_tf.inputs import embedding, presets
from dnnuo_tf.inputs.backbone import feature_extractor
from dnnuo_tf.inputs.sentences import Sentences
from tests.helpers import messages, python

hub = pytest.importorskip("huggingface_hub")
pytest.importorskip("keras_hub")
ODD = [
    "Café crème, naïve Zürich",
    "",
    "a very long text about my loan " * 400,
    "日本語 ok?",
]
PHOTOS = load_sample_images().images


@pytest.fixture(autouse=True, scope="module")
def _network():
    for preset in presets.TEXT_DEFAULT, presets.IMAGE_DEFAULT:
        try:
            hub.hf_hub_download(preset.removeprefix("hf://"), "config.json")
        except Exception as error:
            pytest.skip(f"cannot download {preset}: {type(error).__name__}")


def dnnuo(*arguments):
    assert not app([*map(str, arguments)], standalone_mode=False)


def cosines(a, b):
    return np.sum(a * b, axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def test_embeddings_are_the_publishers(tmp_path):
    pytest.importorskip("sentence_transformers")
    images = np.stack([Image.fromarray(p).resize((112, 112)) for p in PHOTOS])
    np.save(tmp_path / "images.npy", images)
    code = """
import json, sys, numpy as np, sentence_transformers, torch, transformers
text_model, image_model, texts, folder = sys.argv[1:]
texts = sentence_transformers.SentenceTransformer(text_model).encode(json.loads(texts))
pixels = np.load(folder + "/images.npy") / 255 - [0.485, 0.456, 0.406]
pixels = torch.tensor(pixels / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)
model = transformers.AutoModel.from_pretrained(image_model)
found = model(pixels, output_hidden_states=True)
views = torch.cat([found.pooler_output, found.hidden_states[7][:, 1:].mean(1)])
np.savez(folder + "/theirs.npz", texts, views.detach().numpy())
"""
    names = (
        p.removeprefix("hf://") for p in (presets.TEXT_DEFAULT, presets.IMAGE_DEFAULT)
    )
    python(code, *names, json.dumps(ODD), tmp_path)
    texts, pictures = np.load(tmp_path / "theirs.npz").values()
    encoder = Sentences(presets.load_text_encoder(presets.TEXT_DEFAULT))
    assert cosines(encoder.embed(np.array(ODD, object)), texts).min() > 0.9999
    ours = presets.load_image_encoder(presets.IMAGE_DEFAULT, 112)(images)
    assert cosines(np.vstack(np.hsplit(ours.numpy(), 2)), pictures).min() > 0.995


def test_messages_from_a_file_to_a_served_string(tmp_path, capfd, monkeypatch):
    texts, labels, _ = messages()
    pd.DataFrame({"text": texts, "label": labels, "n": np.arange(80) % 7}).to_csv(
        tmp_path / "t.csv", index=False
    )
    dnnuo("train", tmp_path / "t.csv", "--out", tmp_path / "m")
    new = pd.DataFrame(
        {"text": ["I am hungry for pizza", "My mortgage is overdue", *ODD], "n": 1}
    )
    new.to_csv(tmp_path / "new.csv", index=False)
    capfd.readouterr()
    monkeypatch.setattr(hub, "hf_hub_download", None)
    dnnuo("predict", tmp_path / "m", tmp_path / "new.csv")
    answers = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert answers.prediction[:2].tolist() == ["food", "money"]
    # A session, as TensorFlow Serving runs one.
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path / "m/1"))
        signature = graph.signature_def["serving_default"]
        feed = {
            info.name: new[name].tolist() for name, info in signature.inputs.items()
        }
        served = session.run(signature.outputs["probabilities"].name, feed)
    np.testing.assert_allclose(served.max(axis=1), answers.confidence, atol=1e-3)
    used = {node.op for f in graph.graph_def.library.function for node in f.node_def}
    assert not {op for op in used if "PyFunc" in op}

    monkeypatch.setattr(Sentences, "_by_length", None)
    small = dn.DNNUOClassifier(small=True, epochs=1, random_state=0).fit(texts, labels)
    assert small.predict(["soup and bread", "my bank account"]).tolist() == [
        "food",
        "money",
    ]
    assert small.classifier_.encoder.texts[0].sentences is None


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for i in range(16):
        top, left, height, width = rng.integers(60, 130, 4)
        crop = PHOTOS[i % 2][top + 60 :, left + 120 :][: height + 40, : width + 40]
        place = folder / (("temple", "flower")[i % 2] if i < 6 else "unlabeled")
        place.mkdir(exist_ok=True)
        Image.fromarray(crop).resize((width, height)).save(
            place / f"{i:02}.{('jpg', 'png')[i // 2 % 2]}"
        )
    return folder


def test_photographs_from_a_folder_to_a_served_file(
    photos, tmp_path, capfd, monkeypatch
):
    dnnuo("train", photos, "--out", tmp_path / "m", "--report", tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8").count("data:image") > 10
    capfd.readouterr()
    # The reloaded model finds its rows in the cache.
    monkeypatch.setattr(embedding, "compiled", None)
    dnnuo("predict", tmp_path / "m", photos / "unlabeled")
    answers = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert answers.prediction.tolist() == ["temple", "flower"] * 5
    code = """
import sys, tensorflow as tf
files = tf.stack([tf.io.read_file(path) for path in sys.argv[2:]])
found = tf.saved_model.load(sys.argv[1]).signatures["serving_bytes"](image_bytes=files)
print(*found["probabilities"].numpy().max(axis=1))
assert not {"dnnuo_tf", "keras_hub", "tensorflow_text"} & set(sys.modules)
"""
    served = np.array(python(code, tmp_path / "m/1", *answers.file).split(), float)
    np.testing.assert_allclose(served, answers.confidence, atol=0.02)


def test_a_small_image_model_exports_to_other_runtimes(photos, tmp_path):
    paths, labels = dn.data.list_images(photos)
    model = dn.DNNUOClassifier(small=True, epochs=1, random_state=0).fit(paths, labels)
    assert model.score(paths, labels) == 1
    assert model.classifier_.model.count_params() < 2_000_000
    for format in "onnx", "litert":
        assert (
            model.classifier_.export(tmp_path / format, format).stat().st_size > 10_000
        )


def test_fine_tuning_trains_a_copy_of_a_preset(photos, monkeypatch):
    monkeypatch.setattr(presets, "_SIDES", (28, 28))
    presets.load_image_encoder.cache_clear()
    examples = dn.data.read_examples(photos)
    model = dn.training.train_classifier(
        examples.x, examples.y, "fine-tune", epochs=1, seed=0
    )
    frozen = presets.load_image_encoder(presets.IMAGE_DEFAULT, 28)
    presets.load_image_encoder.cache_clear()
    pairs = zip(model.model.get_layer("backbone").weights, frozen.weights, strict=True)
    gaps = [np.abs(new.numpy() - old.numpy()).max() for new, old in pairs]
    assert 0 < np.median(gaps) < 1e-3 and not frozen.trainable_weights
    with pytest.raises(ValueError, match="this run has none"):
        dn.training.train_classifier(
            examples.x, examples.y, "fine-tune", backbone="none"
        )


def test_a_timm_resnet_from_a_local_folder_stays_frozen_when_copied(tmp_path):
    for name in "config.json", "model.safetensors":
        shutil.copy(hub.hf_hub_download("timm/resnet18.a1_in1k", name), tmp_path)
    encoder = presets.load_image_encoder(str(tmp_path), 200)
    images = np.stack([Image.fromarray(p).resize((224, 224)) for p in PHOTOS])
    copy = feature_extractor(encoder, (224, 224, 3))
    assert not copy.trainable_weights
    expected = resnet18(tmp_path / "model.safetensors", images)
    assert presets.view_widths(encoder) == [512, 256]
    assert cosines(copy(images).numpy(), expected).min() > 0.9999


def resnet18(path, images):
    """The publisher's weights, in the network written out in PyTorch."""
    torch = pytest.importorskip("torch")
    weights, f = (
        pytest.importorskip("safetensors.torch").load_file(path),
        torch.nn.functional,
    )

    def unit(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        names = "running_mean", "running_var", "weight", "bias"
        x = f.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        return f.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    x = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = unit(torch.tensor(x).float().permute(0, 3, 1, 2), "conv1", "bn1", 2)
    x = f.max_pool2d(x.relu(), 3, 2, 1)
    means = []
    for block in (f"layer{stage}.{i}." for stage in range(1, 5) for i in range(2)):
        stride = 2 if f"{block}downsample.0.weight" in weights else 1
        h = unit(x, f"{block}conv1", f"{block}bn1", stride).relu()
        if stride == 2:
            x = unit(x, f"{block}downsample.0", f"{block}downsample.1", 2)
        x = (x + unit(h, f"{block}conv2", f"{block}bn2", 1)).relu()
        means.append(x.mean((2, 3)).numpy())
    return np.c_[means[7], means[5]]


def test_an_unknown_preset_is_an_error_and_no_change_of_method(tmp_path):
    with pytest.raises(OSError, match=r"Cannot load .*as an encoder of texts"):
        dn.DNNUOClassifier(backbone=str(tmp_path / "absent")).fit(*messages()[:2])
