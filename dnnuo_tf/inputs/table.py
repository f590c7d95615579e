"""A table: which encoder each column gets, or why it gets none."""

import dataclasses
import keyword
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dnnuo_tf.data.messages import DataWarning, naming, spell
from dnnuo_tf.data.readers.cells import Cells
from dnnuo_tf.data.readers.dates import holds_times
from dnnuo_tf.data.readers.numerals import Numerals
from dnnuo_tf.data.readers.tables import check_names, type_columns
from dnnuo_tf.data.readers.text import as_text
from dnnuo_tf.inputs import presets
from dnnuo_tf.inputs.columns import (
    Categories,
    Column,
    Numbers,
    NumbersAndCodes,
    Vectors,
)
from dnnuo_tf.inputs.encoder import Encoder, is_strings
from dnnuo_tf.inputs.identifiers import is_counter, is_named_as_identifier
from dnnuo_tf.inputs.scaling import Block, Features, fit_scaling
from dnnuo_tf.inputs.sentences import Sentences
from dnnuo_tf.inputs.text import Text, words_a_cell
from dnnuo_tf.inputs.times import Times
from dnnuo_tf.inputs.words import Words

_KEEP = "`keep=` uses it"


def _choose(
    name: str, cells: pd.Series, keep: bool, least_words: float
) -> Column | str:
    """Returns a column's encoder, or the reason to leave it out."""
    is_number = cells.dtype.kind == "f"
    if not cells.notna().any():
        return "it is empty"
    if not is_number and Vectors.holds(cells):
        return Vectors.fit(cells)
    if cells.nunique(dropna=False) == 1:
        return "it is the same in every row"
    is_identifier = not keep and is_named_as_identifier(name)
    if is_number:
        if not keep and is_counter(cells.to_numpy()):
            return f"it counts the rows; {_KEEP}"
        if not is_identifier or (cells.dropna() % 1).any():
            return Numbers.fit(cells.to_numpy())
    elif cells.dtype != "category" and not is_identifier:
        if holds_times(cells):
            return Times.fit(cells)
        if (found := Numerals(as_text(cells))).is_mostly_numeric():
            return NumbersAndCodes.fit(found)
    text = as_text(cells)
    filled, categories = text[text != ""], Categories.fit(text)
    distinct = filled.nunique()
    is_varied = distinct > np.clip(len(filled) / 10, 20, 500)
    can_be_prose = is_varied and not is_number and not is_identifier
    if can_be_prose and words_a_cell(text) >= least_words:
        return Text(Words.fit(text.to_numpy(object)))
    if categories.known and (keep or distinct <= max(len(filled) / 2, 20)):
        return categories
    if keep and is_number:
        return Numbers.fit(cells.to_numpy())
    if keep:
        return Text(Words.fit(text.to_numpy(object)))
    return f"most of its values occur once, as an identifier's do; {_KEEP}"


def _cells(frame: pd.DataFrame) -> Cells:
    frame = frame.rename(columns=str)
    return Cells(frame if frame.index.is_unique else frame.reset_index(drop=True))


