"""Gives each column of a table its type."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dnnuo_tf.data.messages import naming, spell
from dnnuo_tf.data.readers.cells import Cells, read_cells
from dnnuo_tf.data.readers.numerals import BOUND_MARKS, Numerals
from dnnuo_tf.data.readers.text import as_text, holds_lists, matches


def read_table(
    path: str | Path,
    *,
    text_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a table file, as a program or a spreadsheet saves it.

    Args:
        path: The file. Its extension gives the format.
        text_columns: Columns to keep as typed: `007` stays `007` and `NA` stays `NA`.
            They get the dtype `category`.
        numeric_columns: Columns that must hold numbers.
        sheet: The name of a workbook's sheet, if several hold a table.

    Returns:
        A frame of float64 and text columns, with NaN for missing cells.

    Raises:
        ValueError: If the file is damaged or ambiguous, a named column is absent, or
            a numeric column holds a stray text or an infinite value.

    Example:

    ```python
    table = read_table("parts.csv", text_columns=["part_number"])
    ```
    """
    cells = read_cells(Path(path), sheet, [*text_columns, *numeric_columns])
    with naming(f"{path}:"):
        frame = type_columns(tidy(cells), text_columns, numeric_columns)
    return frame.reset_index(drop=True)


def tidy(cells: Cells) -> Cells:
    """Drops empty rows, and the row numbers that pandas and R write without a name."""
    frame, remarks = cells.frame, cells.remarks
    used = np.any([_filled(column) for _, column in frame.items()], axis=0)
    if not used.all():
        frame, remarks = (
            frame[used],
            (*remarks, f"Skipped {(~used).sum():,} empty row(s)."),
        )
    if frame.columns[0] == "" and matches(as_text(frame.iloc[:, 0]), r"\d+").all():
        frame = frame.iloc[:, 1:]
        remarks = (*remarks, "Skipped the first column, of row numbers without a name.")
    return dataclasses.replace(cells, frame=frame, remarks=remarks)


def _filled(column: pd.Series) -> np.ndarray:
    is_text = isinstance(column.dtype, pd.StringDtype)
    return (column.fillna("") != "" if is_text else column.notna()).to_numpy(bool)


def type_columns(
    cells: Cells,
    text_columns: Collection[str] = (),
    numeric_columns: Collection[str] = (),
    *,
    only_named: bool = False,
    remedy: str = "name the column in `text_columns=`",
) -> pd.DataFrame:
    """Makes each column that holds numbers float64, and each other one text.

    Numbers beside codes, such as `3+`, stay text but are spelled plainly. Lists,
    times and categories stay as they are.

    Args:
        cells: The table.
        text_columns: As for `read_table`.
        numeric_columns: As for `read_table`.
        only_named: Whether to pass the other columns on unchecked. Those without a
            name of their own are then left out.
        remedy: How the caller's user can have a column read as text.
    """
    named = [*text_columns, *numeric_columns]
    if both := sorted(set(text_columns) & set(numeric_columns)):
        raise ValueError(f"A column cannot be both text and numeric. Received: {both}")
    frame = cells.frame
    if only_named:
        usable = ~frame.columns.duplicated(keep=False) & (frame.columns != "")
        frame = frame.loc[:, usable | frame.columns.isin(named)]
    check_names(list(frame.columns), named)

    columns, numerals = {}, {}
    for name, column in frame.items():
        is_numeric = name in numeric_columns
        if name in text_columns:
            columns[name] = _with_gaps(as_text(column)).astype("category")
        elif not is_numeric and (only_named or _is_typed(column)):
            columns[name] = column
        elif column.dtype.kind == "m":
            columns[name] = column.dt.total_seconds()
        elif column.dtype.kind in "biuf":
            columns[name] = column.to_numpy("float64", na_value=np.nan)
        elif (
            found := Numerals(text := as_text(column))
        ).is_mostly_numeric() or is_numeric:
            numerals[name] = found
        else:
            columns[name] = _with_gaps(text)

    marks = set().union(*(found.marks for found in numerals.values()))
    for name, found in numerals.items():
        with naming(f"column {name!r},"):
            _refuse_strays(found, "" if name in named else f", or {remedy}")
            columns[name] = values = found.values(marks, cells.separator)
        if found.strays.any():
            plain = as_text(pd.Series(values, frame.index))
            columns[name] = _with_gaps(plain.mask(found.strays, found.text))
    typed = pd.DataFrame(
        {name: columns[name] for name in frame}, frame.index, copy=False
    )
    for name, column in typed.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
            raise ValueError(
                f"column {name!r}, row {infinite.idxmax()}: the value is infinite; "
                "correct or empty the cell."
            )
    return typed


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or column.dtype == "category" or holds_lists(column)


def _with_gaps(text: pd.Series) -> pd.Series:
    """Returns text in pandas's default dtype for it, with NaN where it is empty."""
    return pd.Series(np.where(text != "", text.to_numpy(object), np.nan), text.index)


def _refuse_strays(found: Numerals, remedy: str) -> None:
    """Several texts among numbers are codes, and so is a bound. One is a slip."""
    strays = found.text[found.strays]
    is_bound = Numerals(strays.str.replace(BOUND_MARKS, "", regex=True)).is_number
    if len(strays) and (not remedy or (len(strays) == 1 and not is_bound[0])):
        raise ValueError(
            f"row {strays.index[0]}: {strays.iloc[0][:60]!r} is not a number; correct "
            f"or empty the cell{remedy}."
        )


def check_names(
    names: list[str], required: Collection[str], distinct: bool = True
) -> None:
    """Raises unless the required columns are there, and all have their own names."""
    counts = Counter(names)
    if absent := [name for name in required if name not in counts]:
        raise ValueError(
            f"no column named {spell(absent)}. The columns are {spell(names)}."
        )
    if distinct and "" in counts:
        raise ValueError(
            f"column {names.index('') + 1} has values but no name. "
            f"The header was read as {spell(names)}."
        )
    if repeated := [
        name
        for name, count in counts.items()
        if count > 1 and (distinct or name in required)
    ]:
        raise ValueError(
            f"more than one column is named {spell(repeated)}; "
            "the table needs a header row of distinct names."
        )
