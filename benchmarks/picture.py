"""Draws the README's picture.

python -m benchmarks.picture
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import dnnuo_tf as dn

if __name__ == "__main__":
    x, truth = make_moons(600, noise=0.07, random_state=0)
    y = dn.data.hide_labels(truth, 6, seed=1)
    grid = np.meshgrid(np.linspace(-1.4, 2.4, 200), np.linspace(-0.8, 1.3, 200))
    figure = Figure((7.5, 2.2), layout="constrained")
    panels = {"Six labels alone": y >= 0, "With the unlabelled rows": slice(None)}
    for ax, (title, rows) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        model = dn.DNNUOClassifier(random_state=0).fit(x[rows], y[rows])
        surface = model.predict_proba(np.dstack(grid).reshape(-1, 2))[:, 1]
        ax.contourf(
            *grid, surface.reshape(200, 200), [-1, 0.5, 2], cmap="coolwarm", alpha=0.4
        )
        ax.scatter(*x.T, s=3, color="0.35")
        ax.scatter(*x[y >= 0].T, s=70, c=y[y >= 0], cmap="coolwarm", edgecolors="k")
        ax.set(
            title=f"{title}: {model.score(x, truth):.0%} right", xticks=[], yticks=[]
        )
    figure.savefig(Path(__file__).parent.parent / "docs/boundary.png", dpi=100)
