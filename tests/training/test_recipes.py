import dataclasses
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
from sklearn.datasets import make_moons

import dnnuo_tf as dn
from dnnuo_tf.guessing.committee import guess
from dnnuo_tf.guessing.hard_labels import relabel, wary_of_rare_classes
from dnnuo_tf.training import RECIPES, Checkpoint, LateLinearDecay, guess_labels, train
from dnnuo_tf.training.auto import resolve_recipe
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.methods import build_model
from tests.helpers import assert_same_weights, blobs, fit


def global_states():
    return pickle.dumps([random.getstate(), np.random.get_state()])  # noqa: NPY002


def narrow(recipe):
    depth = len(recipe.network_options.get("widths", range(5)))
    small = {"mlp": {"widths": (16,) * depth}, "alexnet": {"width": 0.05}}
    options = {**recipe.network_options, **small.get(recipe.network, {})}
    return recipe.replace(network_options=options)


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_builds_and_moves_every_weight(name, rng):
    x = rng.standard_normal((24, 28, 28, 1), "float32")
    model = build_model(narrow(RECIPES[name]), x.shape[1:], 3)
    model.build(x.shape)
    before = [w.numpy().copy() for w in model.trainable_weights]
    # A `gaussian` combinator passes no gradient up until it has moved itself.
    epochs = 4 if "bottom" in name or name in ("ladder-best", "ladder-warp") else 1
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
    recipe = resolve_recipe(name, x.shape, y).labels_only().replace(epochs=1)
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


@pytest.mark.parametrize("rare", [25, 250])
def test_a_ladder_keeps_its_guesses_only_on_an_uneven_pool(rng, rare):
    truth = (np.arange(500) < rare).astype(int)
    x = rng.normal(size=(500, 4)) + 3 * truth[:, None]
    lessons = Lessons(dn.data.hide_labels(truth, 20, seed=0), 2)
    lessons = lessons.with_guesses(RECIPES["ladder-best"], x.astype("float32"))
    assert lessons.lasting == (rare == 25)
    assert np.mean((lessons.guessed == truth)[lessons.guessed >= 0]) > 0.98


def test_a_rare_class_needs_a_clear_vote_and_the_labels_alone_to_agree(rng):
    y = np.array([-1, -1, -1, -1, -1, 0, 1, 2])
    made = dataclasses.replace(
        guess(rng.normal(size=(8, 2)), y, 3),
        shares=np.array([0.5, 0.45, 0.05]),
        probabilities=np.array(
            [[0, 0, 1], [0, 0, 1], [0.45, 0, 0.55], [0, 1, 0], *[[1, 0, 0]] * 4]
        ),
        labels_only=np.array([2, 1, 2, 0, 2, 0, 0, 0]),
    )
    assert wary_of_rare_classes(y, made).tolist() == [2, 1, 0, 1, 0, 0, 1, 2]


def test_relabelling_outvotes_stray_predictions_and_keeps_the_labels():
    x, y, truth = blobs(300)
    stray = np.where(np.arange(300) % 20 == 19, (truth + 1) % 3, truth)
    y[0] = 2

    # The features show the clusters, and a twentieth of the answers stray.
    labels = relabel(lambda rows: (np.eye(3)[stray], rows), x, y)
    np.testing.assert_array_equal(labels, np.r_[2, truth[1:]])


def test_guesses_come_first_and_relabelling_last_also_after_a_resume(tmp_path):
    x, y, _ = blobs(120)
    recipe = narrow(RECIPES["ladder-best"]).replace(epochs=4, relabel=0.5)

    class Watch(dn.models.callbacks.DataCallback):
        def __init__(self, stop=None):
            super().__init__()
            self.stop, self.counts = stop, []

        def before_fit(self, data, initial_epoch, epochs):
            self.sampler = data.sampler
            return initial_epoch

        def on_epoch_end(self, epoch, logs=None):
            self.counts.append(len(self.sampler._labeled[1]))
            self.model.stop_training = epoch == self.stop

    def run(*callbacks):
        return train(recipe, x, y, seed=0, callbacks=callbacks, verbose=0)

    unbroken = run(watch := Watch())
    assert watch.counts == pytest.approx([12 + 0.8 * 108, 12, 120, 120], abs=1.5)
    run(Checkpoint(tmp_path), Watch(stop=2))
    resumed = run(Checkpoint(tmp_path))
    assert resumed.history.epoch == [3]
    assert_same_weights(resumed, unbroken, 0)


def test_any_classifier_relabels_for_a_share_of_training():
    with pytest.raises(ValueError, match="share, from 0 to 1"):
        RECIPES["ladder-best"].replace(relabel=6)
    x, y, truth = blobs(120)
    recipe = RECIPES["supervised"].replace(
        network_options={"widths": [8]},
        relabel=0.5,
        min_epoch_steps=30,
        learning_rate=0.02,
    )
    model = train(recipe, x, y, seed=0, verbose=0)
    assert np.mean(model.predict(x, verbose=0).argmax(1) == truth) > 0.95


def test_weight_decay_shrinks_kernels_alone():
    x, y, _ = blobs()
    recipe = narrow(RECIPES["ladder-best"]).replace(epochs=1, guess=None)
    plain, decayed = (
        train(recipe.replace(weight_decay=decay), x, y, seed=0, verbose=0)
        for decay in (0, 10)
    )
    # After one step, decay is the only difference.
    pairs = zip(plain.trainable_weights, decayed.trainable_weights, strict=True)
    for before, after in pairs:
        if before.name == "kernel":
            ratio = np.linalg.norm(after.numpy()) / np.linalg.norm(before.numpy())
            assert ratio == pytest.approx(1 - 10 * recipe.learning_rate, abs=0.005)
        else:
            np.testing.assert_array_equal(after.numpy(), before.numpy())


def test_a_saved_recipe_model_trains_on_and_spares_the_same_weights(tmp_path):
    x, y, _ = blobs()
    recipe = narrow(RECIPES["ladder-best"]).replace(
        epochs=2, guess=None, weight_decay=10
    )
    model = train(recipe, x, y, seed=0, verbose=0)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    for each in model, loaded:
        still = [keras.ops.zeros(w.shape) for w in each.trainable_weights]
        for _ in range(3):
            each.optimizer.apply(still, each.trainable_weights)
        assert float(each.optimizer.learning_rate) == pytest.approx(0.0008)
    assert_same_weights(model, loaded)


@pytest.mark.parametrize("name", ["auto", "ladder-auto"])
def test_seeded_fits_repeat_in_threads_and_touch_no_global_generator(name):
    x, y, _ = blobs()
    before = global_states()
    with ThreadPoolExecutor(2) as pool:
        fits = [
            pool.submit(dn.training.train_classifier, x, y, name, epochs=1, seed=3)
            for _ in range(2)
        ]
    assert_same_weights(*(fit.result().model for fit in fits), 0)
    assert global_states() == before


def test_settings_that_mean_nothing_are_refused():
    with pytest.raises(ValueError, match="`scaling` must be one of"):
        RECIPES["supervised"].replace(scaling="rnage")
    with pytest.raises(ValueError, match="leave `weight` out"):
        RECIPES["supervised"].with_weight(1)
    assert {"autoencoder", "gsn"} == RECIPES.keys() - dn.training.list_recipes().keys()
