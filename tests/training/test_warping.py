import keras
import numpy as np
import pytest

import dnnuo_tf as dn
from dnnuo_tf.training import RECIPES, Checkpoint, train, train_classifier
from dnnuo_tf.training.lessons import Lessons
from dnnuo_tf.training.warping import train_under_warps
from tests.helpers import assert_same_weights, blobs

X, Y, TRUTH = blobs(96)
X = X.repeat(4, axis=1)
RECIPE = RECIPES["ladder-warp"].replace(
    options={"denoising_weights": [1, 0, 0]},
    network_options={"widths": (16,)},
    epochs=3,
    batch_size=8,
)


class Stages(keras.callbacks.Callback):
    """Notes each epoch's model, and interrupts the epoch with a given place."""

    def __init__(self, stop=None):
        super().__init__()
        self.seen, self.stop = [], stop

    def on_epoch_begin(self, epoch, logs=None):
        if len(self.seen) == self.stop:
            raise KeyboardInterrupt
        self.seen.append(type(self.model))


def test_a_run_resumes_in_its_second_stage_and_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(
            RECIPE, X, Y, seed=0, verbose=0, callbacks=[Stages(4), Checkpoint(tmp_path)]
        )
    stages, checkpoint = Stages(), Checkpoint(tmp_path)
    resumed = train(RECIPE, X, Y, seed=0, verbose=0, callbacks=[stages, checkpoint])
    assert stages.seen == [dn.Consistency]
    assert_same_weights(resumed, train(RECIPE, X, Y, seed=0, verbose=0))
    checkpoint.delete()
    assert not list(tmp_path.iterdir())


def test_a_classifier_answers_with_the_second_stages_weights():
    stages = Stages()
    found = train_classifier(X, Y, RECIPE, seed=0, callbacks=lambda: [stages])
    assert stages.seen == [dn.LadderNetwork] * 3 + [dn.Consistency] * 2
    assert np.mean(found.findings.transduction == TRUTH) > 0.9
    kernel = stages.model.backbone.get_weights()[0]
    assert any(np.array_equal(kernel, w) for w in found.model.get_weights())


def test_guesses_that_last_are_not_trained_away():
    network, lessons = object(), Lessons(Y, 3, guessed=TRUTH, lasting=True)
    assert train_under_warps(network, RECIPE, X, lessons, seed=0) is network


def test_the_baseline_has_no_second_stage():
    assert not RECIPE.labels_only().uses_unlabeled


@pytest.mark.parametrize("start", [train, lambda r, x, y: train_classifier(x, y, r)])
def test_wide_rows_are_refused_before_training(start, monkeypatch, rng):
    monkeypatch.delattr("dnnuo_tf.training.way.fit_recipe")
    with pytest.raises(ValueError, match="at most 4,096"):
        start(RECIPE, rng.random((96, 5000)), Y)


@pytest.mark.tensorflow
def test_only_a_warp_before_dense_layers_asks_for_xla():
    def asks(strong, *first):
        layers = [keras.Input((6, 4)), *first, keras.layers.Flatten()]
        network = keras.Sequential([*layers, keras.layers.Dense(3, "softmax")])
        return dn.Consistency(network, strong=strong)._prefers_xla()

    assert asks(keras.Sequential([dn.layers.ColumnWarp(), dn.layers.Corruption()]))
    assert not asks(dn.layers.ColumnWarp(), keras.layers.Conv1D(2, 2))
    assert not asks(dn.layers.Corruption())
