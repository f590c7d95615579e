"""Reads numbers as people and spreadsheets write them, without guessing."""

import numpy as np
import pandas as pd

# Without a group separator or a unit: what a program writes.
PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

_MISSING = r"(?i)na|n/a|n\.a\.|nan|<na>|null|none|\?|\.|-+|–|—|#n/a|#div/0!"
_INFINITE = r"(?i)[+-]?(?:inf|infinity|∞)"
# A thousand and more, or a little over one, depending on the writer's country.
_AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_COMMA_GROUPS = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?"
_POINT_GROUPS = r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"
_SPACE = "[ \u00a0\u202f'’]"
_SPACE_GROUPS = rf"[+-]?[0-9]{{1,3}}(?:{_SPACE}[0-9]{{3}})+(?:[.,][0-9]*)?"


class Numerals:
    """A column of text, read with a decimal point and with a decimal comma.

    Args:
        text: Cells without outer spaces, NaN where empty.

    Attributes:
        text: The cells, with `NA` and its like as NaN.
        readings: For `"."` and `","`, each cell's value if that is the decimal
            mark, and NaN if it is then not a number.
        strays: Which cells are filled but are a number in neither reading.
        ambiguous: Which cells are two different numbers, as `1,234` is.
        marks: The decimal marks that some cell proves, as `0,5` proves `","`.
    """

    def __init__(self, text: pd.Series) -> None:
        self.text = text.mask(text.str.fullmatch(_MISSING))
        bare, divisor = self.text, np.ones(len(text))
        if not bare.dropna().str.fullmatch(PLAIN_NUMBER).all():
            divisor[bare.str.endswith("%")] = 100
            bare = _undress(bare)
        self.ambiguous = bare.str.fullmatch(_AMBIGUOUS)
        point = _parse(_ungroup(bare, _COMMA_GROUPS, ","))
        comma = _ungroup(bare, _POINT_GROUPS, r"\.")
        comma = _parse(comma.mask(comma.str.contains(".", regex=False)), ",")
        self.readings = {".": point / divisor, ",": comma / divisor}
        self.strays = self.text.notna() & point.isna() & comma.isna()
        self.marks = set()
        if (point.notna() & comma.isna()).any():
            self.marks.add(".")
        if (comma.notna() & point.isna()).any():
            self.marks.add(",")

    def is_mostly_numeric(self) -> bool:
        """Whether numbers outnumber other text, or nothing is filled in."""
        return not self.strays.any() or self.strays.sum() < self.text.count() / 2

    def values(self, table_marks: set[str], separator: str | None) -> pd.Series:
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
        has_point = self.text.str.contains(".", regex=False)
        if separator == ";":
            settled = len(marks) == 1
        else:
            settled = (has_point & ("," not in marks)) | (
                ~has_point & (len(marks) == 1)
            )
        doubtful = self.text[self.ambiguous & np.logical_not(settled)]
        if len(doubtful):
            raise ValueError(
                f"row {doubtful.index[0]}: {doubtful.iloc[0]!r} may have a decimal "
                "mark or a thousands separator; save the file comma-separated, with "
                "decimal points and no thousands separators."
            )
        first, second = ",." if marks == {","} else ".,"
        return self.readings[first].fillna(self.readings[second])


def _undress(text: pd.Series) -> pd.Series:
    """Removes currency and percent signs, and spells minus signs as Python does."""
    text = text.str.replace("−", "-", regex=False)
    text = text.str.replace("[ \u00a0\u202f]*(?:[$€£¥₹]|%$)[ \u00a0]*", "", regex=True)
    text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    text = text.str.replace("∞", "inf", regex=False)
    return _ungroup(text, _SPACE_GROUPS, _SPACE)


def _ungroup(text: pd.Series, pattern: str, separator: str) -> pd.Series:
    grouped = text.str.fullmatch(pattern)
    if not grouped.any():
        return text
    return text.mask(grouped, text.str.replace(separator, "", regex=True))


def _parse(text: pd.Series, mark: str = ".") -> pd.Series:
    text = text.str.replace(mark, ".", regex=False)
    valid = text.str.fullmatch(PLAIN_NUMBER) | text.str.fullmatch(_INFINITE)
    # Arrow rounds correctly, whereas `pd.to_numeric` can be off in the last digit.
    return text.where(valid).astype("float64[pyarrow]").astype("float64")
