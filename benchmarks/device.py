"""Trains each model briefly on the device that the backend finds.

python -m benchmarks.device

It prints steps a second, and how far the trained model's probabilities on the device
lie from those of the same weights on the CPU.
"""

import time

import keras
import numpy as np

import dnnuo_tf as dn
from benchmarks import records
from dnnuo_tf.training.strategy import describe_device

RECIPES = [
    "supervised",
    "dnnuo-pca",
    "pseudo-labeling",
    "consistency",
    "ladder-paper",
    "ladder-best",
    "ladder-conv-small",
]
STEPS = 50


def run(name: str) -> None:
    rng = np.random.default_rng(0)
    recipe = dn.training.RECIPES[name].replace(epochs=3, guess=None, relabel=0)
    truth = np.arange(STEPS * recipe.batch_size) % 10
    x = (rng.random((10, 28, 28, 1))[truth] + rng.random((len(truth), 28, 28, 1))) / 2
    x, ends = x.astype("float32"), []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: ends.append(time.perf_counter())
    )
    y = dn.data.hide_labels(truth, 100, 0)
    model = dn.training.train(
        recipe, x, y, seed=0, callbacks=[clock], verbose=0
    ).inference_model()
    here = keras.ops.convert_to_numpy(model(x[:500]))
    weights = model.get_weights()
    with keras.device("cpu:0"):
        twin = keras.models.clone_model(model)
        twin.set_weights(weights)
        on_cpu = keras.ops.convert_to_numpy(twin(x[:500]))
    key = {"device": describe_device(), "recipe": name}
    records.remove("device", **key)
    records.append(
        "device",
        **key,
        steps_a_second=round(2 * STEPS / (ends[-1] - ends[0])),
        gap_to_cpu=float(f"{np.abs(here - on_cpu).max():.1e}"),
    )


if __name__ == "__main__":
    for name in RECIPES:
        run(name)
