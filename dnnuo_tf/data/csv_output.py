"""CSV that a spreadsheet will not execute."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

from dnnuo_tf.data.readers.numerals import PLAIN_NUMBER


def write_csv(frame: pd.DataFrame, file: str | Path | TextIO) -> None:
    """Writes a frame, without its index, as CSV that a spreadsheet will not execute.

    A cell or column name that starts with `=`, `+`, `-` or `@` and is not a number
    gets a leading `'`. Everything else is written as it is.

    Args:
        frame: The table.
        file: A path, written as UTF-8, or an open text stream.
    """
    escaped = frame.rename(columns=escape)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            # `map` would infer a dtype, and turn the label 3 beside None into 3.0.
            cells = [escape(cell) for cell in column]
            escaped.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    escaped.to_csv(file, index=False, lineterminator="\n")


def escape(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith(("=", "+", "-", "@")):
        return cell
    return cell if re.fullmatch(PLAIN_NUMBER, cell.replace(",", ".")) else f"'{cell}"
