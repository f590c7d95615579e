"""Finds the table in a file: its header, and its cells as they were typed."""

import csv
import dataclasses
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from dnnuo_tf.data import limits

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")
# The comma comes last, so that it loses a tie: it also occurs inside numbers.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**22


@dataclasses.dataclass(frozen=True)
class Cells:
    """A table whose columns have not been given a type yet.

    Attributes:
        path: The file, for messages.
        frame: The cells, indexed by the row number that a spreadsheet shows.
            Names may repeat, and a column without one is named `""`.
        separator: What separates the cells of a text file, else `None`.
    """

    path: Path
    frame: pd.DataFrame
    separator: str | None = None


def read_cells(path: Path) -> Cells:
    """Reads a CSV, TSV, Parquet or xlsx file, chosen by its extension."""
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"{path}: a table must be a CSV, TSV, Parquet or xlsx file.")
    # Read outside the `try`, so that a missing file stays the OSError that it is.
    content = path.read_bytes()
    try:
        if suffix == ".xlsx":
            cells = Cells(path, _read_xlsx(content))
        elif suffix in (".parquet", ".pq"):
            cells = Cells(path, _read_parquet(content))
        else:
            cells = Cells(path, *_read_text(content))
    except _LayoutError as error:
        raise ValueError(f"{path}: {error}") from None
    except Exception as error:
        # The parsers have no common error type for a damaged file.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise ValueError(
            f"{path}: truncated, damaged or not really {suffix} ({cause})."
        ) from error
    if cells.frame.empty:
        raise ValueError(f"{path}: the table has no rows under its header.")
    return cells


def as_text(column: pd.Series) -> pd.Series:
    """Returns cells as text without outer spaces, and NaN where they are empty."""
    if not isinstance(column.dtype, pd.StringDtype):
        values = column.to_numpy() if column.dtype.kind == "f" else column
        spelled = [_spell(value) for value in values]
        column = pd.Series(spelled, index=column.index, name=column.name)
    text = column.astype("str").str.strip()
    if not text.dropna().str.isascii().all():
        # macOS may store é as e and an accent, which would be a second category.
        text = text.str.normalize("NFC")
    return text.mask(text == "")


class _LayoutError(ValueError):
    """The file parses, but does not hold one clear table."""


def _spell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def _check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > limits.MAX_TABLE_CELLS:
        raise _LayoutError(
            f"{n_rows:,} rows of {n_columns:,} columns are over the limit of "
            f"{limits.MAX_TABLE_CELLS:,} cells."
        )


