"""Reads numbers as people and spreadsheets write them, without guessing."""

import numpy as np
import pandas as pd

from dnnuo_tf.data.readers.text import matches, without_gaps

# Without a group separator or a unit: what a program writes.
PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# What makes a number a bound, as in `<5` and `3+`.
BOUND_MARKS = r"^[<>≤≥]=? ?| ?\+$"

_INFINITE = r"[+-]?(?:inf|infinity)"
# A thousand and more, or a little over one, depending on the writer's country.
_AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_COMMA_GROUPS = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?"
_POINT_GROUPS = r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"
_SPACE = "[ \u00a0\u202f'’]"
_SPACE_GROUPS = rf"[+-]?[0-9]{{1,3}}(?:{_SPACE}[0-9]{{3}})+(?:[.,][0-9]*)?"


class Numerals:
    """A column of text, read with a decimal point and with a decimal comma.

    Args:
        text: Cells as `as_text` gives them.

    Attributes:
        text: The cells, with `NA` and its like emptied.
        is_number: Which cells are a number in either reading.
        strays: Which of the others are not empty.
        marks: The decimal marks that some cell proves, as `0,5` proves `","`.
    """

    def __init__(self, text: pd.Series) -> None:
        self.text = bare = without_gaps(text)
        divisor = np.ones(len(text))
        if not matches(bare, f"|{PLAIN_NUMBER}").all():
            divisor[matches(bare, ".*%")] = 100
            bare = _undress(bare)
        self._ambiguous = matches(bare, _AMBIGUOUS)
        point = _parse(_ungroup(bare, _COMMA_GROUPS, ","))
        comma = _ungroup(bare, _POINT_GROUPS, r"\.")
        comma = _parse(comma.mask(matches(comma, r".*\..*"), "").str.replace(",", "."))
        self._readings = {".": point / divisor, ",": comma / divisor}
        self.is_number = ~(np.isnan(point) & np.isnan(comma))
        self.strays = (self.text != "").to_numpy(bool) & ~self.is_number
        proofs = {".": np.isnan(comma), ",": np.isnan(point)}
        self.marks = {
            mark for mark, only in proofs.items() if (only & self.is_number).any()
        }

    def is_mostly_numeric(self) -> bool:
        """Whether numbers outnumber other text, or nothing is filled in."""
        return not self.strays.any() or self.strays.sum() < self.is_number.sum()

    def values(self, table_marks: set[str], separator: str | None) -> np.ndarray:
        """Returns the numbers as float64, with NaN for missing cells and strays.

        Args:
            table_marks: The decimal marks that the table's numeric columns prove.
            separator: What separates the file's cells, if it is a text file.

        Raises:
            ValueError: If nothing settles what an ambiguous cell means.
        """
        marks = self.marks or table_marks
        # Semicolons are the sign of a country in which a point groups thousands.
        # Elsewhere a point is decimal, unless decimal commas put that in doubt.
        has_point = matches(self.text, r".*\..*") & (separator != ";")
        settled = np.where(has_point, "," not in marks, len(marks) == 1)
        if len(doubtful := self.text[self._ambiguous & ~settled]):
            raise ValueError(
                f"row {doubtful.index[0]}: {doubtful.iloc[0]!r} may have a decimal "
                "mark or a thousands separator; write numbers with decimal points and "
                "no thousands separators, and separate a file's cells by commas."
            )
        first, second = (self._readings[m] for m in (",." if marks == {","} else ".,"))
        return np.where(np.isnan(first), second, first)


def _undress(text: pd.Series) -> pd.Series:
    """Removes currency and percent signs, and spells the rest as Python does."""
    text = text.str.replace("−", "-").str.replace("∞", "inf")
    text = text.str.replace("[ \u00a0\u202f]*(?:[$€£¥₹]|%$)[ \u00a0]*", "", regex=True)
    text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    text = text.mask(matches(text, "true"), "1").mask(matches(text, "false"), "0")
    return _ungroup(text, _SPACE_GROUPS, _SPACE)


def _ungroup(text: pd.Series, pattern: str, separator: str) -> pd.Series:
    grouped = matches(text, pattern)
    if not grouped.any():
        return text
    return text.mask(grouped, text.str.replace(separator, "", regex=True))


def _parse(text: pd.Series) -> np.ndarray:
    valid = text.where(matches(text, f"{PLAIN_NUMBER}|{_INFINITE}"))
    # Arrow rounds correctly, whereas `pd.to_numeric` can be off in the last digit.
    return valid.astype("float64[pyarrow]").to_numpy("float64", na_value=np.nan)
