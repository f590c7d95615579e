import numpy as np
import pytest
import scipy.linalg
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression

from dnnuo_tf.layers import SpectralTarget
from dnnuo_tf.numerics import neighbors
from dnnuo_tf.numerics.eigenmaps import eigenmaps
from tests.helpers import array, blobs


def adapted(x, *arguments, **options):
    target = SpectralTarget(*arguments, **options)
    target.adapt(x)
    return target


def test_eigenmaps_solve_the_laplacian_problem(rng):
    graph = neighbors.adjacency(
        rng.random((200, 2), "float32") * np.float32([2.3, 1]), 10
    )
    weights = graph.toarray().astype(float)
    degrees = np.diag(weights.sum(axis=1))
    expected = scipy.linalg.eigh(degrees - weights, degrees)[1][:, 1:4]
    for ours, theirs in zip(eigenmaps(graph, 3).T, expected.T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.999


@pytest.mark.parametrize("max_rows", [10_000, 500])
def test_unseen_rows_of_two_rings_become_separable(max_rows):
    x, y = make_circles(1200, noise=0.04, factor=0.4, random_state=0)
    target = adapted(x[:1000], 3, max_rows=max_rows)
    values = target.transform(x)
    assert (
        LogisticRegression().fit(values[:1000], y[:1000]).score(values[1000:], y[1000:])
        == 1
    )
    np.testing.assert_allclose(array(target(x[1000:])), values[1000:], atol=0.02)
    assert values.var(axis=0).sum() == pytest.approx(1, abs=0.1)


def test_each_part_of_a_disconnected_graph_gets_its_own_value():
    x, _, truth = blobs(300)
    values = adapted(x, 2).transform(x)
    centres = np.array([values[truth == k].mean(axis=0) for k in range(3)])
    np.testing.assert_allclose(values, centres[truth], atol=1e-3)
    assert np.linalg.matrix_rank(centres - centres.mean(axis=0), tol=0.1) == 2


def test_copies_of_rows_change_nothing():
    x = blobs(90)[0]
    once, often = adapted(x, 2), adapted(np.tile(x, (30, 1)), 2)
    gram = [t.transform(x) @ t.transform(x).T for t in (once, often)]
    np.testing.assert_allclose(*gram, atol=1e-2)


@pytest.mark.parametrize("x", [np.ones((1, 3)), np.ones((20, 3)), np.eye(3)])
def test_tiny_data_is_finite(x):
    target = adapted(x, 5)
    assert np.isfinite([target.transform(x + 1), array(target(x + 1))]).all()


def test_approximate_search_finds_most_neighbours(rng):
    points = rng.normal(size=(12_000, 6)).astype("float32")
    found = neighbors.neighbor_search(points)(points[:100], 10)[1]
    exact = np.argsort(np.linalg.norm(points[:100, None] - points, axis=-1))[:, :10]
    assert np.mean([np.isin(a, b) for a, b in zip(found, exact, strict=True)]) > 0.95


@pytest.mark.parametrize("count", [5, 40, 900])
def test_no_row_can_be_read_back_from_the_weights(count, rng):
    x = rng.normal(size=(count, 6)).astype("float32")
    target = adapted(np.tile(x, (3, 1)), 2)
    rows = target.anchors.numpy() @ np.linalg.pinv(target.projection.numpy())
    rows = rows + target.mean.numpy()
    assert np.linalg.norm(rows[:, None] - x, axis=-1).min() > 0.1
