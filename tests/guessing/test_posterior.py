import numpy as np
import pytest
from scipy.special import softmax

import dnnuo_tf as dn
from dnnuo_tf.guessing import posterior
from dnnuo_tf.guessing.committee import guess
from dnnuo_tf.guessing.estimate import estimate


def table(rng, truth, gap):
    """Two numbers that follow the class, and a category and numbers that do not."""
    numbers = rng.normal(size=(len(truth), 5))
    numbers[:, :2] += gap * truth[:, None]
    return np.c_[numbers, np.eye(3)[rng.integers(3, size=len(truth))]].astype("float32")


def test_the_gradient_is_that_of_the_likelihood(rng):
    weights, terms = rng.normal(size=(3, 4, 1)), rng.normal(size=(20, 4))
    counts, direction = rng.random((3, 5, 1)), rng.normal(size=weights.shape)

    def likelihood(step):
        p = softmax(terms @ (weights + step * direction), axis=0) + 0.02 / 3
        return np.sum(counts * np.log(p[:, :5] / p[:, 5:].mean(axis=1, keepdims=True)))

    gradient = posterior.likelihood_gradient(weights, terms, counts)
    slope = (likelihood(1e-6) - likelihood(-1e-6)) / 2e-6
    assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("share", [0.08, 0.5, 0.92])
def test_even_labels_reveal_the_pools_shares(rng, share):
    truth = (rng.random(1000) < share).astype(int)
    y = dn.data.hide_labels(truth, 40, 0)
    found = guess(table(rng, truth, 1.8), y, 2)
    assert np.mean(found.probabilities.argmax(axis=1)) == pytest.approx(share, abs=0.1)
    assert found.shares[1] == pytest.approx(share, abs=0.12)


def test_no_label_votes_for_itself(rng):
    x = np.eye(150, dtype="float32")[np.arange(600) % 150]
    y = np.r_[np.arange(40) % 2, [-1] * 560]
    assert posterior.trust(x, y, 2) > 0.5
    assert estimate(guess(x, y, 2)).accuracy < 0.7


def test_only_a_table_with_categories_and_few_labels_gets_this_vote(rng):
    truth = np.arange(2000) % 2
    x, y = table(rng, truth, 1), dn.data.hide_labels(truth, 20, 0)
    assert posterior.trust(x, y, 2) == 0.75
    assert posterior.trust(x[:, :5], y, 2) == posterior.trust(x, truth, 2) == 0
