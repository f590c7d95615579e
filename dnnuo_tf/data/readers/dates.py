"""Reads dates and times as people and spreadsheets write them, without guessing."""

import numpy as np
import pandas as pd

from dnnuo_tf.data.readers.text import as_text, matches, without_gaps

_ZONE = r" ?(?:z|utc|gmt)? ?(?:[+-]\d\d(?::?\d\d)?)?"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?{_ZONE}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d-(?:0\d|1[012])",
    _YEAR_LAST,
    rf"{_DAY}[ -]{_MONTH},?[ -](?:\d\d){{1,2}}|{_MONTH}[ -](?:{_DAY},? )?\d{{4}}",
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_MOMENT = rf"(?:{_WEEKDAY})?(?:{'|'.join(_DATES)})(?:(?:t|,? +){_CLOCK})?|{_CLOCK}"
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]"


def holds_times(column: pd.Series) -> bool:
    """Whether most filled cells are dates or times of day."""
    if column.dtype.kind == "M":
        return True
    text = without_gaps(as_text(column))
    return matches(text, _MOMENT).sum() > (text != "").sum() / 2


def read_times(
    column: pd.Series, day_first: bool | None = None
) -> tuple[np.ndarray, bool | None]:
    """Returns the cells as `datetime64` in UTC, and whether days precede months.

    Args:
        column: Dates, times of day, or both, as text or in their own dtype.
        day_first: How to read `01/02/2024` if no cell of the column settles it.
    """
    if column.dtype.kind == "M":
        times = pd.to_datetime(column, utc=True)
    else:
        text = without_gaps(as_text(column))
        plain = text.mask(matches(text, _CLOCK), "1970-01-01 " + text)
        if (numeric := matches(text, f"(?:{_YEAR_LAST})(?:[ ,t].*)?")).any():
            day_first = _days_come_first(text[numeric], day_first)
            order = r"\2/\1/" if day_first else r"\1/\2/"
            plain = plain.str.replace(_DAY_AND_MONTH, order, regex=True)
        plain = plain.where(matches(text, _MOMENT), "")
        times = pd.to_datetime(plain, format="mixed", utc=True, errors="coerce")
        if len(strays := text[times.isna() & (text != "")]):
            raise ValueError(
                f"row {strays.index[0]}: {strays.iloc[0][:60]!r} is not a date or a "
                "time; correct or empty the cell."
            )
    return times.dt.tz_localize(None).to_numpy("datetime64[us]"), day_first


def _days_come_first(text: pd.Series, default: bool | None) -> bool:
    first, second = text.str.extract(_DAY_AND_MONTH).to_numpy(int).T
    if (first > 12).any() and (second > 12).any():
        day, month = (text.index[np.argmax(part > 12)] for part in (first, second))
        raise ValueError(
            f"row {day} has the day first, and row {month} the month; write dates as "
            "2024-01-31."
        )
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    if matches(text, r"\d+\..*").all():
        return True
    if default is None and len(unclear := text[first != second]):
        raise ValueError(
            f"row {unclear.index[0]}: {unclear.iloc[0]!r} may have the day or "
            f"the month first; write dates as 2024-01-31."
        )
    return bool(default)
