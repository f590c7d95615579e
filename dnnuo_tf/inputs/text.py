"""A column of free text."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dnnuo_tf.inputs.backbone import load_keras_file
from dnnuo_tf.inputs.columns import Column, on_cpu
from dnnuo_tf.inputs.scaling import Block
from dnnuo_tf.inputs.sentences import Sentences
from dnnuo_tf.inputs.words import Words

_BATCH_ROWS = 512


def words_a_cell(text: pd.Series) -> float:
    """Counts words; in a script without spaces, two signs are one."""
    sample = text[text != ""].iloc[:2000].astype(object)
    unspaced = sample.str.count("[\u0e00-\u0e7f\u3040-\u9fff]") / 2
    return float((sample.str.count(r"\S+") + unspaced).mean())


@dataclasses.dataclass
class Text(Column):
    """Two views of a text: a pretrained encoder's, if there is one, and its words."""

    words: Words
    sentences: Sentences | None = None
    preset: str | None = None

    def blocks(self) -> list[Block]:
        views = (self.sentences, self.words)
        return [Block(view.size) for view in views if view is not None]

    def describe(self) -> str:
        return "free text, by its words" + f" and by {self.preset}" * bool(self.preset)

    def graph(self, values: Any) -> Any:
        return self.words.graph(values)

    def encode(self, cells: pd.Series) -> np.ndarray:
        texts = self.values(cells)
        start = self.sentences.size if self.sentences else 0
        # Each view is written in place, so that no vector is ever held twice.
        views = np.empty((len(texts), start + self.words.size), "float32")
        if self.sentences:
            self.sentences.embed(texts, views[:, :start])
        for first in range(0, len(texts), _BATCH_ROWS):
            batch = slice(first, first + _BATCH_ROWS)
            views[batch, start:] = on_cpu(self.graph, texts[batch], "string")
        return views

    def exported(self, archive: Any) -> Any:
        import tensorflow as tf

        if self.sentences is None:
            return self.graph
        embed = self.sentences.exported(archive)
        return lambda texts: tf.concat([embed(texts), self.graph(texts)], axis=1)

    def save(self, stem: Path) -> dict[str, Any]:
        arrays = {k: v for k, v in vars(self.words).items() if v is not None}
        np.savez(stem.with_suffix(".npz"), **arrays)
        if self.sentences:
            self.sentences.embedder.save(stem.with_suffix(".keras"))
        return {"preset": self.preset}

    @classmethod
    def load(cls, settings: dict[str, Any], stem: Path) -> Self:
        with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
            words = Words(**arrays)
        if not settings["preset"]:
            return cls(words)
        embedder = load_keras_file(stem.with_suffix(".keras"))
        return cls(words, Sentences(embedder), settings["preset"])
