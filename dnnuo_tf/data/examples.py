"""Inputs and their labels, from any supported file or folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from dnnuo_tf.data import labels
from dnnuo_tf.data.messages import naming, spell
from dnnuo_tf.data.readers import images, tables
from dnnuo_tf.data.readers.arrays import read_npz
from dnnuo_tf.data.readers.cells import TABLE_SUFFIXES, Cells, read_cells, table_suffix
from dnnuo_tf.data.readers.folders import list_parts
from dnnuo_tf.data.readers.text import as_text


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Inputs, of which some have a label.

    Attributes:
        x: An array, a table without its label column, or image files.
        y: A 1-D object array of `int` or `str` labels, `None` where unlabelled.
        test: The test set that came with the data, if any.
        label_column: The name of a table's label column, else `None`.
        cells: All of a table as it was typed, indexed by a spreadsheet's row numbers.
        remarks: What in the file or folder was passed over.
    """

    x: np.ndarray | pd.DataFrame | images.ImageFiles
    y: np.ndarray
    test: Examples | None = None
    label_column: str | None = None
    cells: pd.DataFrame | None = None
    remarks: tuple[str, ...] = ()

    def numbered(self) -> Examples:
        """Indexes a table by its row numbers in the file, which errors then name."""
        if self.cells is None or not isinstance(self.x, pd.DataFrame):
            return self
        return dataclasses.replace(self, x=self.x.set_axis(self.cells.index))

    def places(self) -> pd.Series:
        """Returns each example's `row`, as a spreadsheet numbers it, or its `file`."""
        if isinstance(self.x, images.ImageFiles):
            return pd.Series([*map(str, self.x.paths)], name="file")
        numbers = range(1, len(self.y) + 1) if self.cells is None else self.cells.index
        return pd.Series(numbers, name="row")


def read_examples(
    path: str | Path,
    *,
    label: str | None = None,
    text_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    image_shape: Sequence[int] | None = None,
    need_labels: bool | None = True,
    only_named: bool | None = None,
) -> Examples:
    """Reads an `.npz` file, a table, a folder of images or one image.

    Args:
        path: The file or folder.
        label: A table's label column. Defaults to the one called "label".
        text_columns: A table's columns to keep as typed.
        numeric_columns: A table's columns that must hold numbers.
        ignore: A table's columns to leave out.
        sheet: The name of a workbook's sheet, if several hold a table.
        image_shape: `(height, width, channels)` at which to read images. Defaults to
            a shape chosen from the images.
        need_labels: `False` for prediction. Labels are then not read, and a table's
            empty rows are kept. `None` reads any labels that there are.
        only_named: Whether a table's columns that are not named above stay as they
            are, unchecked. By default they do for prediction.

    Returns:
        The examples, in the order of the file's rows or of the sorted image paths.

    Raises:
        ValueError: If the data is damaged or ambiguous, or lacks the labels needed.
        OSError: If the path cannot be read.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder.")
    if path.is_file() and table_suffix(path) in TABLE_SUFFIXES:
        wanted = [label or "label", *text_columns, *numeric_columns]
        cells = read_cells(path, sheet, wanted)
        with naming(f"{path}:"):
            cells, y, label = _take_labels(cells, label, need_labels)
            tables.check_names(list(cells.frame.columns), ignore, distinct=False)
            inputs = cells.frame.drop(columns=list(ignore))
            if need_labels is not False or label not in wanted[1:]:
                inputs = inputs.drop(columns=[label], errors="ignore")
            if inputs.columns.empty:
                raise ValueError(f"there is no column besides the label, {label!r}.")
            x = tables.type_columns(
                dataclasses.replace(cells, frame=inputs),
                text_columns,
                numeric_columns,
                only_named=need_labels is False if only_named is None else only_named,
            )
        pyarrow.default_memory_pool().release_unused()
        remarks = (*cells.remarks, *(f"Ignored the column {c!r}." for c in ignore))
        examples = Examples(
            x.reset_index(drop=True), y, None, label, cells.frame, remarks
        )
        remedy = f"column {label!r} is empty"
    elif ignore or sheet:
        given = "ignore" if ignore else "sheet"
        raise ValueError(f"{path} is not a table; leave out `{given}=`.")
    elif path.is_dir() or path.suffix.lower() in images.IMAGE_SUFFIXES:
        examples = _read_images(path, image_shape, need_labels is not False)
        remedy = "put the labelled images in one folder a class"
    elif path.suffix.lower() == ".npz":
        train, *test = (Examples(*part) for part in read_npz(path, need_labels))
        examples = dataclasses.replace(train, test=test[0] if test else None)
        remedy = "every label is -1, NaN or empty"
    else:
        raise ValueError(
            f"{path}: data must be an .npz, CSV, TSV, JSON Lines, Parquet or "
            f"xlsx file, an image or a folder of images."
        )
    if need_labels and pd.isna(examples.y).all():
        raise ValueError(f"{path}: there are no labels; {remedy}.")
    if need_labels and examples.test and pd.isna(examples.test.y).all():
        return dataclasses.replace(examples, test=None)
    return examples


def _take_labels(
    cells: Cells, label: str | None, needed: bool | None
) -> tuple[Cells, np.ndarray, str | None]:
    """Returns the rows to use, their labels, and the label column's name."""
    names = list(cells.frame.columns)
    if label not in names:
        found = {name for name in names if name.lower() == (label or "label").lower()}
        if len(found) != 1 and (needed or (needed is None and label)):
            problem = (
                f"no column named {label!r}" if label else "no single label column"
            )
            raise ValueError(
                f"{problem}; name it with `label=`. The columns are {spell(names)}."
            )
        label = found.pop() if len(found) == 1 else None
    cells = cells if needed is False else tables.tidy(cells)
    if needed is False or label is None:
        return cells, np.full(len(cells.frame), None), label
    tables.check_names(names, [label], distinct=False)
    text = as_text(cells.frame[label])
    labels.refuse_minus_one(text.unique(), f"the label column {label!r}")
    return cells, labels.read_labels(text), label


def _read_images(
    path: Path, shape: Sequence[int] | None, need_labels: bool
) -> Examples:
    parts, remarks = list_parts(path) if path.is_dir() else ([([path], [None])], [])
    shape = shape or images.image_shape(parts[0][0])
    train, *test = (
        Examples(
            images.ImageFiles(paths, shape),
            np.array(names if need_labels else [None] * len(paths), object),
        )
        for paths, names in parts
    )
    return dataclasses.replace(
        train, test=test[0] if test else None, remarks=(*remarks,)
    )
