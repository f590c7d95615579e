"""The text and image sets, as files that a user with few labels would have.

They are read from the data folder (`DNNUO_DATA`): `text/NAME.csv` with the columns
`text`, `label` and `split`, and `NAME/train` and `NAME/test` with a folder a class.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import dnnuo_tf as dn
from dnnuo_tf.data.datasets.cache import cache_folder
from dnnuo_tf.inputs import Prepared, presets
from dnnuo_tf.inputs.embedding import embed
from dnnuo_tf.inputs.sentences import Sentences

TEXTS = ["banking77", "clinc150", "stackoverflow", "sms_spam", "trec", "sst2"]
IMAGES = ["flowers", "eurosat"]


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(cache_folder() / f"text/{name}.csv", keep_default_na=False)


def load(name: str) -> tuple[list, np.ndarray, list, np.ndarray]:
    """Returns texts or paths and their labels, to train and then to test."""
    if name in IMAGES:
        parts = [
            dn.data.list_images(cache_folder() / name / p) for p in ("train", "test")
        ]
    else:
        table = read(name)
        parts = [
            (t.text.tolist(), t.label)
            for t in (table[table.split == p] for p in ("train", "test"))
        ]
    (x, y), (x_test, y_test) = parts
    return x, np.array(y, str), x_test, np.array(y_test, str)


def few(truth: np.ndarray, each: int, seed: int) -> np.ndarray:
    """Keeps so many labels of each class, and turns the others into `None`."""
    numbers, classes = pd.factorize(truth)
    kept = dn.data.hide_labels(numbers, each * len(classes), seed) >= 0
    return np.where(kept, truth, None)


def published(name: str, x: list) -> tuple[list, np.ndarray]:
    """Returns the rows with the published 5-label split as their only labels."""
    shots = read(f"{name}_5shot")
    taken = set(shots.text.str.lower().str.strip())
    pool = [text for text in x if text.lower().strip() not in taken]
    return [*shots.text, *pool], np.array([*shots.label, *[None] * len(pool)], object)


def write(x: list, y: np.ndarray, folder: Path) -> Path:
    """Writes a CSV file, or a folder of links to images, and returns its path."""
    if isinstance(x[0], str):
        pd.DataFrame({"text": x, "label": y}).to_csv(folder / "data.csv", index=False)
        return folder / "data.csv"
    for i, (path, label) in enumerate(zip(x, y, strict=True)):
        link = folder / "data" / (label or "unlabeled") / f"{i}{path.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.absolute())
    return folder / "data"


def embeddings(x: list, x_test: list, preset: str | None = None) -> list[np.ndarray]:
    """Returns the default encoder's usual output for both parts: its first view."""
    if isinstance(x[0], str):
        encoder = Sentences(presets.load_text_encoder(preset or presets.TEXT_DEFAULT))
        return [
            encoder.embed(np.array([t.strip() for t in p], object)) for p in (x, x_test)
        ]
    inputs = Prepared.of(x)
    parts = inputs.features, embed(inputs.backbone, inputs.encoder.encode(x_test))
    return [part[:, inputs.views[0]] for part in parts]
