"""Inputs and their labels, from any supported file or folder."""

import dataclasses
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dnnuo_tf.data import images, limits
from dnnuo_tf.data.cells import TABLE_SUFFIXES, read_cells
from dnnuo_tf.data.images import ImageFiles
from dnnuo_tf.data.tables import list_columns, type_columns

# In order of preference.
_TEST_FOLDERS = ("test", "val", "valid", "validation")


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Inputs, of which some have a label.

    Attributes:
        x: An array, a table without its label column, or image files.
        y: A 1-D object array of `int` or `str` labels, `None` where unlabelled.
        test: The test set that came with the data, if any.
        label_column: The name of a table's label column, else `None`.
    """

    x: np.ndarray | pd.DataFrame | ImageFiles
    y: np.ndarray
    test: "Examples | None" = None
    label_column: str | None = None


def read_examples(
    path: str | Path,
    *,
    label: str | None = None,
    text_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
    image_shape: Sequence[int] | None = None,
    need_labels: bool = True,
) -> Examples:
    """Reads an `.npz` file, a table, a folder of images or one image.

    Args:
        path: The file or folder.
        label: A table's label column. Defaults to the one called "label".
        text_columns: A table's columns to keep as typed.
        numeric_columns: A table's columns that must hold numbers.
        image_shape: `(height, width, channels)` at which to read images. Defaults to
            a shape chosen from the images.
        need_labels: `False` for prediction. Labels are then not read, and a table's
            columns that are not named above stay text and are not checked.

    Returns:
        The examples, in the order of the file's rows or of the sorted image paths.

    Raises:
        ValueError: If the data is damaged or ambiguous, or lacks the labels needed.
        OSError: If the path cannot be read.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in images.IMAGE_SUFFIXES:
        examples = _read_images(path, image_shape, need_labels)
        remedy = "put the labelled images in one folder a class"
    elif suffix == ".npz":
        examples = _read_npz(path, need_labels)
        remedy = "every label is -1, NaN or empty"
    elif suffix in TABLE_SUFFIXES:
        examples = _read_rows(path, label, text_columns, numeric_columns, need_labels)
        remedy = f"column {examples.label_column!r} is empty"
    else:
        raise ValueError(
            f"{path}: data must be an .npz, CSV, TSV, Parquet or xlsx file, an image "
            "or a folder of images."
        )
    if need_labels and pd.isna(examples.y).all():
        raise ValueError(f"{path}: there are no labels; {remedy}.")
    if need_labels and examples.test and pd.isna(examples.test.y).all():
        return dataclasses.replace(examples, test=None)
    return examples


def digits(labels_per_class: int = 5, seed: int = 0) -> Examples:
    """Returns scikit-learn's embedded 8×8 digits with most labels hidden.

    Args:
        labels_per_class: How many training images of each digit keep their label.
        seed: Chooses those images, and the stratified quarter that is the test set.

    Returns:
        Examples whose `x` is float32 of shape `(n, 64)`, with values from 0 to 16.
    """
    # scikit-learn takes a second to import, and reading files does not need it.
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    x, y = load_digits(return_X_y=True)
    x, x_test, y, y_test = train_test_split(
        x.astype(np.float32), y, test_size=0.25, stratify=y, random_state=seed
    )
    y = hide_labels(y, 10 * labels_per_class, seed)
    test = Examples(x_test, y_test.astype(object))
    return Examples(x, _objects([None if i == -1 else i for i in y.tolist()]), test)


def hide_labels(y: np.ndarray, n_labels: int, seed: int) -> np.ndarray:
    """Keeps `n_labels` labels, spread evenly over the classes, and hides the rest.

    A class that runs out of rows leaves its share to the others. For one seed, the
    rows kept at a smaller `n_labels` are among those kept at a larger one.

    Args:
        y: Integer labels of shape `(n,)`. Rows that are already -1 stay so.
        n_labels: How many labels to keep in all.
        seed: Chooses the rows.

    Returns:
        An int64 copy of `y` with -1 in every other row.
    """
    y = np.asarray(y)
    if y.ndim != 1 or y.dtype.kind not in "iu":
        raise ValueError(
            f"`y` must be 1-D integer labels. Received: {y.dtype} of shape {y.shape}"
        )
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(y != -1))
    if not 0 <= n_labels <= len(rows):
        raise ValueError(
            f"`n_labels` must be from 0 to the {len(rows)} labelled rows. "
            f"Received: n_labels={n_labels}"
        )
    place_in_class = pd.Series(rows).groupby(y[rows]).cumcount().to_numpy()
    kept = rows[np.argsort(place_in_class, kind="stable")[:n_labels]]
    hidden = np.full(len(y), -1, np.int64)
    hidden[kept] = y[kept]
    return hidden


def _objects(labels: Sequence[int | str | None]) -> np.ndarray:
    return np.array(labels, dtype=object)


def _check_no_minus_one(labels: np.ndarray, where: str) -> None:
    for label in set(labels) - {None}:
        if re.fullmatch(r"[-−]1([.,]0*)?", label):
            raise ValueError(
                f"{where} holds -1, which may be a class or mean unlabelled; empty "
                "those cells if they are unlabelled, or else rename the class."
            )


