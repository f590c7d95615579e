"""The DNNUO paper's Table 2, on Omniglot or on CASIA-OLHWDB.

python -m benchmarks.handwriting [FOLDER_OF_POT_FILES ...]
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import dnnuo_tf as dn
from benchmarks import paired
from benchmarks.baselines import MQDF

CASIA_CLASSES = [bytes([0xB0, 0xA1 + i]).decode("gbk") for i in range(30)]


def omniglot() -> tuple:
    """Returns strokes, characters, writers, and the 30 classes: Korean's first."""
    drawings = dn.data.load_omniglot()
    classes = np.unique(drawings.character[drawings.alphabet == "Korean"])[:30]
    return drawings.strokes, drawings.character, drawings.drawer, classes


def casia(folders: list[str]) -> tuple:
    """The same from `.pot` files, one a writer."""
    paths = sorted(path for folder in folders for path in Path(folder).glob("*.pot"))
    rows = [
        (strokes, character, path.stem.split("-")[0])
        for path in paths
        for character, strokes in dn.data.read_pot(path)
    ]
    if not rows:
        raise SystemExit(f"No .pot file in {folders}.")
    strokes, characters, writers = zip(*rows, strict=True)
    return strokes, np.array(characters), np.array(writers), CASIA_CLASSES


def prepare(strokes, characters, writers, classes) -> tuple:
    """Returns features and images, each split by writer, and the training writers."""
    everyone = np.unique(writers)
    train = np.isin(writers, everyone[: len(everyone) * 3 // 4])
    features = np.array([dn.data.direction_features(s) for s in strokes])
    width = min(160, len(set(characters[train])) - 1)
    fda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1, n_components=width)
    reduction = make_pipeline(fda, PCA(min(50, width), svd_solver="full"))
    reduction.fit(features[train], characters[train])
    parts = [
        np.flatnonzero(np.isin(characters, classes) & side) for side in (train, ~train)
    ]
    reduced, images = [], []
    for rows in parts:
        reduced += [reduction.transform(features[rows]), characters[rows]]
        drawn = [dn.data.strokes_to_image(strokes[row], 32) for row in rows]
        images += [np.array(drawn) / 255, characters[rows]]
    return reduced, images, writers[parts[0]]


if __name__ == "__main__":
    key = {"data": "casia" if sys.argv[1:] else "omniglot"}
    reduced, images, groups = prepare(
        *(casia(sys.argv[1:]) if sys.argv[1:] else omniglot())
    )
    paired.measure_classical(
        "handwriting", key, reduced, {**paired.CLASSICAL, "MQDF": MQDF()}
    )
    paired.measure_pair("handwriting", key, "MLP", reduced, groups)
    paired.measure_pair("handwriting", key, "CNN", images, groups)
    x, x_test = (
        (255 * a).round().astype("uint8").repeat(2, axis=1).repeat(2, axis=2)
        for a in images[::2]
    )
    paired.measure_auto("handwriting", key, (x, images[1], x_test, images[3]))
