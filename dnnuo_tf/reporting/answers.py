"""Predictions as a table for a spreadsheet."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from dnnuo_tf.data.csv_output import escape
from dnnuo_tf.data.examples import Examples
from dnnuo_tf.data.readers.text import as_text

_ANSWERS = ("prediction", "confidence", "row", "file", "second", "familiarity")


def answer_table(answers: pd.DataFrame, examples: Examples, fill: bool) -> pd.DataFrame:
    """Adds each answer's row or file. With `fill`, the user's own cells come first."""
    places = examples.places()
    answers.insert(2, places.name, places)
    return beside(own_cells(examples), answers) if fill else answers


def suggestion_table(guesses: pd.DataFrame, examples: Examples) -> pd.DataFrame:
    """Returns the chosen rows' places and own cells, with their present guesses."""
    chosen, guesses = guesses.index, guesses.reset_index(drop=True)
    places = examples.places().iloc[chosen].reset_index(drop=True).to_frame()
    if examples.cells is None:
        return beside(places.assign(label=""), guesses)
    cells = own_cells(dataclasses.replace(examples, cells=examples.cells.iloc[chosen]))
    cells = cells if examples.label_column else cells.assign(label="")
    return beside(cells, pd.concat([places, guesses], axis=1))


def own_cells(examples: Examples) -> pd.DataFrame:
    """Returns a table's cells as text."""
    if examples.cells is None:
        raise ValueError("Only a table can be filled; leave out `fill=`.")
    columns = [as_text(column) for _, column in examples.cells.items()]
    return pd.concat(columns, axis=1).reset_index(drop=True)


def beside(cells: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Joins two tables. Of two columns of one name, the added one gets a `_`."""

    def free(name: str) -> str:
        return free(f"{name}_") if name in cells else name

    return pd.concat([cells, added.rename(columns=free)], axis=1)


def check_replaceable(path: Path, table: pd.DataFrame) -> None:
    """Raises unless `path` is free, or holds nothing but earlier answers.

    A filled table is replaced only by one with the same cells, since its owner may
    have typed labels into it.
    """
    if path.suffix.lower() in (".xlsx", ".parquet", ".keras", ".npz"):
        raise ValueError(f"The answers are CSV, so {path} is the wrong name for them.")
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        old = pd.read_csv(path, dtype=object, na_filter=False, skip_blank_lines=False)
    except ValueError:
        old = pd.DataFrame()
    names = [name.rstrip("_") for name in old.columns]
    if "prediction" in names:
        start = len(names) - 1 - names[::-1].index("prediction")
        own = old.iloc[:, :start].to_numpy()
        new = table.iloc[:, :start].map(escape).to_numpy()
        if (
            {*names[start:]} <= {*_ANSWERS}
            and names[start + 1 : start + 2] == ["confidence"]
            and (not start or np.array_equal(own, new))
        ):
            return
    raise FileExistsError(
        f"{path} exists and holds more than earlier predictions, so it was not "
        "overwritten; choose another name."
    )
