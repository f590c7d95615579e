"""Dates and times, as the moments that they are."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from dnnuo_tf.data.readers.dates import read_times
from dnnuo_tf.inputs.columns import Column, Numbers

_ISO_8601 = (
    r"^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d(?:\.\d+)?))?)?"
    r"(?:Z|([+-])(\d\d):?(\d\d))?$"
)
_FIELDS = r"\1,\2,\3,0\4,0\5,0\6,\70\8,\70\9"


@dataclasses.dataclass
class Times(Column):
    """Seconds since 1970 in UTC, less an origin. A client sends ISO 8601 or `""`."""

    origin: float
    day_first: bool | None

    @classmethod
    def fit(cls, cells: pd.Series) -> Self:
        times, day_first = read_times(cells)
        seconds = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return cls(Numbers.fit(seconds, ratio=1).origin, day_first)

    def describe(self) -> str:
        order = {None: "", True: ", day first", False: ", month first"}[self.day_first]
        return f"dates or times{order}"

    def values(self, cells: pd.Series) -> np.ndarray:
        times = read_times(cells, self.day_first)[0]
        return np.where(np.isnat(times), "", np.datetime_as_string(times)).astype(
            object
        )

    def graph(self, values: Any) -> Any:
        import tensorflow as tf

        fields = tf.strings.regex_replace(values, _ISO_8601, _FIELDS)
        fields = tf.where(values == "", ",".join(["nan"] * 8), fields)
        valid = tf.strings.regex_full_match(values, f"|{_ISO_8601}")
        # Parsing fails on any other text, with a message that shows it.
        wrong = "not an ISO 8601 date: " + tf.strings.regex_replace(values, '[,"]', "")
        fields = tf.where(valid, fields, wrong + ",0" * 7)
        parts = tf.io.decode_csv(fields, [tf.constant([], "float64")] * 8)
        year, month, day, hour, minute, second, zone_hours, zone_minutes = parts
        # With March as the first month, a leap day comes last.
        year, month = year - tf.cast(month < 3, "float64"), (month + 9) % 12
        days = 365 * year + year // 4 - year // 100 + year // 400
        days += (153 * month + 2) // 5 + day - 719_469
        minutes = (24 * days + hour - zone_hours) * 60 + minute - zone_minutes
        return Numbers(self.origin).graph(60 * minutes + second)
