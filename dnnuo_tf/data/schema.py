"""A table's columns, and its rows as a matrix of numbers."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from dnnuo_tf.data import limits

# Rarer values would each add an input that no label can speak for.
_KEPT_CATEGORIES = 100


def _texts(column: pd.Series) -> pd.Series:
    return column.astype("str").where(column.notna())


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns that a model reads.

    Attributes:
        columns: By name and in order, a text column's known values, or `None`
            for a numeric column.
    """

    columns: dict[str, list[str] | None]

    @classmethod
    def infer(cls, frame: pd.DataFrame) -> "Schema":
        """Reads the columns off a training table."""
        columns: dict[str, list[str] | None] = {}
        for name, column in frame.items():
            if pd.api.types.is_numeric_dtype(column):
                columns[str(name)] = None
                continue
            counts = _texts(column).value_counts().sort_index()
            if len(counts) > limits.MAX_CATEGORIES:
                raise ValueError(
                    f"The text column {name!r} has {len(counts):,} distinct values, "
                    f"over the limit of {limits.MAX_CATEGORIES:,}; remove it if it is "
                    "an identifier or free text."
                )
            repeated = counts[(counts > 1) & (counts.index != "")]
            columns[str(name)] = sorted(repeated.nlargest(_KEPT_CATEGORIES).index)
        if len(columns) != frame.shape[1]:
            raise ValueError("The table has two columns of the same name.")
        return cls(columns)

    @property
    def text_columns(self) -> list[str]:
        return [name for name, values in self.columns.items() if values is not None]

    @property
    def numeric_columns(self) -> list[str]:
        return [name for name, values in self.columns.items() if values is None]

    def encode(self, frame: Any) -> np.ndarray:
        """Returns a float32 matrix, its columns matched by name.

        A text becomes its position among the known values, or -1 if it is
        missing or unknown. A missing number is NaN.
        """
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(
                f"The model takes a table with the columns {[*self.columns]}."
            )
        frame = frame.rename(columns=str)
        if missing := [name for name in self.columns if name not in frame]:
            raise ValueError(f"The table lacks the columns {missing}.")
        matrix = np.empty((len(frame), len(self.columns)), "float32")
        for i, (name, values) in enumerate(self.columns.items()):
            if values is not None:
                matrix[:, i] = pd.Index(values, dtype="str").get_indexer(
                    _texts(frame[name])
                )
                continue
            try:
                with np.errstate(over="ignore"):
                    matrix[:, i] = frame[name].to_numpy("float32", na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"The column {name!r} must hold numbers: {error}"
                ) from error
            if np.isinf(matrix[:, i]).any():
                raise ValueError(f"The column {name!r} holds infinite or huge values.")
        return matrix
