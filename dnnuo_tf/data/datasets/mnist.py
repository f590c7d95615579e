"""MNIST and Fashion-MNIST."""

import gzip
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from dnnuo_tf.data.datasets.cache import StrPath, download, locate

Split = tuple[NDArray[np.uint8], NDArray[np.uint8]]

# Keras's copies, which have published digests.
_URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_MNIST_SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"
_FASHION_FILES = {
    "x_train": (
        "train-images-idx3-ubyte.gz",
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    ),
    "y_train": (
        "train-labels-idx1-ubyte.gz",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    ),
    "x_test": (
        "t10k-images-idx3-ubyte.gz",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    ),
    "y_test": (
        "t10k-labels-idx1-ubyte.gz",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
}


def load_mnist(path: StrPath | None = None) -> tuple[Split, Split]:
    """Load the MNIST digits of LeCun and Cortes (CC BY-SA 3.0).

    Args:
        path: An `.npz` file of uint8 `x_train`, `y_train`, `x_test` and `y_test`. By
            default `mnist.npz` in the cache folder, downloaded if it is missing.

    Returns:
        `(x_train, y_train), (x_test, y_test)`, all uint8: 60,000 and 10,000 images of
        shape `(28, 28)`, with labels from 0 to 9.
    """
    return _read_splits(locate(path, "mnist.npz", _fetch_mnist))


def load_fashion_mnist(path: StrPath | None = None) -> tuple[Split, Split]:
    """Load Fashion-MNIST (Xiao, Rasul and Vollgraf 2017; MIT, © Zalando SE).

    Args:
        path: An `.npz` file as for `load_mnist`. By default `fashion_mnist.npz` in the
            cache folder, downloaded if it is missing.

    Returns:
        `(x_train, y_train), (x_test, y_test)`, with the types and shapes of MNIST.
    """
    return _read_splits(locate(path, "fashion_mnist.npz", _fetch_fashion_mnist))


def _read_splits(path: Path) -> tuple[Split, Split]:
    rule = f"{path} must be an .npz file of uint8 x_train, y_train, x_test and y_test"
    try:
        # Unlike `np.load`, this cannot mistake another kind of file for a pickle.
        with path.open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
            train = file["x_train"], file["y_train"]
            test = file["x_test"], file["y_test"]
    except (KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{rule}. Reading it gave: {error}") from error
    for x, y in (train, test):
        if x.dtype != np.uint8 or y.dtype != np.uint8 or y.shape != x.shape[:1]:
            raise ValueError(
                f"{rule}, with one label an image. "
                f"Received: images {x.dtype} {x.shape}, labels {y.dtype} {y.shape}"
            )
    return train, test


def _fetch_mnist(target: Path) -> None:
    download(_URL + "mnist.npz", target, _MNIST_SHA256)


def _fetch_fashion_mnist(target: Path) -> None:
    """Pack the four published IDX files into one `.npz`."""
    arrays = {}
    for key, (name, sha256) in _FASHION_FILES.items():
        part = target.with_name(name)
        download(_URL + name, part, sha256)
        # IDX: three type bytes, the rank, a big-endian u32 for each axis, the values.
        idx = gzip.decompress(part.read_bytes())
        shape = np.frombuffer(idx, ">u4", count=idx[3], offset=4)
        arrays[key] = np.frombuffer(idx, np.uint8, offset=4 + 4 * idx[3]).reshape(shape)
    np.savez_compressed(target, allow_pickle=False, **arrays)
