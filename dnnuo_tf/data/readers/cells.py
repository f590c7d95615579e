"""A table file's cells as they were typed, whatever the format."""

import csv
import dataclasses
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from pandas.io.common import get_handle

from dnnuo_tf.data import limits
from dnnuo_tf.data.messages import spell
from dnnuo_tf.data.readers import layout
from dnnuo_tf.data.readers.layout import LayoutError
from dnnuo_tf.data.readers.text import TEXT

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx"),
    *(".json", ".jsonl", ".ndjson"),
)
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")
# The comma comes last, so that it loses a tie: it also occurs inside numbers.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200


@dataclasses.dataclass(frozen=True)
class Cells:
    """A table whose columns have not been given a type yet.

    Attributes:
        frame: The cells, indexed by the row number that a spreadsheet shows.
            Names may repeat, and a column without one is named `""`.
        separator: What separates the cells of a text file, else `None`.
        remarks: What in the file was passed over.
    """

    frame: pd.DataFrame
    separator: str | None = None
    remarks: tuple[str, ...] = ()


def table_suffix(path: Path) -> str:
    """Returns the extension that gives a file's format, under any compression."""
    compressed = path.suffix.lower() in _COMPRESSIONS
    return (path.with_suffix("") if compressed else path).suffix.lower()


def read_cells(
    path: Path, sheet: str | None = None, wanted: Collection[str] = ()
) -> Cells:
    """Reads a table file, whose extension gives its format.

    Args:
        path: The file.
        sheet: The name of a workbook's sheet.
        wanted: Otherwise, names of columns by which to know the right sheet.
    """
    suffix = table_suffix(path)
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(
            f"{path}: a table must be a CSV, TSV, JSON Lines, Parquet or xlsx file."
        )
    if sheet is not None and suffix != ".xlsx":
        raise ValueError(f"{path}: only a workbook has sheets; leave out `sheet=`.")
    # Outside the `try`, so that a missing file stays the OSError that it is.
    path.open("rb").close()
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            content = _read_up_to_limit(file.handle)
        if suffix == ".xlsx":
            cells = _read_xlsx(content, sheet, wanted)
        elif suffix in (".parquet", ".pq"):
            cells = _read_parquet(content)
        elif "json" in suffix:
            cells = _read_json(content)
        else:
            cells = _read_text(content)
    except LayoutError as error:
        raise ValueError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise ValueError(
            f'{path}: the text is not UTF-8; save it as "CSV UTF-8".'
        ) from None
    except Exception as error:
        # The parsers have no common error type for a damaged file.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise ValueError(
            f"{path}: truncated, damaged or not really {suffix} ({cause})."
        ) from error
    pyarrow.default_memory_pool().release_unused()
    if cells.frame.empty:
        raise ValueError(f"{path}: the table has no rows under its header.")
    return cells


def _read_up_to_limit(file: io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    while content.write(file.read(1 << 24)):
        if content.tell() > limits.MAX_TABLE_BYTES:
            raise LayoutError(
                f"it is over the limit of {limits.MAX_TABLE_BYTES:,} bytes."
            )
    return content.getvalue()


def _check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > limits.MAX_TABLE_CELLS:
        raise LayoutError(
            f"{n_rows:,} rows of {n_columns:,} columns are over the limit of "
            f"{limits.MAX_TABLE_CELLS:,} cells."
        )


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")


def _read_text(content: bytes) -> Cells:
    if not _lines(content).read(1 << 16).strip():
        raise LayoutError("the file is empty.")
    if b"\0" in content:
        raise LayoutError('the file holds zero bytes; save it as "CSV UTF-8".')
    # Excel's `sep=;` line is blanked, not removed, to keep the row numbers.
    content = re.sub(rb"\A(\xef\xbb\xbf)?sep=.(?=[\r\n])", b"", content)
    separator = max(_SEPARATORS, key=lambda mark: _count_regular_rows(content, mark))
    # pandas pads a short row silently, so the cells of each row are counted apart.
    widths = np.fromiter(map(len, _split(content, separator)), "int32")
    _check_size(len(widths), int(widths.max()))
    pieces = pd.read_csv(
        _lines(content),
        sep=separator,
        names=range(widths.max()),
        dtype=TEXT,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=1 + (1 << 18) // int(widths.max()),
    )
    frame, remarks = layout.find_table(pd.concat(pieces), widths, separator)
    return Cells(frame, separator, remarks)


def _split(content: bytes, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))
    return csv.reader(_lines(content), delimiter=separator, skipinitialspace=True)


def _count_regular_rows(content: bytes, separator: str) -> int:
    """Counts the first rows that `separator` splits into one number of cells."""
    rows = itertools.islice(filter(None, _split(content, separator)), _SAMPLE_ROWS)
    try:
        widths = Counter(map(len, rows))
    except csv.Error:
        return 0
    # A few hits are punctuation in a table of one column.
    most = max((n for width, n in widths.items() if width > 1), default=0)
    return most if most > 1 or widths.total() <= 2 else 0


def _read_xlsx(content: bytes, name: str | None, wanted: Collection[str]) -> Cells:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_XLSX_BYTES:
        raise LayoutError(
            f"it inflates to {size:,} bytes, over the limit of "
            f"{limits.MAX_XLSX_BYTES:,}; save it as CSV or Parquet."
        )
    grids = {}
    with warnings.catch_warnings():
        # openpyxl reports each style and extension that it skips.
        warnings.filterwarnings("ignore", module="openpyxl")
        with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as workbook:
            for sheet in workbook.book.worksheets:
                if sheet.title != name and (name or sheet.sheet_state != "visible"):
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
                grids[sheet.title] = grid
            if name and not grids:
                raise LayoutError(
                    f"no sheet is named {name!r}; they are "
                    f"{spell(workbook.sheet_names)}."
                )
    name = layout.choose_sheet(grids, wanted)
    frame, remarks = layout.find_table(grids.pop(name))
    if grids:
        remarks = (f"Read the sheet {name!r}, and not {spell([*grids])}.", *remarks)
    return Cells(frame, None, remarks)


def _read_parquet(content: bytes) -> Cells:
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
    _check_size(file.metadata.num_rows, file.metadata.num_columns)
    # Integers beside a null would otherwise be rounded to floats.
    frame = file.read().to_pandas(integer_object_nulls=True)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return _numbered(frame)


def _read_json(content: bytes) -> Cells:
    lines = not _lines(content).read(1 << 10).lstrip().startswith("[")
    frame = pd.read_json(
        _lines(content),
        lines=lines,
        dtype=False,
        convert_axes=False,
        precise_float=True,
    )
    _check_size(*frame.shape)
    return _numbered(frame)


def _numbered(frame: pd.DataFrame) -> Cells:
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return Cells(frame.rename(columns=lambda name: str(name).strip()))
