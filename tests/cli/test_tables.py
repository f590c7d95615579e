"""The command on tables, run in this process."""

import io
import json
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import typer

from dnnuo_cli.commands import app
from tests.helpers import python


@pytest.fixture
def dnnuo(capfd):
    def run(*arguments, status=0):
        code = app([str(a) for a in arguments], standalone_mode=False) or 0
        out, err = capfd.readouterr()
        assert code == status, err
        command = typer.main.get_command(app).commands[arguments[0]]
        options = {name for option in command.params for name in option.opts}
        assert {*re.findall(r"--[a-z-]+", err)} <= options and "=`" not in err
        return out if status == 0 and arguments[0] != "train" else err

    return run


@pytest.fixture(scope="module")
def table():
    truth = np.arange(60) % 2
    noise = np.random.default_rng(0).normal(size=60).round(2)
    labels = np.where(np.arange(60) < 10, truth, np.nan)
    return pd.DataFrame(
        {
            "Id": range(60),
            "x": 10 * truth + noise,
            "z": 10 * truth - noise,
            "label": labels,
        }
    )


@pytest.fixture(scope="module")
def model(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    table.to_csv(folder / "t.csv", index=False)
    app(
        ["train", str(folder / "t.csv"), "--out", str(folder / "m")],
        standalone_mode=False,
    )
    return folder / "m"


def test_what_was_understood_is_said_and_kept(dnnuo, table, tmp_path):
    table.assign(leak=table.label).to_csv(tmp_path / "t.csv", index=False)
    stale = tmp_path / "m" / f"checkpoint-{'0' * 16}.npz"
    stale.parent.mkdir()
    stale.touch()
    said = dnnuo(
        "train",
        tmp_path / "t.csv",
        "--out",
        stale.parent,
        "--ignore",
        "leak",
        "--epochs",
        1,
    )
    for line in (
        "Rows: 60, of which 10 have a label",
        "'0' (5), '1' (5)",
        "'x', 'z': numbers",
        "'Id': left out: it counts the rows; --keep uses it",
        "Ignored the column 'leak'",
        "Device: ",
    ):
        assert line in said
    record = json.loads((tmp_path / "m/1/record.json").read_text())
    assert record["notes"]["summary"]["inputs"]["x"] == "numbers"
    assert not stale.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "Id,label\n" + "".join(f"{i},{i % 2}\n" for i in range(30)),
            "No column is usable",
        ),
        ("a,b\n1,2\n", "--label"),
        (
            "d,label\n2024-01-01,x\n2024-01-02,y\nsoon,x\n",
            "row 4: 'soon' is not a date",
        ),
        ("a,label\n1,x\n2,y\noops,x\n", "row 4: 'oops' is not a number.*--text-column"),
        ("a,label\n1,x\n2,y\n3,NA\n", "leave it empty"),
    ],
)
def test_a_refusal_names_its_cause_and_a_real_option(dnnuo, text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    assert re.search(
        cause, dnnuo("train", tmp_path / "t.csv", "--out", tmp_path / "m", status=1)
    )


def test_each_row_gets_an_answer_with_its_number(dnnuo, model, tmp_path):
    (tmp_path / "n.csv").write_text("x,z,note\n0,0,=A1\n,,\n10,10,007\n")
    plain = pd.read_csv(io.StringIO(dnnuo("predict", model, tmp_path / "n.csv")))
    assert list(plain)[:4] == ["prediction", "confidence", "row", "second"]
    assert (plain.row.tolist(), plain.prediction[::2].tolist()) == ([2, 3, 4], [0, 1])
    lines = dnnuo("predict", model, tmp_path / "n.csv", "--fill").splitlines()
    assert lines[0].startswith("x,z,note,prediction,confidence,row")
    assert lines[1].startswith("0,0,'=A1,0,") and lines[3].startswith("10,10,007,1,")


def test_evaluation_matches_labels_and_ignores_spare_columns(dnnuo, model, tmp_path):
    path = tmp_path / "n.csv"
    path.write_text("x,z,spare,label\n0,0,1,0\n10,10,2,1\n9,9,oops,1\n")
    assert "(3 of 3 right)" in dnnuo("evaluate", model, path)
    path.write_text("x,z,label\n0,0,no\n10,10,yes\n")
    assert "'no', 'yes'; the model's classes are '0', '1'" in dnnuo(
        "evaluate", model, path, status=1
    )


def test_only_earlier_predictions_are_overwritten(dnnuo, model, tmp_path):
    data = shutil.copy(model.parent / "t.csv", tmp_path / "n.csv")
    for precious in (
        model / "1/model.keras",
        model / "1/record.json",
        model.parent / "t.csv",
        data,
    ):
        before = precious.read_bytes()
        dnnuo("predict", model, data, "--out", precious, "--fill", status=1)
        assert precious.read_bytes() == before
    out = tmp_path / "p.csv"
    for options in [], [], ["--fill"], ["--fill"]:
        dnnuo("predict", model, data, "--out", out, *options)
    pd.read_csv(out, dtype=str).fillna({"label": "1"}).to_csv(out, index=False)
    assert "not overwritten" in dnnuo(
        "predict", model, data, "--out", out, "--fill", status=1
    )
    assert "one version" in dnnuo("train", data, "--out", model / "1", status=1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory counter")
def test_a_million_rows_are_predicted_in_little_memory(model, tmp_path):
    values = np.random.default_rng(0).normal(5, 5, (10**6, 2)).round(4)
    for name, count in ("few", 10), ("many", 10**6):
        pd.DataFrame(values[:count], columns=["x", "z"]).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    code = """
import sys
from dnnuo_cli.commands import app
for name in "few", "many":
    data, out = (f"{sys.argv[2]}/{name}{end}.csv" for end in ("", "-out"))
    assert not app(["predict", sys.argv[1], data, "--out", out], standalone_mode=False)
    peak = [line for line in open("/proc/self/status") if "VmHWM" in line]
    print(peak[0].split()[1])
"""
    at_rest, peak = map(int, python(code, model, tmp_path).split())
    assert peak - at_rest < 300 * 1024, (at_rest, peak)


def test_suggestions_need_no_label_and_overwrite_nothing(dnnuo, table, model, tmp_path):
    table.drop(columns="label").to_csv(tmp_path / "t.csv", index=False)
    first = pd.read_csv(io.StringIO(dnnuo("suggest", tmp_path / "t.csv", "--count", 2)))
    assert list(first)[:5] == ["Id", "x", "z", "label", "row"]
    assert sorted(first.Id % 2) == [0, 1] and (first.row == first.Id + 2).all()
    dnnuo("suggest", model.parent / "t.csv", "--out", tmp_path / "s.csv", "--count", 5)
    later = pd.read_csv(tmp_path / "s.csv")
    assert later.label.isna().all() and (later.prediction == later.Id % 2).all()
    assert "exists" in dnnuo(
        "suggest", tmp_path / "t.csv", "--out", tmp_path / "s.csv", status=1
    )


def test_a_report_stays_out_of_model_folders_and_other_files(dnnuo, model, tmp_path):
    data = model.parent / "t.csv"
    for report, cause in (
        (tmp_path / "m/r.html", "model folder"),
        (model / "r.html", "model folder"),
        (data, "not an earlier report"),
    ):
        assert cause in dnnuo(
            "train", data, "--out", tmp_path / "m", "--report", report, status=1
        )