def _read_rows(
    path: Path,
    label: str | None,
    text_columns: Sequence[str],
    numeric_columns: Sequence[str],
    need_labels: bool,
) -> Examples:
    cells = read_cells(path)
    names = list(cells.frame.columns)
    if label is None:
        matches = [name for name in names if name.lower() == "label"]
        label = matches[0] if len(set(matches)) == 1 else None
    if not need_labels:
        x = type_columns(cells, text_columns, numeric_columns, only_named=True)
        if label in x and label not in (*text_columns, *numeric_columns):
            x = x.drop(columns=label)
        return Examples(
            x, np.full(len(x), None), None, label if label in names else None
        )
    if label not in names:
        problem = f"no column named {label!r}" if label else "no single label column"
        raise ValueError(
            f"{path}: {problem}; name it with --label. "
            f"The columns are {list_columns(names)}."
        )
    assert label is not None
    x = type_columns(cells, [*text_columns, label], numeric_columns)
    y = x.pop(label).to_numpy(dtype=object, na_value=None)
    if x.columns.empty:
        raise ValueError(f"{path}: there is no column besides the label, {label!r}.")
    _check_no_minus_one(y, f"{path}: the label column {label!r}")
    return Examples(x, y, label_column=label)


def _read_images(
    path: Path, shape: Sequence[int] | None, need_labels: bool
) -> Examples:
    labels: list[str | None] = [None]
    paths, labels = images.list_images(path) if path.is_dir() else ([path], labels)
    folders = {name.lower(): path / name for name in sorted(filter(None, set(labels)))}
    test_name = next((name for name in _TEST_FOLDERS if name in folders), None)
    # `train` may also be a class, beside `car` and `boat`.
    is_split = "train" in folders and folders.keys() <= {"train", *_TEST_FOLDERS}
    if not is_split and {"train", "test"} <= folders.keys():
        raise ValueError(
            f"{path}: train/ and test/ are beside other folders of images, "
            f"{sorted(folders.keys() - {'train', *_TEST_FOLDERS})}; move those into "
            "train/, or give the path of train/ itself."
        )
    if is_split:
        spare = [file for file, y in zip(paths, labels, strict=True) if y is None]
        paths, labels = images.list_images(folders["train"])
        paths, labels = paths + spare, labels + [None] * len(spare)
    if shape is None:
        shape = images.image_shape(paths)

    def gather(paths: list[Path], labels: list[str | None]) -> Examples:
        y = _objects(labels if need_labels else [None] * len(paths))
        return Examples(ImageFiles(paths, shape), y)

    examples = gather(paths, labels)
    if is_split and test_name:
        test = gather(*images.list_images(folders[test_name]))
        return dataclasses.replace(examples, test=test)
    return examples


def _read_npz(path: Path, need_labels: bool) -> Examples:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path}: truncated, damaged or not an .npz file.")
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return _read_archive(archive, need_labels)
        except (ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path}: {error}") from error


def _read_archive(archive: np.lib.npyio.NpzFile, need_labels: bool) -> Examples:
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

    def gather(part: str, labelled: bool) -> Examples:
        x = _checked_inputs(load(f"x{part}"), f"x{part}")
        if not labelled:
            return Examples(x, np.full(len(x), None))
        y = _array_labels(load(f"y{part}"), f"y{part}")
        if len(x) != len(y):
            raise ValueError(
                f"lengths differ: x{part} has {len(x)} rows and y{part} has {len(y)}."
            )
        return Examples(x, y)

    train = gather("_train" if "x_train" in keys else "", need_labels)
    if "x_test" not in keys:
        return train
    test = gather("_test", need_labels and "y_test" in keys)
    if test.x.shape[1:] != train.x.shape[1:]:
        raise ValueError(
            f"rows of x_test have shape {test.x.shape[1:]}, but training rows have "
            f"shape {train.x.shape[1:]}."
        )
    return dataclasses.replace(train, test=test)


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
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1 or y.dtype.kind not in "biufSU":
        raise ValueError(
            f"{name} must be one integer or string a row (for one-hot labels, take "
            f"the argmax). Received: {y.dtype} of shape {y.shape}"
        )
    if y.dtype.kind in "SU":
        text = np.strings.decode(y, "utf-8") if y.dtype.kind == "S" else y
        labels = _objects([label or None for label in text.tolist()])
        _check_no_minus_one(labels, name)
        return labels
    known = y[~np.isnan(y)]
    if len(odd := known[np.isinf(known) | (known != np.floor(known))]):
        raise ValueError(f"{name} must hold integer class labels. Received: {odd[0]}")
    if set(np.unique(known).tolist()) == {-1, 1}:
        raise ValueError(
            f"{name} holds only -1 and +1, but -1 means unlabelled; if they are two "
            "classes, write them as 0 and 1."
        )
    return _objects([None if i == -1 or i != i else int(i) for i in y.tolist()])
