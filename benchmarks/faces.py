"""The DNNUO paper's Table 1 on Pointing'04, with ablations and the full-size CNN.

python -m benchmarks.faces [table] [ablations] [full-size] [auto]
"""

import itertools
import sys

from sklearn.decomposition import PCA

import dnnuo_tf as dn
from benchmarks import paired


def load(crop: str, series: int, **options) -> tuple:
    """Returns `(x, y, x_test, y_test)`, and the training rows' poses."""
    faces = dn.data.load_pointing04(crop=crop, series=series, **options)
    x, y, train = faces.images / 255, faces.person, faces.train
    return (x[train], y[train], x[~train], y[~train]), faces.pan[train]


def table() -> None:
    for series, crop in itertools.product((1, 2), ("centre", "face")):
        key = {"crop": crop, "series": series}
        (x, y, x_test, y_test), pan = load(crop, series)
        pca = PCA(100, svd_solver="full").fit(x.reshape(len(x), -1))
        scores, test_scores = (
            pca.transform(a.reshape(len(a), -1)) for a in (x, x_test)
        )
        reduced = scores, y, test_scores, y_test
        paired.measure_classical("faces", key, reduced)
        # Neighbouring poses are held out together, as the test poses are.
        groups = (pan + 90) // 45
        paired.measure_pair("faces", key, "MLP", reduced, groups)
        paired.measure_pair("faces", key, "CNN", (x, y, x_test, y_test), groups)


def ablations() -> None:
    data, _ = load("face", 1)
    variants = {
        **{f"λ = {weight}": {"weight": weight} for weight in (0, 0.1, 1, 10)},
        **{f"{count} components": {"components": count} for count in (5, 100)},
        "tap the last pooling": {"taps": ("pool_3",)},
        "tap the second dense layer": {"taps": ("hidden_2",)},
        "tap all three": {"taps": ("pool_3", "hidden_1", "hidden_2")},
        "spectral targets": {"target": "spectral"},
        "PCA on training and test rows": {"extra_rows": data[2]},
    }
    for name, settings in variants.items():
        paired.measure("ablations", {"variant": name}, data, **settings)


def full_size() -> None:
    data, _ = load("centre", 1, size=(224, 224), grey=False)
    for name, weight in ("full CNN", 0), ("full CNN-DNNUO", 1):
        key = {"crop": "centre", "series": 1, "model": name}
        paired.measure(
            "faces", key, data, [0], network="full CNN", weight=weight, rate=1e-4
        )


def auto() -> None:
    for series, crop in itertools.product((1, 2), ("centre", "face")):
        (x, y, x_test, y_test), _ = load(crop, series, size=(112, 112), grey=False)
        x, x_test = ((255 * a).round().astype("uint8") for a in (x, x_test))
        key = {"crop": crop, "series": series}
        paired.measure_auto("faces", key, (x, y, x_test, y_test))


if __name__ == "__main__":
    parts = {
        "table": table,
        "ablations": ablations,
        "full-size": full_size,
        "auto": auto,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
