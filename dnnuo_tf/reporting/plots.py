"""Pictures of training and of what a model has learned.

Each function returns a matplotlib figure, which a notebook shows and
`savefig` writes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.data import rows
from dnnuo_tf.data.labels import read_labels
from dnnuo_tf.layers import Corruption, LadderCombinator, PCATarget
from dnnuo_tf.layers.target import Target
from dnnuo_tf.models import LadderNetwork, graph
from dnnuo_tf.numerics.batches import predict_rows


def new_figure(*grid: int, size: tuple[float, float] = (6, 4), **kwargs: Any) -> tuple:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(*grid, figsize=size, layout="constrained", **kwargs)
    # Otherwise a notebook would show it twice, and a script would keep it for ever.
    plt.close(figure)
    return figure, axes


def literal(name: Any) -> str:
    return str(name).replace("$", r"\$")


def loss_terms(history: Any) -> Any:
    """Each logged value against the epoch, from a `History` or its dictionary."""
    series = getattr(history, "history", history)
    names = [name for name in series if not name.startswith("val_")]
    if not names:
        raise ValueError("The history is empty.")
    columns = min(len(names), 4)
    lines = math.ceil(len(names) / columns)
    figure, axes = new_figure(
        lines, columns, size=(2.8 * columns, 2.2 * lines), squeeze=False
    )
    for ax, name in zip(axes.flat, names, strict=False):
        for key, label in (name, "training"), (f"val_{name}", "validation"):
            if values := series.get(key):
                ax.plot(range(1, len(values) + 1), values, ".-", label=label)
        ax.set(title=literal(name), xlabel="epoch")
        ax.xaxis.get_major_locator().set_params(integer=True)
        if len(ax.lines) > 1:
            ax.legend()
    for ax in axes.flat[len(names) :]:
        ax.remove()
    return figure


def error_by_labels(errors: Mapping[str, Mapping[int, Any]]) -> Any:
    """Error against the number of labels, from `{method: {labels: error in %}}`.

    Several errors, one a seed, show as their median and range.
    """
    figure, ax = new_figure()
    for method, points in errors.items():
        counts = sorted(points)
        low, middle, high = np.transpose(
            [np.quantile(points[n], [0, 0.5, 1]) for n in counts]
        )
        ax.plot(counts, middle, "o-", label=literal(method))
        ax.fill_between(counts, low, high, alpha=0.2)
    ticks = sorted({n for points in errors.values() for n in points})
    ax.set(xscale="log", xlabel="labels", ylabel="error, %", ylim=(0, None))
    ax.set_xticks(ticks, map(str, ticks))
    ax.minorticks_off()
    ax.legend()
    return figure


def feature_map(
    model: Any, x: Any, y: Any = None, layer: str | int | None = None
) -> Any:
    """A layer's features on their first two principal axes, coloured by label.

    Args:
        model: Any of this library's models, or a Functional or Sequential one.
        x: The rows to show.
        y: Their labels; unlabelled rows show in grey.
        layer: A layer's name, or a ladder's level. By default the last hidden one.
    """
    if isinstance(model, LadderNetwork):
        features = model.features(x, -2 if layer is None else int(layer))
    else:
        plain = getattr(model, "backbone", None) or getattr(model, "encoder", model)
        path = graph.find(plain, str(layer)) if layer else None
        features = graph.outputs_and_features(plain, rows.as_rows(x, "x"), path)[1]
    pca = PCATarget(2, "none")
    pca.adapt(features)
    points = pca.transform(features)
    labels = read_labels([None] * len(points) if y is None else y)
    numbers, classes = pd.factorize(labels, sort=True)
    figure, ax = new_figure(size=(6, 5))
    for number in np.unique(numbers):
        style = (
            {"color": "0.8", "label": "unlabelled"}
            if number < 0
            else {"label": literal(classes[number])}
        )
        ax.scatter(*points[numbers == number].T, s=10, linewidths=0, **style)
    ax.set(xlabel="first principal axis", ylabel="second principal axis")
    figure.legend(loc="outside right upper", markerscale=2)
    return figure


def _image_grid(lines: Mapping[str, np.ndarray], shape: Any, **style: Any) -> Any:
    """One line of images for each entry, all on one scale."""
    count = len(next(iter(lines.values())))
    size = (0.4 + count, 0.1 + len(lines))
    figure, axes = new_figure(len(lines), count, size=size, squeeze=False)
    for line, (name, images) in zip(axes, lines.items(), strict=True):
        line[0].set_ylabel(name)
        for ax, image in zip(line, images, strict=True):
            ax.imshow(image.reshape(shape).clip(0, 1), vmin=0, vmax=1, **style)
            ax.set(xticks=[], yticks=[])
    return figure


def _image_shape(x: np.ndarray, shape: Sequence[int] | None) -> tuple[int, ...]:
    if shape is None and x.ndim == 2:
        shape = (math.isqrt(x.shape[1]),) * 2
    shape = tuple(shape or x.shape[1:])
    if math.prod(shape) != math.prod(x.shape[1:]):
        raise ValueError(
            f"Rows of shape {x.shape[1:]} are not images of {shape}; give `shape`."
        )
    return shape


def target_components(
    target: Target, x: Any, count: int = 10, shape: Sequence[int] | None = None
) -> Any:
    """Each component of a target as an image: its covariance with the pixels.

    For a `PCATarget` that is the principal axis itself.
    """
    x = rows.to_numpy(x).astype("float32")
    values = target.transform(x)[:, :count]
    images = (values - values.mean(axis=0)).T @ x.reshape(len(x), -1)
    images = 0.5 + images / (2 * np.abs(images).max(axis=1, keepdims=True) + 1e-30)
    return _image_grid({"component": images}, _image_shape(x, shape), cmap="RdBu_r")


def denoising(
    model: Any, x: Any, count: int = 8, shape: Sequence[int] | None = None
) -> Any:
    """Clean, corrupted and denoised inputs of a ladder or a denoising autoencoder."""
    clean = rows.to_numpy(x[:count]).astype("float32")
    is_ladder = isinstance(model, LadderNetwork)
    own = model.input_noise if is_ladder else model.corruption
    if own is None or own.kind == "masking":
        raise ValueError("The model must have gaussian or salt corruption.")
    corrupted = rows.to_numpy(
        Corruption(own.kind, own.level, 0, dtype="float32")(clean, training=True)
    )
    denoised = model.denoise(corrupted) if is_ladder else predict_rows(model, corrupted)
    lines = {"clean": clean, "corrupted": corrupted, "denoised": denoised}
    scaled = {k: (v - clean.min()) / (np.ptp(clean) or 1) for k, v in lines.items()}
    return _image_grid(scaled, _image_shape(clean, shape), cmap="gray")


def combinator(layer: LadderCombinator, units: Sequence[int] = (0, 1, 2)) -> Any:
    """The learned `g(z̃, u)` of some units: one curve for each value of `u`."""
    lateral = np.linspace(-3, 3, 61, dtype="float32")
    grid = np.tile(lateral[:, None], (1, layer.coefficients.shape[1]))
    figure, axes = new_figure(
        1, len(units), size=(1 + 2.8 * len(units), 3), squeeze=False
    )
    for u in range(-2, 3):
        estimates = rows.to_numpy(
            keras.ops.cast(layer([grid, 0 * grid + u]), "float32")
        )
        for ax, unit in zip(axes.flat, units, strict=True):
            ax.plot(lateral, estimates[:, unit], label=f"u = {u}")
            ax.set(title=f"unit {unit}", xlabel=r"$\tilde z$", ylabel=r"$\hat z$")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def confusion_matrix(y_true: Any, y_pred: Any) -> Any:
    """Counts of each true and predicted label. Unlabelled rows are left out."""
    from sklearn.metrics import ConfusionMatrixDisplay

    labeled = pd.notna(read_labels(y_true))
    truth, predicted = (
        np.array(read_labels(y)[labeled].tolist()) for y in (y_true, y_pred)
    )
    figure, ax = new_figure(size=(5.5, 5))
    names = [literal(name) for name in np.union1d(truth, predicted)]
    ConfusionMatrixDisplay.from_predictions(
        truth,
        predicted,
        display_labels=names,
        ax=ax,
        cmap="Blues",
        colorbar=False,
        xticks_rotation=45 if max(map(len, names)) > 3 else 0,
    )
    return figure