def _read_text(content: bytes) -> tuple[pd.DataFrame, str]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _LayoutError('the text is not UTF-8; save it as "CSV UTF-8".') from None
    if "\0" in text:
        raise _LayoutError('the file holds zero bytes; save it as "CSV UTF-8".')
    if not text.strip():
        raise _LayoutError("the file is empty.")
    # Excel's `sep=;` line is blanked, not removed, to keep the row numbers.
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)
    sample = text[:_SAMPLE_CHARACTERS]
    separator = max(_SEPARATORS, key=lambda mark: _count_regular_rows(sample, mark))

    # pandas pads a short row silently, so the cells of each row are counted apart.
    widths = pd.Series([len(row) for row in _split(text, separator)])
    widths.index += 1
    _check_size(len(widths), widths.max())
    grid = pd.read_csv(
        io.StringIO(text, newline=None),
        sep=separator,
        names=range(widths.max()),
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    grid = _trim(grid)
    header = _find_header(grid)
    needed = grid.loc[header].last_valid_index() + 1
    widths = widths[grid.loc[header:].index]
    # A value past the header's last cell means that its row is shifted.
    beyond = grid.loc[header:, needed:].notna().any(axis=1)
    ragged = widths[(widths < needed) | (beyond & (widths > widths[header]))]
    if len(ragged):
        raise _LayoutError(
            f"row {ragged.index[0]} has {ragged.iloc[0]} cells but the header has "
            f"{needed}; the file is truncated, or a {separator!r} is missing or "
            "unquoted."
        )
    return _under_header(grid), separator


def _split(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _count_regular_rows(text: str, separator: str) -> int:
    """Counts the first rows that `separator` splits into one number of cells."""
    rows = itertools.islice(filter(None, _split(text, separator)), _SAMPLE_ROWS)
    try:
        widths = Counter(map(len, rows))
    except csv.Error:
        return 0
    # A few hits are punctuation in a table of one column.
    most = max((n for width, n in widths.items() if width > 1), default=0)
    return most if most > 1 or widths.total() <= 2 else 0


def _read_xlsx(content: bytes) -> pd.DataFrame:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_XLSX_BYTES:
        raise _LayoutError(
            f"it inflates to {size:,} bytes, over the limit of "
            f"{limits.MAX_XLSX_BYTES:,}; save it as CSV or Parquet."
        )
    grids = {}
    with warnings.catch_warnings():
        # openpyxl reports each style and extension that it skips.
        warnings.filterwarnings("ignore", module="openpyxl")
        with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as workbook:
            for sheet in workbook.book.worksheets:
                if sheet.sheet_state != "visible":
                    continue
                # One far-off cell makes pandas allocate the whole rectangle, and
                # the size that a sheet declares is often wrong.
                sheet.reset_dimensions()
                width = 0
                for n_rows, row in enumerate(sheet.values, start=1):
                    width = max(width, len(row))
                    _check_size(n_rows, width)
                grid = pd.read_excel(
                    workbook, sheet.title, header=None, dtype=object, na_filter=False
                )
                grids[sheet.title] = _trim(grid)
    return _under_header(_choose_sheet(grids))


def _choose_sheet(grids: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Returns the one sheet that holds a table, passing over covers and notes."""
    tables = [name for name, grid in grids.items() if min(grid.shape) > 1]
    if len(tables) > 1:
        raise _LayoutError(
            f"the sheets {tables} each hold a table; hide or delete all but one."
        )
    if tables:
        return grids[tables[0]]
    return max(grids.values(), key=len, default=pd.DataFrame())


def _read_parquet(content: bytes) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
    _check_size(file.metadata.num_rows, file.metadata.num_columns)
    # Integers beside a null would otherwise be rounded to floats.
    frame = file.read().to_pandas(integer_object_nulls=True)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame.rename(columns=lambda name: str(name).strip())


def _trim(grid: pd.DataFrame) -> pd.DataFrame:
    """Numbers the rows from 1, and drops the rows and columns that are empty."""
    grid = pd.DataFrame({i: as_text(column) for i, column in grid.items()})
    grid.index += 1
    return grid.dropna(how="all").dropna(how="all", axis=1)


def _find_header(grid: pd.DataFrame) -> int:
    """Returns the number of the first row that is more than half full."""
    if grid.empty:
        raise _LayoutError("the file is empty.")
    filled = grid.iloc[:_SAMPLE_ROWS].notna().sum(axis=1)
    return (filled > filled.max() / 2).idxmax()


def _under_header(grid: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows of data, with their columns named by the header."""
    grid = grid.loc[_find_header(grid) :].dropna(how="all", axis=1)
    names = grid.iloc[0].fillna("").tolist()
    frame = grid.iloc[1:].set_axis(names, axis=1)
    if frame.empty:
        return frame
    first, last = frame.iloc[0].dropna(), frame.iloc[-1].dropna()
    if re.fullmatch(r"(?i)(grand )?totals?:?", last.iloc[0]) and not (
        frame.iloc[:-1].eq(last.iloc[0]).any(axis=None)
    ):
        raise _LayoutError(f"row {last.name} looks like a row of totals; delete it.")
    # Dashes alone are a rule under the header, or units that do not apply.
    if len(first) > 1 and first.str.fullmatch("-+").all():
        frame = frame.iloc[1:]
    # pandas and R write their row index as a first column without a name.
    if names[0] == "" and frame.iloc[:, 0].str.isdigit().all():
        return frame.iloc[:, 1:]
    return frame
