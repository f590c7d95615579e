"""Arrays in an `.npz` file."""

import zipfile
from pathlib import Path

import numpy as np

from dnnuo_tf.data import labels, limits
from dnnuo_tf.data.messages import naming

Part = tuple[np.ndarray, np.ndarray]


def read_npz(path: Path, need_labels: bool | None) -> list[Part]:
    """Returns `(x, y)` of the training part, and then of any test part."""
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path}: truncated, damaged or not an .npz file.")
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return _read_archive(archive, need_labels)
        except (ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path}: {error}") from error


def _read_archive(
    archive: np.lib.npyio.NpzFile, need_labels: bool | None
) -> list[Part]:
    assert archive.zip is not None
    size = sum(member.file_size for member in archive.zip.infolist())
    if size > limits.MAX_NPZ_BYTES:
        raise ValueError(
            f"it inflates to {size:,} bytes, over the limit of "
            f"{limits.MAX_NPZ_BYTES:,}."
        )
    keys = {key.lower(): key for key in archive.files}

    def load(name: str) -> np.ndarray:
        if name not in keys:
            raise ValueError(
                f"no array named {name!r}; it must hold x and y, or x_train and "
                f"y_train. The arrays are {archive.files}."
            )
        try:
            return np.asarray(archive[keys[name]])
        except Exception as error:
            # NumPy, zipfile and zlib have no common error type for a damaged file.
            if "allow_pickle" in str(error):
                raise ValueError(
                    f"{name} holds Python objects, which are never unpickled; save "
                    "it as numbers or strings."
                ) from None
            cause = " ".join(str(error).split())
            raise ValueError(f"{name} is damaged or too large ({cause}).") from error

    def gather(part: str, labelled: bool) -> Part:
        x = _checked_inputs(load(f"x{part}"), f"x{part}")
        if not labelled:
            return x, np.full(len(x), None)
        y = _array_labels(load(f"y{part}"), f"y{part}")
        if len(x) != len(y):
            raise ValueError(
                f"lengths differ: x{part} has {len(x)} rows and y{part} has {len(y)}."
            )
        return x, y

    part = "_train" if "x_train" in keys else ""
    train = gather(part, f"y{part}" in keys if need_labels is None else need_labels)
    if "x_test" not in keys:
        return [train]
    test = gather("_test", bool(need_labels) and "y_test" in keys)
    if test[0].shape[1:] != train[0].shape[1:]:
        raise ValueError(
            f"rows of x_test have shape {test[0].shape[1:]}, but training rows have "
            f"shape {train[0].shape[1:]}."
        )
    return [train, test]


def _checked_inputs(x: np.ndarray, name: str) -> np.ndarray:
    if x.dtype.kind not in "biuf" or x.ndim < 2 or not x.size:
        raise ValueError(
            f"{name} must be real numbers of shape (rows, features, ...), and not "
            f"empty. Received: {x.dtype} of shape {x.shape}"
        )
    # The extremes show any NaN or infinity, without a mask the size of the data.
    if not np.isfinite([x.min(), x.max()]).all():
        row = next(i for i, values in enumerate(x) if not np.isfinite(values).all())
        kind = "NaN" if np.isnan(x[row]).any() else "an infinite value"
        raise ValueError(f"{name}[{row}] holds {kind}; inputs must be finite.")
    return x


def _array_labels(y: np.ndarray, name: str) -> np.ndarray:
    if y.dtype.kind in "SU":
        labels.refuse_minus_one(
            (y if y.dtype.kind == "U" else np.char.decode(y)).flat, name
        )
    elif y.ndim == 1 and set(np.unique(y).tolist()) == {-1, 1}:
        raise ValueError(
            f"{name} holds only -1 and +1, but -1 means unlabelled; if they are two "
            "classes, write them as 0 and 1."
        )
    with naming(f"{name}:"):
        return labels.read_labels(y.astype(int) if y.dtype == bool else y)
