"""The methods that vote on each row's class."""

import warnings
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from dnnuo_tf.guessing.graph import normalize, one_hot
from dnnuo_tf.guessing.space import Space

_QUADRATIC_AXES = 30


def votes(
    space: Space, y: np.ndarray, n_classes: int, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Returns each method's probabilities for every row.

    `"labels"` learns from the labelled rows alone, and so do the two methods for
    tables in which a few columns decide. The others start from it, and take the
    classes to follow the neighbour graph or to be Gaussian.
    """
    known, graph = one_hot(y, n_classes), space.graph
    alone = [
        _linear(space, space.points, y, n_classes, weights),
        _kernel(space.points, known, weights),
    ]
    if space.columns is not None:
        trees = ExtraTreesClassifier(60, random_state=0)
        alone.append(
            normalize(_fitted(trees, space.points, y, n_classes, weights) ** 1.5)
        )
    labels = np.mean(alone, axis=0)

    by_column = {}
    if space.columns is not None and known.sum() < 3 * n_classes:
        # So few labels cannot tell which columns decide.
        by_column = dict.fromkeys(("rules", "few columns"), labels)
    elif space.columns is not None:
        rules = RandomForestClassifier(
            16,
            max_features=0.7,
            min_samples_leaf=2,
            max_samples=min(int(np.sum(y >= 0)), 300),
            random_state=0,
        )
        by_column = {
            "rules": _fitted(rules, space.columns, y, n_classes, weights),
            "few columns": _few_columns(np.clip(space.columns, -3, 3), known),
        }

    spread = normalize(graph.diffuse(known * weights[:, None], 0.95, 25))
    neighbors = graph.smooth(normalize(labels**2 * np.sqrt(spread)), known, 3)
    both, start = (labels + spread) / 2, (labels + neighbors) / 2
    return {
        "labels": labels,
        "smoothed": _linear(space, space.smoothed, y, n_classes, weights),
        "neighbors": neighbors,
        "clusters": graph.settle(both, known, both.mean(axis=0), 3),
        "discriminant": _discriminant(space.scores, start, known),
        "gaussians": _gaussians(space.scores[:, :_QUADRATIC_AXES], start, known),
        **by_column,
    }


def _fitted(
    model: Any, x: np.ndarray, y: np.ndarray, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    labeled, found = y >= 0, np.zeros((len(x), n_classes), "float32")
    # With few labels, scikit-learn suspects that the classes are a measurement.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(x[labeled], y[labeled], sample_weight=weights[labeled])
    found[:, model.classes_] = model.predict_proba(x)
    return found


def _linear(
    space: Space, x: np.ndarray, y: np.ndarray, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    penalty = 1 / 30 if space.is_wide else 1 / 10
    model = LogisticRegression(alpha=penalty, tol=1e-3, max_iter=60)
    return _fitted(model, x, y, n_classes, weights)


def _kernel_matrix(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A Gaussian kernel for points of about unit length, with a constant term."""
    return rbf_kernel(a, b, gamma=0.5) + 1


def _kernel(x: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Kernel ridge regression on the one-hot labels."""
    labeled = known.any(axis=1)
    kernel = _kernel_matrix(x, x[labeled])
    system = kernel[labeled] + np.diag(0.1 / weights[labeled])
    factors = scipy.linalg.solve(system, known[labeled], assume_a="pos").astype(
        "float32"
    )
    return softmax(
        kernel @ (factors * np.float32(2 + 2 * np.log(known.shape[1]))), axis=1
    )


def _few_columns(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Naive Bayes, with each column counted by the chance that it tells classes apart.

    That chance is the posterior of a one-way analysis of variance under Zellner's
    g-prior. Correlated columns share their count.
    """
    labeled = known.any(axis=1)
    members, sizes = known[labeled], known.sum(axis=0)[:, None] + 1e-6
    (n, n_classes), centre = members.shape, x[labeled].mean(axis=0)
    means = members.T @ (x[labeled] - centre) / sizes
    total = np.square(x[labeled] - centre).sum(axis=0)
    between, g = (sizes * means**2).sum(axis=0), sizes.mean() / 2
    explained = between / (total + 2) * g / (1 + g)
    evidence = -(n_classes - 1) * np.log1p(g) - (n - 1) * np.log1p(-explained)
    chances = expit(evidence / 2 - np.log(3))
    sample = x[:: 1 + len(x) // 2000]
    chances /= np.maximum(np.square(sample.T @ sample / len(sample)) @ chances, 1)
    means *= g / (1 + g)
    slopes = chances * means * (max(n - n_classes, 0) + 3) / (total - between + 2)
    offsets = np.log(sizes[:, 0]) - (slopes * means).sum(axis=1) / 2
    return softmax((x - centre) @ slopes.T + offsets, axis=1).astype("float32")


def _memberships(votes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The labelled rows together weigh at least a tenth of all."""
    labeled = known.any(axis=1, keepdims=True)
    return np.where(labeled, max(1, 0.1 / float(labeled.mean())) * known, votes) + 1e-9


def _shrunk(covariance: np.ndarray, share: float) -> np.ndarray:
    sphere = (np.diag(covariance).mean() + 1e-6) * np.eye(len(covariance))
    return (1 - share) * covariance + share * sphere


def _discriminant(x: np.ndarray, votes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Three steps of EM for Gaussian classes of one shape, from soft memberships."""
    for _ in range(3):
        members = _memberships(votes, known)
        sizes = members.sum(axis=0)
        means = members.T @ x / sizes[:, None]
        within = (x.T * members.sum(axis=1)) @ x - (means.T * sizes) @ means
        slopes = np.linalg.solve(_shrunk(within / sizes.sum(), 0.5), means.T).astype(
            "float32"
        )
        votes = softmax(
            x @ slopes + (np.log(sizes) - (means * slopes.T).sum(1) / 2), axis=1
        )
    return votes


def _gaussians(x: np.ndarray, votes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Three steps of EM for a Gaussian a class, each shrunk toward their mean shape."""
    first, second = np.triu_indices(x.shape[1])
    # With each row's products at hand, all classes take two matrix products a step.
    terms = np.c_[x, x[:, first] * x[:, second]]
    for _ in range(3):
        members = _memberships(votes, known)
        sizes = members.sum(axis=0)
        means, products = np.split(
            (members.T @ terms).astype(float) / sizes[:, None], [x.shape[1]], 1
        )
        shapes = np.empty((len(sizes), x.shape[1], x.shape[1]))
        shapes[:, first, second] = shapes[:, second, first] = products
        shapes -= means[:, :, None] * means[:, None]
        common = _shrunk(np.average(shapes, axis=0, weights=sizes), 0.1)
        precisions = np.linalg.inv(0.7 * shapes + 0.3 * common)
        slopes = np.einsum("cij,cj->ci", precisions, means)
        curves = -precisions[:, first, second] * np.where(first == second, 0.5, 1)
        offsets = (
            np.log(sizes)
            + (np.linalg.slogdet(precisions)[1] - (slopes * means).sum(1)) / 2
        )
        logs = terms @ np.c_[slopes, curves].T.astype("float32")
        votes = softmax(logs + offsets.astype("float32"), axis=1)
    return votes
