import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import NearestCentroid

from benchmarks.baselines import MQDF, GaussianMixtureClassifier

X, Y = load_iris(return_X_y=True)


def posterior(rows, gaussians, priors=1):
    densities = [multivariate_normal(*each).logpdf(rows) for each in gaussians]
    return softmax(np.column_stack(densities) + np.log(priors), axis=1)


@pytest.mark.parametrize("kept", [1, 2, 4])
def test_mqdf_is_a_gaussian_with_its_minor_eigenvalues_replaced(kept):
    groups = [X[label == Y] for label in range(3)]
    delta = 0.05 * np.mean([group.var(axis=0) for group in groups])
    gaussians = []
    for group in groups:
        values, vectors = np.linalg.eigh(np.cov(group.T, bias=True))
        values[: 4 - kept] = delta
        gaussians.append((group.mean(axis=0), vectors * values @ vectors.T))
    actual = MQDF(kept, minor_variance=0.05).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(actual, posterior(X, gaussians), atol=1e-9)


def test_mqdf_without_components_is_the_nearest_mean():
    expected = NearestCentroid().fit(X, Y).predict(X)
    np.testing.assert_array_equal(MQDF(0).fit(X, Y).predict(X), expected)


@pytest.mark.parametrize(
    "model", [MQDF(), GaussianMixtureClassifier(3, random_state=0)]
)
@pytest.mark.parametrize("step", [25, 50])
def test_one_or_two_rows_a_class_are_enough(model, step):
    names = np.array(["c", "a", "b"])[Y]
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert clone(model).fit(X[::step], names[::step]).score(X, names) > 0.8


def test_mixture_without_unlabelled_rows_is_one_gaussian_a_class():
    rows, labels = X[:120], Y[:120]
    ridge = 0.1 * rows.var(axis=0).mean() * np.eye(4)
    groups = [rows[labels == label] for label in range(3)]
    gaussians = [(g.mean(axis=0), np.cov(g.T, bias=True) + ridge) for g in groups]
    actual = GaussianMixtureClassifier().fit(rows, labels).predict_proba(X)
    np.testing.assert_allclose(actual, posterior(X, gaussians, [50, 50, 20]), atol=1e-9)


def test_unlabelled_rows_correct_badly_placed_labels():
    truth = np.repeat([3, 7], 200)
    rows = np.random.default_rng(0).normal(size=(400, 2))
    rows[200:, 0] += 6
    rows[[0, 200]] = (2, 0), (8, 0)
    labels = np.full(400, -1)
    labels[[0, 200]] = 3, 7

    alone = GaussianMixtureClassifier(max_iter=0).fit(rows, labels)
    helped = GaussianMixtureClassifier().fit(rows, labels)
    assert alone.score(rows, truth) < 0.95
    assert helped.score(rows, truth) > 0.99
    assert helped.classes_.tolist() == [3, 7]
    assert helped.n_iter_ < helped.max_iter
    assert (labels == -1).sum() == 398


def test_two_components_solve_xor():
    corners = np.repeat([(0, 0), (1, 1), (0, 1), (1, 0)], 20, axis=0)
    rows = corners + np.random.default_rng(0).normal(0, 0.05, corners.shape)
    labels = np.repeat([0, 1], 40)
    model = GaussianMixtureClassifier(2, "spherical", random_state=0)
    assert model.fit(rows, labels).score(rows, labels) == 1


def test_bad_input():
    with pytest.raises(ValueError, match="at least one row"):
        GaussianMixtureClassifier().fit(X, np.full(150, -1))
    with pytest.raises(ValueError, match="'minor_variance': 0"):
        MQDF(minor_variance=0).fit(X, Y)
