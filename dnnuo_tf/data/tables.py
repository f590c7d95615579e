"""Tables with numeric and text columns, in and out."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from dnnuo_tf.data.cells import Cells, as_text, read_cells
from dnnuo_tf.data.numerals import PLAIN_NUMBER, Numerals


def read_table(
    path: str | Path,
    *,
    text_columns: Sequence[str] = (),
    numeric_columns: Sequence[str] = (),
) -> pd.DataFrame:
    """Reads a CSV, TSV, Parquet or xlsx file, as a program or a spreadsheet saves it.

    A column is numeric if most of its filled cells are numbers, and text otherwise.

    Args:
        path: The file. Its extension gives the format.
        text_columns: Columns to keep as typed: `007` stays `007` and `NA` stays `NA`.
        numeric_columns: Columns that must hold numbers.

    Returns:
        A frame of float64 and text columns, with NaN for missing cells.

    Raises:
        ValueError: If the file is damaged or ambiguous, a named column is absent, or
            a numeric column holds text or an infinite value.

    Example:

    ```python
    table = read_table("parts.csv", text_columns=["part_number"])
    ```
    """
    return type_columns(read_cells(Path(path)), text_columns, numeric_columns)


def type_columns(
    cells: Cells,
    text_columns: Sequence[str],
    numeric_columns: Sequence[str],
    *,
    only_named: bool = False,
) -> pd.DataFrame:
    """Makes each column numeric or text, by the rules of `read_table`.

    With `only_named`, the other columns are passed on as text and never checked.
    Those without a name of their own are left out.
    """
    named = [*text_columns, *numeric_columns]
    if both := sorted(set(text_columns) & set(numeric_columns)):
        raise ValueError(f"A column cannot be both text and numeric. Received: {both}")
    frame = cells.frame
    if only_named:
        usable = ~frame.columns.duplicated(keep=False) & (frame.columns != "")
        frame = frame.loc[:, usable | frame.columns.isin(named)]
    _check_names(cells.path, list(frame.columns), named)

    columns, numerals = {}, {}
    for name, column in frame.items():
        is_text = name in text_columns or (only_named and name not in named)
        if column.dtype.kind in "iuf" and not is_text:
            columns[name] = column.astype("float64")
            continue
        if name in named or not only_named:
            _check_flat(cells.path, column)
        columns[name] = as_text(column)
        if not is_text:
            candidate = Numerals(columns[name])
            if name in numeric_columns or candidate.is_mostly_numeric():
                numerals[name] = candidate

    marks = set().union(*(column.marks for column in numerals.values()))
    for name, column in numerals.items():
        where = f"{cells.path}: column {name!r},"
        if len(strays := column.text[column.strays]):
            advice = "" if name in named else ", or name the column as a text column"
            raise ValueError(
                f"{where} row {strays.index[0]}: {strays.iloc[0][:60]!r} is not a "
                f"number; correct or empty the cell{advice}."
            )
        try:
            columns[name] = column.values(marks, cells.separator)
        except ValueError as error:
            raise ValueError(f"{where} {error}") from None
    for name, column in columns.items():
        if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
            raise ValueError(
                f"{cells.path}: column {name!r}, row {infinite.idxmax()}: the value "
                "is infinite; correct or empty the cell."
            )
    return pd.DataFrame(columns, index=frame.index).reset_index(drop=True)


def list_columns(names: Sequence[str], most: int = 30) -> str:
    """Spells column names for a message, which stays short for a wide table."""
    shown = [repr(name) for name in names]
    if len(shown) > most:
        # The label is usually the first column or the last.
        shown[most - 5 : -5] = [f"({len(shown) - most} more)"]
    return ", ".join(shown)


def write_csv(frame: pd.DataFrame, file: str | Path | TextIO) -> None:
    """Writes a frame, without its index, as CSV that a spreadsheet will not execute.

    A cell or column name that starts with `=`, `+`, `-` or `@` and is not a number
    gets a leading `'`. Everything else is written as it is.

    Args:
        frame: The table.
        file: A path, written as UTF-8, or an open text stream.
    """
    escaped = frame.rename(columns=_escape)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            # `map` would infer a dtype, and turn the label 3 beside None into 3.0.
            cells = [_escape(cell) for cell in column]
            escaped.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    escaped.to_csv(file, index=False, lineterminator="\n")


def _escape(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith(("=", "+", "-", "@")):
        return cell
    return cell if re.fullmatch(PLAIN_NUMBER, cell.replace(",", ".")) else f"'{cell}"


def _check_names(path: Path, names: list[str], required: list[str]) -> None:
    counts = Counter(names)
    if absent := [name for name in required if name not in counts]:
        raise ValueError(
            f"{path}: no column named {list_columns(absent)}. "
            f"The columns are {list_columns(names)}."
        )
    if "" in counts:
        raise ValueError(
            f"{path}: column {names.index('') + 1} has values but no name. "
            f"The header was read as {list_columns(names)}."
        )
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(
            f"{path}: more than one column is named {list_columns(repeated)}; "
            "the table needs a header row of distinct names."
        )


def _check_flat(path: Path, column: pd.Series) -> None:
    nested = (np.ndarray, list, dict)
    if column.dtype == object and any(isinstance(cell, nested) for cell in column):
        raise ValueError(
            f"{path}: column {column.name!r} holds lists or records; give each value "
            "its own column, or save the array as .npz."
        )