@dataclasses.dataclass
class Table(Encoder):
    """Encodes a DataFrame, whose columns are matched by name.

    Attributes:
        columns: The encoder of each column that is used, in order.
        left_out: Why each other column is not.
    """

    columns: dict[str, Column]
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def fit(cls, frame: pd.DataFrame, keep: Collection[str] = ()) -> Self:
        """Chooses from a training table; columns in `keep` are no identifiers."""
        cells = _cells(frame)
        check_names(list(cells.frame.columns), keep)
        typed = type_columns(cells, remedy='convert it with `astype("category")`')
        table = cls({})
        # Beside other columns, short texts that all differ are names. Alone, they are
        # the input.
        for least_words in 4.5, 1.5:
            for name, column in () if table.columns else typed.items():
                with naming(f"column {name!r},"):
                    found = _choose(name, column, name in keep, least_words)
                if isinstance(found, str):
                    table.left_out[name] = found
                else:
                    table.left_out.pop(name, None)
                    table.columns[name] = found
        if not table.columns:
            reasons = [f"{name!r} ({why})" for name, why in table.left_out.items()]
            raise ValueError(
                f"No column is usable as an input: {', '.join(reasons[:10])}."
            )
        return table

    @classmethod
    def of_texts(cls, texts: pd.DataFrame) -> Self:
        """Takes the one column as free text, however short its cells are."""
        return cls({"text": Text(Words.fit(as_text(texts["text"]).to_numpy(object)))})

    @property
    def texts(self) -> list[Text]:
        return [column for column in self.columns.values() if isinstance(column, Text)]

    def use(self, preset: str) -> None:
        """Gives each column of free text a pretrained encoder's view too."""
        sentences = Sentences(presets.load_text_encoder(preset))
        for column in self.texts:
            column.sentences, column.preset = sentences, preset

    @property
    def blocks(self) -> list[Block]:
        return [block for column in self.columns.values() for block in column.blocks()]

    @property
    def row_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (sum(block.width for block in self.blocks),)

    @property
    def width(self) -> int:
        return sum(block.width + (block.categories or 0) for block in self.blocks)

    def describe(self) -> dict[str, str]:
        used = {name: column.describe() for name, column in self.columns.items()}
        return used | {name: f"left out: {why}" for name, why in self.left_out.items()}

    def _named(self, kind: type[Column]) -> list[str]:
        return [name for name, column in self.columns.items() if type(column) is kind]

    def reading(self) -> dict[str, Any]:
        return {
            "text_columns": self._named(Categories),
            "numeric_columns": self._named(Numbers),
            "only_named": True,
        }

    def encode(self, x: Any, new: bool = True) -> np.ndarray:
        """Returns a float32 matrix. Of `new` rows, unknown categories get a warning."""
        if is_strings(x) and len(self.columns) == 1:
            x = pd.DataFrame({next(iter(self.columns)): list(x)})
        if not isinstance(x, pd.DataFrame):
            raise ValueError(
                f"The model takes a table with the columns {spell([*self.columns])}."
            )
        cells = _cells(x)
        check_names(list(cells.frame.columns), self.columns, distinct=False)
        typed = type_columns(cells, (), self._named(Numbers), only_named=True)
        parts = []
        for name, column in self.columns.items():
            with naming(f"column {name!r},"):
                parts.append(column.encode(typed[name]))
            if new and isinstance(column, Categories):
                _warn_of_unknown(name, as_text(typed[name][parts[-1][:, 0] < 0]))
        return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

    def scaling(self, x: Any, kind: str) -> Features:
        return fit_scaling(x, kind, self.blocks)

    def input_names(self) -> dict[str, str]:
        """Returns, for each column, a distinct name that a graph can hold."""
        names: dict[str, str] = {}
        for column in self.columns:
            name = re.sub(r"[^A-Za-z0-9_]+", "_", column).strip("_")
            name = name if name[:1].isalpha() else f"column_{name}".rstrip("_")
            taken = {"self", *map(str.lower, names.values())}
            while keyword.iskeyword(name) or name.lower() in taken:
                name += "_"
            names[column] = name
        return names

    def signatures(self, archive: Any) -> dict[str, tuple[Any, list[Any]]]:
        import tensorflow as tf

        graphs = [column.exported(archive) for column in self.columns.values()]
        specs = [
            tf.TensorSpec(*self.columns[column].spec(), name)
            for column, name in self.input_names().items()
        ]

        def encode(*inputs: Any) -> Any:
            return tf.concat(
                [f(x) for f, x in zip(graphs, inputs, strict=True)], axis=1
            )

        return {"serving_default": (encode, specs)}

    def save(self, folder: Path) -> dict[str, Any]:
        encoders = {
            name: {"kind": type(column).__name__, **column.save(folder / f"column_{i}")}
            for i, (name, column) in enumerate(self.columns.items())
        }
        return {
            "columns": {name: saved.get("known") for name, saved in encoders.items()},
            "signature_inputs": self.input_names(),
            "encoders": encoders,
            "left_out": self.left_out,
        }

    @classmethod
    def load(cls, record: dict[str, Any], folder: Path) -> Self:
        columns = {}
        for i, (name, settings) in enumerate(record["encoders"].items()):
            kind = Column.kinds[settings.pop("kind")]
            columns[name] = kind.load(settings, folder / f"column_{i}")
        return cls(columns, record["left_out"])


def _warn_of_unknown(name: str, unknown: pd.Series) -> None:
    if len(unknown := unknown[unknown != ""]):
        warnings.warn(
            f"{len(unknown):,} cell(s) of column {name!r} hold a text that was rare or "
            f"absent in training, and count as missing: "
            f"{spell([*unknown.unique()], 6)}.",
            DataWarning,
            stacklevel=2,
        )
