"""One encoder for each kind of column in a table."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from dnnuo_tf.data.readers.numerals import BOUND_MARKS, PLAIN_NUMBER, Numerals
from dnnuo_tf.data.readers.text import as_text, holds_lists, matches, without_gaps
from dnnuo_tf.inputs.scaling import Block, find_origins

# Rarer values would each add an input that no label can speak for.
_KEPT_CATEGORIES = 100


def on_cpu(graph: Any, values: np.ndarray, dtype: str) -> np.ndarray:
    """Applies a TensorFlow function to an array."""
    import tensorflow as tf

    with tf.device("CPU"):
        return np.asarray(graph(tf.constant(values, dtype)))


@dataclasses.dataclass
class Column:
    """Takes a column from its cells to float32 numbers, in two steps.

    `values` reads cells, however they are spelled, into what a client of the served
    model sends. `graph` does the rest, in training and in the SavedModel alike. It
    is TensorFlow code, since no other backend has strings.
    """

    kinds: ClassVar[dict[str, type[Column]]] = {}

    def __init_subclass__(cls) -> None:
        Column.kinds[cls.__name__] = cls

    def spec(self) -> tuple[tuple, str]:
        """Returns the shape and the dtype of the signature's input."""
        return (None,), "string"

    def blocks(self) -> list[Block]:
        """Says what the columns of `graph`'s matrix hold."""
        return [Block()]

    def describe(self) -> str:
        """Says in a few words how the column is treated."""
        raise NotImplementedError

    def values(self, cells: pd.Series) -> np.ndarray:
        return as_text(cells).to_numpy(object)

    def graph(self, values: Any) -> Any:
        raise NotImplementedError

    def encode(self, cells: pd.Series) -> np.ndarray:
        """Returns one row of numbers for each cell."""
        batches = np.array_split(self.values(cells), 1 + len(cells) // (1 << 14))
        return np.concatenate([on_cpu(self.graph, b, self.spec()[1]) for b in batches])

    def exported(self, archive: Any) -> Any:
        """Returns `graph`, having given an `ExportArchive` whatever it needs."""
        return self.graph

    def save(self, stem: Path) -> dict[str, Any]:
        """Returns the settings, and writes any weights to files named from `stem`."""
        return dataclasses.asdict(self)

    @classmethod
    def load(cls, settings: dict[str, Any], stem: Path) -> Self:
        return cls(**settings)


@dataclasses.dataclass
class Numbers(Column):
    """Numbers, less an origin if float32 could not hold them whole."""

    origin: float = 0.0

    @classmethod
    def fit(cls, numbers: Any, **options: Any) -> Self:
        return cls(float(find_origins(np.reshape(numbers, (-1, 1)), **options)[0]))

    def spec(self) -> tuple[tuple, str]:
        return (None,), "float64" if self.origin else "float32"

    def describe(self) -> str:
        return "numbers"

    def values(self, cells: pd.Series) -> np.ndarray:
        numbers = cells.to_numpy(float)
        if (huge := np.abs(numbers) > np.finfo("float32").max).any():
            raise ValueError(
                f"row {cells.index[huge.argmax()]}: the value is too large."
            )
        return numbers.astype(self.spec()[1])

    def graph(self, values: Any) -> Any:
        import tensorflow as tf

        return tf.cast(values[:, None] - self.origin, "float32")


def _keys(texts: Any, any_case: bool) -> Any:
    """Spells texts so that `3` equals `3.0`, as pandas writes it beside gaps."""
    import tensorflow as tf

    keys = tf.strings.regex_replace(tf.strings.strip(texts), r"^(-?\d+)\.0$", r"\1")
    return tf.strings.lower(keys, "utf-8") if any_case else keys


@dataclasses.dataclass
class Categories(Column):
    """A text's position among the known ones, or -1 if it is missing or unknown.

    Case is ignored unless it tells two of the known texts apart.
    """

    known: list[str]

    @classmethod
    def fit(cls, text: pd.Series) -> Self:
        """Keeps the commonest texts, but none that is only one row's."""
        counts = text[text != ""].value_counts().sort_index()
        return cls(sorted(counts[counts > 1].nlargest(_KEPT_CATEGORIES).index))

    def blocks(self) -> list[Block]:
        return [Block(categories=len(self.known))]

    def describe(self) -> str:
        return f"{len(self.known)} categories" if len(self.known) != 1 else "1 category"

    def graph(self, values: Any) -> Any:
        import tensorflow as tf

        any_case = len({text.lower() for text in self.known}) == len(self.known)
        known = _keys(tf.constant(self.known, "string"), any_case)
        # A comparison, unlike a lookup table, needs no initialising in a session.
        found = _keys(values, any_case)[:, None] == known
        places = tf.where(found, tf.range(len(self.known), dtype="float32"), -1.0)
        return tf.maximum(tf.reduce_max(places, axis=1, keepdims=True), -1.0)


@dataclasses.dataclass
class NumbersAndCodes(Column):
    """Numbers among which stand texts. A bound, such as `3+`, counts as both."""

    origin: float
    known: list[str]

    @classmethod
    def fit(cls, found: Numerals) -> Self:
        numbers = Numbers.fit(found.values(set(), None))
        return cls(numbers.origin, Categories.fit(found.text[found.strays]).known)

    def blocks(self) -> list[Block]:
        return [Block(), *Categories(self.known).blocks()]

    def describe(self) -> str:
        codes = Categories(self.known).describe()
        return f"numbers, and other texts among them as {codes} or else as missing"

    def values(self, cells: pd.Series) -> np.ndarray:
        found = Numerals(as_text(cells))
        plain = as_text(pd.Series(found.values(set(), None)))
        return np.where(found.strays, found.text, plain).astype(object)

    def graph(self, values: Any) -> Any:
        import tensorflow as tf

        bare = tf.strings.regex_replace(tf.strings.strip(values), BOUND_MARKS, "")
        bare = tf.where(tf.strings.regex_full_match(bare, PLAIN_NUMBER), bare, "nan")
        numbers = Numbers(self.origin).graph(tf.strings.to_number(bare, tf.float64))
        return tf.concat([numbers, Categories(self.known).graph(values)], axis=1)


@dataclasses.dataclass
class Vectors(Column):
    """A list of numbers in each cell, such as an embedding."""

    size: int

    @staticmethod
    def holds(cells: pd.Series) -> bool:
        if holds_lists(cells):
            return True
        text = without_gaps(as_text(cells.iloc[:1000]))
        listed = matches(text, rf"\[\s*(?:{PLAIN_NUMBER}[\s,]*){{2,}}\]")
        return bool(listed.sum() > (text != "").sum() / 2)

    @classmethod
    def fit(cls, cells: pd.Series) -> Self:
        lengths = (len(_vector(row, cell)) for row, cell in cells.items())
        return cls(next(filter(None, lengths), 0))

    def spec(self) -> tuple[tuple, str]:
        return (None, self.size), "float32"

    def blocks(self) -> list[Block]:
        return [Block(self.size)]

    def describe(self) -> str:
        return f"vectors of {self.size} numbers"

    def values(self, cells: pd.Series) -> np.ndarray:
        matrix = np.full((len(cells), self.size), np.nan, "float32")
        for i, (row, cell) in enumerate(cells.items()):
            if len(vector := _vector(row, cell)) == self.size:
                matrix[i] = vector
            elif len(vector):
                raise ValueError(
                    f"row {row}: the list has {len(vector)} numbers, not {self.size}."
                )
        return matrix

    def graph(self, values: Any) -> Any:
        return values


def _vector(row: Any, cell: Any) -> np.ndarray:
    if isinstance(cell, str):
        cell = cell.strip("[] ").replace(",", " ").split()
    try:
        vector = np.array([] if pd.isna(cell) is True else cell, "float32")
        if vector.ndim == 1 and not np.isinf(vector).any():
            return vector
    except TypeError, ValueError:
        pass
    raise ValueError(f"row {row}: the cell is not a flat list of finite numbers.")
