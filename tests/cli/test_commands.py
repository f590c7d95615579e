import io
import json
import re

import keras
import numpy as np
import pandas as pd
from PIL import Image

from tests.cli.running import dnnuo, finish, start
from tests.helpers import blobs, python


def test_help_does_not_load_tensorflow():
    out, err = finish(start("--help", environment={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert all(command in out for command in ("train", "predict", "evaluate", "export"))
    assert "typer" in err
    assert not re.search(r"\| +(tensorflow|keras|numpy)\b", err)


def test_a_users_script_may_be_named_like_the_command(tmp_path):
    code = (
        "import sys; sys.argv[0] = 'dnnuo'; import dnnuo_tf; "
        "print(dnnuo_tf.DNNUO.__name__)"
    )
    assert python(code).strip() == "DNNUO"


def test_recipes_are_listed():
    names = [line.split()[0] for line in dnnuo("recipes").splitlines()]
    assert {"auto", "ladder-paper", "ladder-best"} <= set(names)


def test_with_no_arguments_it_learns_the_digits_and_serves_raw_pixels(tmp_path):
    out, err = finish(start("train", "--out", tmp_path))
    ours, baseline = map(float, re.findall(r"accuracy ([\d.]+)%", out))
    assert ours >= 90 > baseline
    summary, _, bars = err.partition("through tensorflow\n")
    assert summary.startswith("Rows: 1,347, of which 50 have a label")
    assert all(
        line.startswith(("Training", "Labels only")) for line in bars.splitlines()
    )
    code = """
import sys
import tensorflow as tf
from sklearn.datasets import load_digits
x, y = load_digits(return_X_y=True)
model = tf.saved_model.load(sys.argv[1])
labels = model.signatures["serving_default"](inputs=tf.constant(x, "float32"))["label"]
print((labels.numpy() == y).mean())
"""
    assert float(python(code, tmp_path / "1")) > 0.9


def test_a_table_from_training_to_prediction(tmp_path):
    x, y, truth = blobs(90, 18)
    names = np.array(["007", "=SUM(A1)", "café"])
    table = pd.DataFrame(
        {"a b": x[:, 0], "c": x[:, 1], "town": np.array(["x", "y", ""])[truth]}
    )
    table.loc[::9, "c"] = np.nan
    table["kind"] = np.where(y < 0, "", names[truth])
    table.to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False
    )
    out = dnnuo(
        *("train", tmp_path / "t.csv", "--label", "kind", "--out", tmp_path / "m"),
        *("--epochs", 1, "--cross-validate"),
    )
    assert len(re.findall(r"Cross-validation on the labels, .* of 18 right", out)) == 2
    assert "Test" not in out

    table.iloc[:, ::-1].assign(extra="?").to_excel(tmp_path / "t.xlsx", index=False)
    out = dnnuo("predict", tmp_path / "m", tmp_path / "t.xlsx")
    predicted = pd.read_csv(io.StringIO(out), dtype={"prediction": str})
    assert list(predicted)[:3] == ["prediction", "confidence", "row"]
    assert (
        np.mean(predicted.prediction == np.array(["007", "'=SUM(A1)", "café"])[truth])
        > 0.95
    )
    assert "(18 of 18 right)" in dnnuo("evaluate", tmp_path / "m", tmp_path / "t.csv")
    dnnuo("export", tmp_path / "m", "--format", "onnx", "--out", tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size > 10_000


def test_an_image_folder_with_a_backbone(tmp_path, rng):
    for i in range(24):
        colour = ("red", "blue")[i % 2]
        folder = tmp_path / "photos" / (colour if i < 6 else "unlabeled")
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", tuple(rng.integers(9, 30, 2)), colour).save(
            folder / f"{i:02}.PNG"
        )
    stack = [
        keras.Input((8, 8, 3)),
        keras.layers.Rescaling(1 / 255),
        keras.layers.Conv2D(4, 3),
    ]
    keras.Sequential(stack).save(tmp_path / "b.keras")
    dnnuo(
        "train",
        tmp_path / "photos",
        "--backbone",
        tmp_path / "b.keras",
        "--out",
        tmp_path / "m",
        "--epochs",
        1,
    )
    dnnuo(
        "predict",
        tmp_path / "m",
        tmp_path / "photos/unlabeled",
        "--out",
        tmp_path / "p.csv",
    )
    assert pd.read_csv(tmp_path / "p.csv").prediction.tolist() == ["red", "blue"] * 9
    assert [path.name for path in (tmp_path / "m").iterdir()] == ["1"]
    assert json.loads((tmp_path / "m/1/record.json").read_text())["input_shape"] == [
        8,
        8,
        3,
    ]
