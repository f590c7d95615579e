"""Cells as text."""

import datetime

import numpy as np
import pandas as pd
import pyarrow.compute

TEXT = pd.StringDtype("pyarrow")
GAP = r"|na|n/a|n\.a\.|nan|nat|<na>|null|none|\?|\.|-+|–|—|#n/a|#div/0!"


def as_text(column: pd.Series) -> pd.Series:
    """Returns cells as text without outer spaces, and `""` where they are empty."""
    if not isinstance(column.dtype, pd.StringDtype):
        cells = column.to_numpy() if column.dtype.kind == "f" else column
        column = pd.Series([*map(_spell, cells)], column.index, TEXT, column.name)
    text = column.astype(TEXT).fillna("").str.strip()
    if matches(text, r".*[^\x00-\x7f].*").any():
        # macOS may store é as e and an accent, which would be a second category.
        text = text.str.normalize("NFC").astype(TEXT)
    return text


def without_gaps(text: pd.Series) -> pd.Series:
    """Empties the cells that say `NA` or the like."""
    return text.mask(matches(text, GAP), "")


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Marks the cells that match a regular expression whole, in any case."""
    found = pyarrow.compute.match_substring_regex(
        pyarrow.array(text), f"(?is)^(?:{pattern})$"
    )
    return found.to_numpy(zero_copy_only=False)


def holds_lists(column: pd.Series) -> bool:
    nested = (np.ndarray, list, tuple)
    return column.dtype == object and any(isinstance(cell, nested) for cell in column)


def _spell(value: object) -> str:
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)
