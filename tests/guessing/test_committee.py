import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import dnnuo_tf as dn
from dnnuo_tf.guessing import space
from dnnuo_tf.guessing.calibration import pool_shares, sharpness
from dnnuo_tf.guessing.committee import guess
from dnnuo_tf.guessing.estimate import estimate
from dnnuo_tf.guessing.views import view_weights


def gaussians(rng, sizes, gap, width=6):
    truth = rng.permutation(np.repeat(range(len(sizes)), sizes))
    x = gap * np.eye(width)[truth] + rng.normal(size=(len(truth), width))
    return x.astype("float32"), truth


def test_confidence_follows_accuracy_where_classes_overlap(rng):
    x, truth = gaussians(rng, [500] * 4, 1.3)
    y = dn.data.hide_labels(truth, 200, 0)
    found = guess(x, y, 4)
    accuracy = np.mean((found.probabilities.argmax(axis=1) == truth)[y < 0])
    assert 0.5 < accuracy < 0.7
    assert found.probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)
    told = estimate(found)
    assert told.low < accuracy < told.high < told.low + 0.19
    assert "cannot tell" in str(told)


def test_a_rare_class_stays_rare(rng):
    x, truth = gaussians(rng, [950, 50], 3)
    found = guess(x, dn.data.hide_labels(truth, 10, 0), 2)
    assert 35 < np.sum(found.probabilities.argmax(axis=1)) < 70
    assert found.shares[1] < 0.25


def test_no_label_votes_for_itself(rng):
    x, y = (
        rng.normal(size=(400, 20)).astype("float32"),
        np.r_[np.arange(200) % 2, [-1] * 200],
    )
    told = estimate(guess(x, y, 2))
    assert told.low < 0.5 < told.high


def test_wrong_labels_are_doubted(rng):
    x, truth = gaussians(rng, [200] * 5, 4)
    y = dn.data.hide_labels(truth, 100, 0)
    flipped = np.flatnonzero(y >= 0)[:10]
    y[flipped] = (y[flipped] + 1) % 5
    doubt = guess(x, y, 5).doubt
    assert np.array_equal(np.isnan(doubt), y < 0)
    assert roc_auc_score((y != truth)[y >= 0], doubt[y >= 0]) > 0.95


def test_one_label_a_class_gives_guesses_and_no_estimate(rng):
    x, truth = gaussians(rng, [50] * 3, 8)
    found = guess(x, dn.data.hide_labels(truth, 3, 0), 3)
    assert np.mean(found.probabilities.argmax(axis=1) == truth) > 0.95
    assert estimate(found) is None


def test_sharpness_and_shares_recover_known_values(rng):
    truth = (rng.random(20_000) < 0.5).astype(int)
    odds = 2 * (2 * truth - 1 + rng.normal(size=len(truth)))
    logs = np.c_[0 * odds, odds].astype("float32")
    assert sharpness(2 * logs, truth) == pytest.approx(0.5, rel=0.12)
    kept = (truth == 0) | (rng.random(len(truth)) < 0.25)
    probabilities = np.exp(logs[kept]) / np.exp(logs[kept]).sum(axis=1, keepdims=True)
    assert pool_shares(probabilities, np.full(2, 0.5), 5000)[1] == pytest.approx(
        0.2, abs=0.02
    )


def test_the_view_that_predicts_the_labels_counts_more(rng):
    x, y = gaussians(rng, [30] * 3, 3)
    both, views = np.c_[x, rng.normal(size=x.shape)], [np.arange(6), np.arange(6, 12)]
    assert (
        view_weights(both, y, views)[1]
        < 0.7
        < 1.2
        < view_weights(both, y, views[::-1])[1]
    )


def test_one_deciding_column_is_found_among_many(rng):
    x = rng.normal(size=(600, 30)).astype("float32")
    truth = (x[:, 7] > 0.3).astype(int)
    found = guess(x, dn.data.hide_labels(truth, 20, 0), 2)
    assert np.mean(found.probabilities.argmax(axis=1) == truth) > 0.88
    assert np.mean(found.labels_only == truth) < 0.85


def test_a_few_unclear_labels_of_unequal_counts_do_not_give_one_answer(rng):
    x, truth = gaussians(rng, [500, 500], 0.7, width=60)
    y = np.full(1000, -1)
    for label, count in enumerate([7, 3]):
        y[np.flatnonzero(truth == label)[:count]] = label
    assert np.mean(guess(x, y, 2).probabilities.argmax(axis=1)) > 0.1


def test_a_few_strong_axes_do_not_drown_the_classes_of_wide_rows(rng, monkeypatch):
    truth = np.arange(600) % 2
    scores = np.c_[rng.normal(0, 12, (600, 4)), rng.normal(0, 0.1, (600, 44))]
    scores[:, -1] += 3 * truth
    x = (scores @ np.linalg.qr(rng.normal(size=(400, 48)))[0].T).astype("float32")

    def agreement():
        return np.mean((space.Space(x).graph.walk @ truth).round() == truth)

    assert agreement() > 0.97
    monkeypatch.setattr(space, "_evening", lambda scores: 1)
    assert agreement() < 0.9


@pytest.mark.parametrize("rows", [60, 600])
def test_one_strong_axis_above_plain_noise_is_kept(rows, rng):
    truth = np.arange(rows) % 2
    x = (rng.normal(size=(rows, 400)) + truth[:, None]).astype("float32")
    np.testing.assert_allclose(space.Space(x).graph.walk @ truth, truth, atol=0.01)


def test_another_seed_suggests_other_rows_of_each_cluster(rng):
    truth = np.arange(4000) % 3
    x = 8 * np.eye(3)[truth] + rng.normal(size=(4000, 3))
    first, second = (dn.suggest_rows(x, None, 3, seed) for seed in (0, 1))
    assert sorted(truth[first]) == sorted(truth[second]) == [0, 1, 2]
    assert set(first) != set(second)
