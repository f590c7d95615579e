import keras
import numpy as np
import pytest

from dnnuo_tf.training import Checkpoint, LateLinearDecay
from tests.helpers import CLASSIFIERS, assert_same_weights, blobs, fit

X, Y, _ = blobs()


class Interrupt(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch

    def on_train_batch_end(self, batch, logs=None):
        if (self.epoch, batch) == (1, 1):
            raise KeyboardInterrupt


def run(*callbacks, seed=0, x=X, rate=0.01, targets=None):
    keras.utils.set_random_seed(seed)
    model = CLASSIFIERS["ladder"]()
    optimizer = keras.optimizers.Adam(LateLinearDecay(rate, 9, 1))
    fit(
        model,
        x,
        Y,
        optimizer,
        batch_size=16,
        epochs=3,
        callbacks=list(callbacks),
        targets=targets,
    )
    return model


@pytest.fixture
def interrupted(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(Checkpoint(tmp_path), Interrupt())
    return tmp_path


def test_a_resumed_run_ends_as_an_unbroken_one(interrupted):
    checkpoint = Checkpoint(interrupted)
    # Another global seed shows that nothing but the checkpoint matters.
    resumed = run(checkpoint, seed=1)
    assert resumed.history.epoch == [1, 2]
    assert_same_weights(resumed, run(), 0)
    checkpoint.delete()
    assert not list(interrupted.iterdir())


def test_another_run_is_refused_and_overwrites_nothing(interrupted):
    (path,) = interrupted.iterdir()
    before = path.read_bytes()
    for change in {"x": X + 1e-3}, {"rate": 0.02}, {"targets": X[:, :2]}:
        with pytest.raises(ValueError, match="other data or settings"):
            run(Checkpoint(interrupted), **change)
    run(Checkpoint(interrupted, resume=False), rate=0.02)
    assert path.read_bytes() == before


def test_a_full_disk_keeps_the_last_checkpoint(interrupted, monkeypatch):
    def savez(file, *arrays, **named):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path,) = interrupted.iterdir()
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", savez)
    with pytest.raises(OSError, match="No space"):
        run(Checkpoint(interrupted))
    assert [p.read_bytes() for p in interrupted.iterdir()] == [before]
    path.write_bytes(before[:100])
    with pytest.raises(ValueError, match="damaged"):
        run(Checkpoint(interrupted))
