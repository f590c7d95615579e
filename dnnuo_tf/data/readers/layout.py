"""Finds the table in a grid of cells: its sheet, its header and its rows."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from dnnuo_tf.data.messages import spell
from dnnuo_tf.data.readers.numerals import Numerals
from dnnuo_tf.data.readers.text import GAP, as_text

_SAMPLE_ROWS = 200


class LayoutError(ValueError):
    """The file parses, but does not hold one clear table."""


def choose_sheet(grids: dict[str, pd.DataFrame], wanted: Collection[str]) -> str:
    """Names the sheet that holds the data, passing over covers and notes."""
    wanted = {name.lower() for name in wanted}

    def merit(grid: pd.DataFrame) -> tuple[int, bool]:
        top = _as_text(grid.iloc[:_SAMPLE_ROWS])
        filled = top != ""
        if not filled.any(axis=None):
            return -1, False
        names = {name.lower() for name in top.loc[_header_row(filled)]}
        is_table = min(filled.any(axis=0).sum(), filled.any(axis=1).sum()) > 1
        return len(wanted & names), bool(is_table)

    merits = {name: merit(grid) for name, grid in grids.items()}
    best = [name for name in grids if merits[name] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][1]:
        raise LayoutError(f"the sheets {best} each hold a table; choose with `sheet=`.")
    return max(best, key=lambda name: len(grids[name]))


def find_table(
    grid: pd.DataFrame, widths: np.ndarray | None = None, separator: str = ","
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Returns the rows under the header, as text, and remarks on what was skipped.

    Args:
        grid: All of a file's cells.
        widths: For a text file, how many cells each line has.
        separator: What separates them.
    """
    grid = _as_text(grid)
    filled = grid != ""
    if not filled.any(axis=None):
        raise LayoutError("the file is empty.")
    header, remarks = _header_row(filled), []
    if above := int(filled.loc[: header - 1].any(axis=1).sum()):
        remarks.append(
            f"Skipped {above} line(s) above the header, which is row {header}."
        )
    grid, filled = grid.loc[header:], filled.loc[header:]
    used = filled.any(axis=1).to_numpy()
    if widths is not None:
        widths = widths[header - 1 :]
        _check_widths(filled, widths, separator)
        # A line of empty cells is a row. A blank line is one only in a single column.
        needed = np.flatnonzero(filled.iloc[0])[-1] + 1
        inside = np.arange(len(used)) < np.flatnonzero(used)[-1]
        kept = used | (widths >= max(needed, 2)) | (inside & (needed == 1))
        if not kept.all():
            grid, used = grid[kept], used[kept]
    grid = grid.loc[:, filled.any(axis=0)]
    frame = grid.iloc[1:].set_axis(grid.iloc[0].tolist(), axis=1)
    if not len(rows := np.flatnonzero(used[1:])):
        return frame.iloc[:0], ()
    _check_last_row(frame, rows[-1])
    first = [cell for cell in frame.iloc[rows[0]] if cell]
    # Dashes alone are a rule under the header, or units that do not apply.
    if len(first) > 1 and all(re.fullmatch("-+", cell) for cell in first):
        remarks.append(f"Skipped row {frame.index[rows[0]]}, which holds only dashes.")
        frame = frame.drop(frame.index[rows[0]])
    _check_header(frame, header)
    return frame, tuple(remarks)


def _as_text(grid: pd.DataFrame) -> pd.DataFrame:
    """Numbers the rows from 1."""
    text = pd.DataFrame({i: as_text(column) for i, column in grid.items()})
    return text.set_axis(pd.RangeIndex(1, len(text) + 1))


def _header_row(filled: pd.DataFrame) -> int:
    """Returns the number of the first row that is over half as full as most are."""
    counts = filled.sum(axis=1)
    counts = counts[counts > 0].iloc[:_SAMPLE_ROWS]
    usual = counts.quantile(0.5, interpolation="lower")
    return int(((counts > usual / 2) & (counts >= min(counts.max(), 2))).idxmax())


def _check_widths(filled: pd.DataFrame, widths: np.ndarray, separator: str) -> None:
    needed = np.flatnonzero(filled.iloc[0])[-1] + 1
    # A value past the header's last name means that its row is shifted.
    beyond = filled.iloc[:, needed:].any(axis=1).to_numpy()
    short = (widths < needed) & filled.any(axis=1).to_numpy()
    if len(ragged := np.flatnonzero(short | beyond)):
        raise LayoutError(
            f"row {filled.index[ragged[0]]} has {widths[ragged[0]]} cells but "
            f"the header names {needed}; the file is truncated, a name is "
            f"missing, or a {separator!r} is missing or unquoted."
        )


def _check_last_row(frame: pd.DataFrame, last: int) -> None:
    word = next(cell for cell in frame.iloc[last] if cell)
    if re.fullmatch(r"(?i)(grand )?totals?:?", word) and not (
        frame.iloc[:last].eq(word).any(axis=None)
    ):
        raise LayoutError(
            f"row {frame.index[last]} looks like a row of totals; delete it."
        )


def _check_header(frame: pd.DataFrame, header: int) -> None:
    """Refuses a header that occurs again, or of which no cell reads as a name."""
    names = list(frame.columns)
    again = np.logical_and.reduce(
        [(column == name).to_numpy(bool) for name, column in frame.items()]
    )
    if len(names) > 1 and again.any() and any(map(str.isidentifier, names)):
        raise LayoutError(
            f"row {frame.index[again.argmax()]} repeats the header, row {header}; "
            "delete it, or add a row of column names if there is none."
        )
    # pandas numbers the columns that have no name.
    if names == [str(i) for i in range(len(names))] and len(names) > 1:
        return
    is_data = False
    for name, column in frame.iloc[: _SAMPLE_ROWS * 50].items():
        cells = column[column != ""]
        numbers = Numerals(as_text(pd.Series([name, *cells[:_SAMPLE_ROWS]]))).is_number
        if name and len(cells) and numbers[1:].mean() > 0.5:
            if not numbers[0] and not re.fullmatch(GAP, name.lower()):
                return
            is_data = True
        elif (cells == name).any():
            is_data = True
        elif name and cells.nunique() <= len(cells) / 2:
            return
    if is_data:
        raise LayoutError(
            f"the table has no header: row {header} holds data, {spell(names, 6)}. "
            "Add a row of column names."
        )
