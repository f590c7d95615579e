import json

import pytest

from dnnuo_tf.training import is_chief
from tests.helpers import python

# One compiled epoch with noise off, on two devices and on one.
COMPARE = """
from tests.helpers import *
x, y, _ = blobs()
makers = [
    lambda: ladder(noise_std=0, combinator="sigmoid"),
    CLASSIFIERS["dnnuo"],
    CLASSIFIERS["pseudo_labeling"],
]
for make in makers:
    results = []
    for context in scope(), contextlib.nullcontext():
        keras.utils.set_random_seed(0)
        with context:
            model = make()
            model.compile(keras.optimizers.SGD(0.02), LOSS)
            logs = model.fit(x, y, batch_size=16, verbose=0).history
        results.append((model, logs))
    assert_same_weights(results[0][0], results[1][0], 1e-4)
    for name, value in results[1][1].items():
        np.testing.assert_allclose(results[0][1][name], value, rtol=1e-3)
    print("equal")
"""

MIRRORED = """
import contextlib
import tensorflow as tf
two = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
scope = strategy.scope
"""

REPLICAS = """
with scope():
    corrupt = dn.layers.Corruption()
data = dn.data.semi_supervised_dataset(x[:12], y[:12], x, 16)
batch = next(iter(strategy.experimental_distribute_dataset(data)))[0]
first, second = strategy.experimental_local_results(batch)
assert {tuple(part.shape) for part in (*first.values(), *second.values())} == {(8, 6)}
assert not np.array_equal(first["unlabeled"], second["unlabeled"])
draw = tf.function(lambda: strategy.run(lambda: corrupt(tf.zeros((5000, 2)), training=True)))
draws = [d.numpy().ravel() for _ in range(2) for d in strategy.experimental_local_results(draw())]
print(np.abs(np.corrcoef(draws) - np.eye(4)).max() < 0.05)
"""

OWN_MODELS = """
def own(synchronized):
    inputs = keras.Input((6,))
    h = dn.layers.AuxiliaryHead(name="head")([Dense(4)(inputs), inputs])
    # Without synchronising, only statistics that reach no output equal one device's.
    normalized = keras.layers.BatchNormalization(synchronized=synchronized)(h)
    return keras.Model(inputs, Dense(3, "softmax")(normalized if synchronized else h + 0 * normalized))

truth = blobs()[2]
for synchronized in False, True:
    results = []
    for context in scope(), contextlib.nullcontext():
        keras.utils.set_random_seed(0)
        with context:
            model = own(synchronized)
            model.compile(keras.optimizers.SGD(0.1), LOSS)
        logs = model.fit(x, truth, 16, verbose=0, shuffle=False).history
        results.append([logs["loss"], logs["head"], *(w.numpy() for w in model.trainable_weights)])
    for a, b in zip(*results):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4)
    print("equal")
for data in (x[:33], truth[:33]), (tf.data.Dataset.from_tensor_slices((x[:33], truth[:33])).batch(32),):
    with scope():
        model = CLASSIFIERS["dnnuo"]()
        model.compile("adam", LOSS)
    print(np.isfinite(model.fit(*data, verbose=0).history["loss"][0]))
"""

PREFETCHED = """
from dnnuo_tf.models import devices
models = []
for card in None, "CPU:1":
    devices._card = lambda: card
    model = ladder(seed=0)
    model.compile(keras.optimizers.SGD(0.02), LOSS, steps_per_execution=3)
    model.fit(x, y, batch_size=16, epochs=3, verbose=0)
    batch = next(iter(devices.prefetched(model, tf.data.Dataset.from_tensors(x))))
    print(batch.device[-5:], int(model.optimizer.iterations))
    models.append(model)
assert_same_weights(*models, 1e-6)
"""

DATA_PARALLEL = """
import contextlib, keras
assert len(keras.distribution.list_devices()) == 2
scope = keras.distribution.DataParallel().scope
"""


@pytest.mark.tensorflow
def test_mirrored_replicas_match_one_device_and_have_their_own_rows_and_noise():
    assert python(MIRRORED + COMPARE + REPLICAS + OWN_MODELS + PREFETCHED).split() == [
        *["equal"] * 3,
        "True",
        *["equal"] * 2,
        *["True"] * 2,
        *["CPU:0", "9", "CPU:1", "9"],
    ]


def test_data_parallel_on_jax_matches_one_device():
    flags = "--xla_force_host_platform_device_count=2"
    output = python(DATA_PARALLEL + COMPARE, KERAS_BACKEND="jax", XLA_FLAGS=flags)
    assert output.split() == ["equal"] * 3


@pytest.mark.parametrize(
    ("jobs", "task", "expected"),
    [(["worker"], 0, True), (["worker"], 1, False), (["chief", "worker"], 0, False)],
)
def test_who_is_chief(jobs, task, expected, monkeypatch):
    config = {
        "cluster": dict.fromkeys(jobs, ()),
        "task": {"type": "worker", "index": task},
    }
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert is_chief() is expected
