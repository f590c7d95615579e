import gzip
import hashlib
import pickle
import struct

import numpy as np
import pytest

from dnnuo_tf.data.datasets import mnist

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 28, 28), np.uint8)
ARRAYS = {
    "x_train": PIXELS[:3],
    "y_train": np.array([5, 0, 4], np.uint8),
    "x_test": PIXELS[3:],
    "y_test": np.array([7, 2], np.uint8),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DNNUO_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(mnist, "_URL", tmp_path.as_uri() + "/")
    return tmp_path / "cache"


def check(splits):
    train, test = splits
    for actual, expected in zip([*train, *test], ARRAYS.values(), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("load", [mnist.load_mnist, mnist.load_fashion_mnist])
def test_reads_a_path(tmp_path, load):
    np.savez(tmp_path / "mine.npz", **ARRAYS)
    check(load(tmp_path / "mine.npz"))


def test_downloads_mnist_and_checks_its_digest(tmp_path, monkeypatch, cache):
    np.savez(tmp_path / "mnist.npz", **ARRAYS)
    with pytest.raises(OSError, match="does not match"):
        mnist.load_mnist()
    monkeypatch.setattr(mnist, "_MNIST_SHA256", sha256(tmp_path / "mnist.npz"))
    check(mnist.load_mnist())
    assert list(cache.iterdir()) == [cache / "mnist.npz"]


def test_packs_the_idx_files_of_fashion_mnist(tmp_path, monkeypatch, cache):
    for key, array in ARRAYS.items():
        name, _ = mnist._FASHION_FILES[key]
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (tmp_path / name).write_bytes(gzip.compress(header + array.tobytes()))
        monkeypatch.setitem(mnist._FASHION_FILES, key, (name, sha256(tmp_path / name)))
    check(mnist.load_fashion_mnist())
    assert list(cache.iterdir()) == [cache / "fashion_mnist.npz"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": PIXELS}, "x_train is not a file"),
        (ARRAYS | {"y_test": np.array([7, 2], object)}, "allow_pickle=False"),
        (ARRAYS | {"x_test": PIXELS[3:] / 255}, "Received: images float64"),
        (ARRAYS | {"x_test": PIXELS}, r"\(5, 28, 28\), labels uint8 \(2,\)"),
    ],
)
def test_refuses_other_contents(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        mnist.load_mnist(tmp_path / "bad.npz")


def test_refuses_a_pickle(tmp_path):
    (tmp_path / "mnist.pkl").write_bytes(pickle.dumps(ARRAYS))
    with pytest.raises(ValueError, match=r"must be an \.npz file"):
        mnist.load_mnist(tmp_path / "mnist.pkl")
