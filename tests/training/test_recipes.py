import keras
import numpy as np
import pytest
from sklearn.datasets import make_moons

import dnnuo_tf as dn
from dnnuo_tf.training import RECIPES, LateLinearDecay, guess_labels, train
from dnnuo_tf.training.methods import build_model
from tests.helpers import assert_same_weights, blobs, fit

SMALL = {"mlp": {"widths": (16,) * 5}, "alexnet": {"width": 0.05}}


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_builds_and_moves_every_weight(name, rng):
    recipe = RECIPES[name]
    options = {**recipe.network_options, **SMALL.get(recipe.network, {})}
    x = rng.standard_normal((24, 28, 28, 1), "float32")
    model = build_model(recipe.replace(network_options=options), x.shape[1:], 3)
    model.build(x.shape)
    before = [w.numpy().copy() for w in model.trainable_weights]
    # A `gaussian` combinator passes no gradient up until it has moved itself.
    epochs = 4 if "bottom" in name else 1
    fit(model, x, np.r_[np.arange(12) % 3, [-1] * 12], batch_size=6, epochs=epochs)
    after = model.trainable_weights
    assert not [
        w.path for w, old in zip(after, before, strict=True) if (w.numpy() == old).all()
    ]


def test_the_papers_recipe():
    recipe = RECIPES["ladder-paper"]
    model = build_model(recipe, (784,), 10)
    model.build((None, 784))
    assert [level.shapes[-1][1] for level in model.encoder] == [
        1000,
        500,
        250,
        250,
        250,
        10,
    ]
    assert [cost.weight for cost in model.costs] == pytest.approx(
        [1000, 10] + [0.1] * 5
    )
    rate = LateLinearDecay(recipe.learning_rate, recipe.epochs * 600, recipe.decay)
    rates = [float(rate(step)) for step in (0, 60_000, 75_000, 90_000)]
    assert rates == pytest.approx([0.002, 0.002, 0.001, 0])


def test_the_optimisers_real_rate_follows_the_schedule():
    x, y, _ = blobs()
    rates = []
    note = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: rates.append(float(note.model.optimizer.learning_rate))
    )
    recipe = RECIPES["supervised"].replace(
        epochs=4, decay=0.5, network_options={"widths": [4]}
    )
    train(recipe, x, y, callbacks=[note], verbose=0)
    assert rates == pytest.approx([0.002, 0.002, 0.001, 0])


@pytest.mark.parametrize("name", ["auto", "ladder-auto"])
def test_the_labels_only_baseline_ignores_unlabelled_rows(name):
    x, y, _ = blobs()
    recipe = (
        dn.training.trainer.get_recipe(name, x.shape, y).labels_only().replace(epochs=1)
    )
    pools = x, np.where(y[:, None] < 0, 50, x)
    assert_same_weights(*(train(recipe, pool, y, seed=0, verbose=0) for pool in pools))


@pytest.mark.parametrize("method", ["graph", "committee"])
def test_guesses_follow_the_moons_and_keep_the_labels(method):
    x, truth = make_moons(600, noise=0.06, random_state=0)
    y = dn.data.hide_labels(truth, 16, seed=0)
    assert np.mean(guess_labels(x, y, method) == truth) > 0.97
    surest = guess_labels(x, y, method, keep=0.5)
    assert np.mean(surest >= 0) == pytest.approx(0.5, abs=0.02)
    np.testing.assert_array_equal(surest[y >= 0], y[y >= 0])


def test_the_committee_follows_imbalanced_classes(rng):
    truth = (np.arange(1000) < 80).astype(int)
    x = rng.normal(size=(1000, 4)) + 3 * truth[:, None]
    guessed = guess_labels(x, dn.data.hide_labels(truth, 20, seed=0), "committee")
    assert np.mean(guessed == truth) > 0.98
