import shutil

import keras
import numpy as np
import pytest

import dnnuo_tf as dn
from dnnuo_tf.training import Checkpoint, LateLinearDecay
from tests.helpers import CLASSIFIERS, ROOT, assert_same_weights, blobs, fit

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


def test_another_tap_is_another_run(tmp_path):
    def run(tap):
        backbone = keras.Sequential(dn.training.networks.mlp(3, (4, 4)))
        model = dn.DNNUO(backbone, dn.layers.PCATarget(2), tap)
        return fit(model, X, Y, callbacks=[Checkpoint(tmp_path)])

    assert run("hidden_1") and not run("hidden_1")
    with pytest.raises(ValueError, match="other data or settings"):
        run("hidden_2")


STORED_NETWORKS = {
    "ladder-best": {"network_options": {"widths": (4, 4, 4)}},
    "dnnuo-spectral": {
        "network_options": {"widths": (4,) * 5, "batch_norm": True, "noise_std": 0.3},
        "target_options": {"n_components": 2},
    },
}


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("stored", "name", "digest"),
    [
        ("checkpoints", "ladder-best", "6d187a9dcfac5a0d"),
        ("checkpoints", "dnnuo-spectral", "04a0afb96d6a20c2"),
        ("checkpoints", "dnnuo-spectral", "8446050fac5a815e"),
        ("checkpoints_2", "ladder-best", "7e301ae4069c5ecd"),
        ("checkpoints_2", "dnnuo-spectral", "bf17d5e772a8a355"),
    ],
)
def test_a_stored_checkpoint_still_resumes(stored, name, digest, tmp_path):
    folder = ROOT / "tests/fixtures" / stored / name
    shutil.copy(folder / f"checkpoint-{digest}.npz", tmp_path)
    recipe = dn.training.RECIPES[name].replace(epochs=2, **STORED_NETWORKS[name])
    checkpoint = Checkpoint(tmp_path)
    model = dn.training.train(recipe, X, Y, seed=0, callbacks=[checkpoint], verbose=0)
    assert model.history.epoch == [1]
    assert int(model.optimizer.iterations.numpy()) == 2
    if model.target:
        assert np.sum(model.target.anchors.numpy()[:, 0] < 1e3) <= len(X) / 3
    checkpoint.delete()
    assert not list(tmp_path.iterdir())
