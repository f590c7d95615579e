"""The report's two pictures."""

from typing import Any

import numpy as np

from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.graph import with_sample
from dnnuo_tf.reporting.plots import literal, new_figure

_NAMED_CLASSES = 12


def row_map(guess: Guess, classes: list[Any]) -> Any:
    """A sample of the rows, alike ones together, coloured by class."""
    from sklearn.manifold import TSNE

    index = with_sample(guess.y, 900, 200)
    y, places = guess.y[index], guess.space.places[index]
    points = np.pad(places, ((0, 0), (0, 1)))[:, :2]
    if len(index) > 30 and places.shape[1] > 2:
        points = TSNE(max_iter=400, random_state=0).fit_transform(places)
    best = np.where(y < 0, guess.probabilities[index].argmax(axis=1), y)
    colours = np.array([f"C{i % 10}" for i in best])
    figure, ax = new_figure(size=(5.4, 4.2), dpi=130)
    ax.scatter(*points[y < 0].T, c=colours[y < 0], s=9, alpha=0.55, linewidths=0)
    ax.scatter(
        *points[y >= 0].T, c=colours[y >= 0], s=22, edgecolors="k", linewidths=0.7
    )
    for label in np.argsort(-np.bincount(best))[: min(_NAMED_CLASSES, len(set(best)))]:
        box = {
            "boxstyle": "round,pad=0.15",
            "fc": "w",
            "ec": f"C{label % 10}",
            "alpha": 0.85,
        }
        centre = np.median(points[best == label], axis=0)
        ax.text(
            *centre, literal(str(classes[label])[:22]), size=7, ha="center", bbox=box
        )
    ax.set_axis_off()
    return figure


def accuracy_by_coverage(guess: Guess) -> Any:
    """Accuracy among the rows that are kept, as the least sure are set aside."""
    confidence = guess.probabilities.max(axis=1)
    ranked = np.sort(confidence[guess.y < 0] if (guess.y < 0).any() else confidence)
    aside = np.linspace(0, 0.9, 19)
    starts = (aside * len(ranked)).astype(int)
    figure, ax = new_figure(size=(5.4, 4.2), dpi=130)
    ax.plot(
        100 * aside,
        [100 * ranked[i:].mean() for i in starts],
        label="expected from the confidences",
    )
    right = guess.probabilities.argmax(axis=1) == guess.y
    kept = [guess.held_out & (confidence >= ranked[i]) for i in starts]
    seen = [100 * right[k].mean() if k.sum() >= 5 else np.nan for k in kept]
    ax.plot(100 * aside, seen, "o", markersize=4, label="seen on held-out labels")
    ax.set(xlabel="least sure rows set aside, %", ylabel="accuracy on the rest, %")
    ax.set_xticks(
        100 * aside[::3],
        [
            f"{100 * a:.0f}\n(< {ranked[i]:.2f})"
            for a, i in zip(aside[::3], starts[::3], strict=True)
        ],
    )
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right")
    return figure
