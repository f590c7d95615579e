import json
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dnnuo_tf.serving import Classifier
from tests.cli.running import dnnuo, failure, finish, start, wait_for
from tests.helpers import assert_same_weights, blobs, python

X, Y, _ = blobs(200)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """The arguments of a run of 1,500 steps, all but its folder."""
    path = tmp_path_factory.mktemp("data") / "blobs.npz"
    np.savez(path, x=X, y=Y)
    return "train", path, "--epochs", 30, "--out"


@pytest.fixture(scope="module")
def unbroken(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    for process in [start(*train, folder) for _ in range(2)]:
        finish(process)
    return folder


def contents(folder):
    return {
        p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def test_two_runs_at_once_get_different_versions(unbroken):
    assert sorted(path.name for path in unbroken.iterdir()) == ["1", "2"]
    assert_same_weights(*(Classifier.load(unbroken / v).model for v in "12"), 0)


def test_a_run_survives_ctrl_c_and_kills_in_training_and_in_export(
    train, unbroken, tmp_path
):
    shutil.copytree(unbroken / "1", tmp_path / "1")
    for pattern, sign, status in [
        ("checkpoint-*.npz", signal.SIGINT, 130),
        ("checkpoint-*.npz", signal.SIGKILL, -9),
        (".partial-*/model.keras", signal.SIGKILL, -9),
    ]:
        process = start(*train, tmp_path, "--resume")
        wait_for(tmp_path, pattern, process, time.time_ns())
        process.send_signal(sign)
        assert "Traceback" not in finish(process, status)[1]
        assert [path.name for path in tmp_path.glob("[0-9]*")] == ["1"]
    assert "other data or settings" in failure(
        *train, tmp_path, "--resume", "--seed", 1
    )
    dnnuo(*train, tmp_path, "--resume")
    assert_same_weights(
        Classifier.load(tmp_path / "2").model, Classifier.load(unbroken).model, 0
    )
    assert contents(tmp_path / "1") == contents(unbroken / "1")
    assert not list(tmp_path.glob("checkpoint*"))


def test_a_full_disk_leaves_earlier_models_and_no_half_version(unbroken, tmp_path):
    shutil.copytree(unbroken / "1", tmp_path / "1")
    before = contents(tmp_path)
    assert "too large" in failure("export", unbroken, "--out", tmp_path, limit="-f 20")
    assert contents(tmp_path) == before


def test_a_nan_loss_is_named_and_nothing_is_exported(tmp_path):
    np.savez(tmp_path / "d.npz", x=X, y=Y)
    overflowing = keras.layers.Dense(4, kernel_regularizer=keras.regularizers.L2(3e38))
    keras.Sequential([keras.Input((6,)), overflowing]).save(tmp_path / "b.keras")
    line = failure(
        "train",
        tmp_path / "d.npz",
        "--backbone",
        tmp_path / "b.keras",
        "--epochs",
        1,
        "--out",
        tmp_path / "m",
    )
    assert "`supervised` became NaN" in line
    assert not list((tmp_path / "m").glob("[0-9]*"))


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (X * np.inf, Y, "infinite"),
        (X, np.full(200, -1), "no labels"),
        (X, np.where(Y < 0, -1, 2), "one class"),
        (X, np.where(Y == 0, 1, -1), "-1 and +1"),
        (X, Y[:50], "lengths differ"),
        (X.astype(object), Y, "never unpickled"),
        (np.ones((10_001, 1)), np.arange(10_001), "limit of 10,000"),
        (X, Y, "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_gets_one_line_and_writes_nothing(x, y, cause, tmp_path):
    path = tmp_path / "d.npz"
    np.savez(path, x=x, y=y)
    if cause == "truncated":
        path.write_bytes(path.read_bytes()[:900])
    assert cause in failure("train", path, "--out", tmp_path / "m", limit="-d 3000000")
    assert not (tmp_path / "m").exists()


def test_sizes_past_a_limit_are_refused_under_a_memory_cap(tmp_path):
    table = pd.DataFrame(
        {"id": [f"n{i}x" for i in range(20_000)], "label": range(20_000)}
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "images/a").mkdir(parents=True)
    Image.new("1", (30_000, 30_000)).save(tmp_path / "images/a/huge.png")
    for data, cause in ("t.csv", "limit of 10,000"), ("images", "pixels"):
        assert cause in failure(
            "train", tmp_path / data, "--out", tmp_path / "m", limit="-d 3000000"
        )


def test_a_wrong_feature_count_at_prediction(unbroken, tmp_path):
    np.savez(tmp_path / "d.npz", x=X[:, :5])
    line = failure("predict", unbroken, tmp_path / "d.npz", "--out", tmp_path / "p.csv")
    assert "(6,)" in line and "(5,)" in line
    assert not (tmp_path / "p.csv").exists()


def test_a_backbone_that_holds_code_is_refused(train, tmp_path):
    keras.Sequential([keras.Input((6,)), keras.layers.Lambda(lambda x: x)]).save(
        tmp_path / "b.keras"
    )
    assert "Cannot load" in failure(
        *train, tmp_path / "m", "--backbone", tmp_path / "b.keras"
    )


def cluster():
    """Returns the environments of two workers on loopback."""
    with socket.socket() as a, socket.socket() as b:
        for listener in a, b:
            listener.bind(("127.0.0.1", 0))
        workers = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (a, b)]
    configs = (
        {"cluster": {"worker": workers}, "task": {"type": "worker", "index": i}}
        for i in (0, 1)
    )
    return [{"TF_CONFIG": json.dumps(config)} for config in configs]


def test_two_workers_resume_after_one_is_killed_and_only_the_chief_exports(
    train, tmp_path
):
    arguments = [*train[:3], 6, "--out", tmp_path, "--resume"]
    chief, other = (start(*arguments, environment=e) for e in cluster())
    try:
        wait_for(tmp_path, "checkpoint-*.npz", chief)
    finally:
        for process in other, chief:
            process.kill()
            process.communicate()
    assert not list(tmp_path.glob("[0-9]*"))
    workers = [start(*arguments, environment=e) for e in cluster()]
    assert ["Saved" in finish(process)[0] for process in workers] == [True, False]
    assert [path.name for path in tmp_path.iterdir()] == ["1"]
    classifier = Classifier.load(tmp_path)
    assert len(classifier.notes["history"]["loss"]) < 6
    assert np.mean(classifier.predict(X).prediction == np.arange(200) % 3) > 0.95


def test_two_workers_shard_the_pool_and_end_as_one_device_does(tmp_path):
    code = """
import sys
from tests.helpers import *
x, y, _ = blobs()
with dn.training.distribution_scope():
    keras.utils.set_random_seed(0)
    model = ladder(noise_std=0, combinator="sigmoid", target=dn.layers.SpectralTarget(2))
    model.compile(keras.optimizers.SGD(0.02), LOSS)
    data = dn.data.semi_supervised_dataset(x[:12], y[:12], x, 16, shuffle=False)
    model.fit(data, epochs=2, validation_data=(x, y), verbose=0)
    shard = model.distribute_strategy.experimental_distribute_dataset(data)
    local = model.distribute_strategy.experimental_local_results
    seen = np.concatenate([local(batch[0]["unlabeled"])[0] for batch in shard])
np.savez(sys.argv[1], np.concatenate([w.ravel() for w in model.get_weights()]), seen)
"""
    paths = [tmp_path / f"{i}.npz" for i in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda p, e: python(code, p, **e), paths, [*cluster(), {}]))
    (first, a), (second, b), (alone, everything) = (np.load(p).values() for p in paths)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, alone, atol=1e-3)
    assert len(a) == len(b) == 24
    np.testing.assert_array_equal(
        np.unique([*a, *b], axis=0), np.unique(everything, axis=0)
    )
