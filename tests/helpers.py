import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from keras.layers import Dense

import dnnuo_tf as dn

ROOT = Path(__file__).parent.parent
LOSS = "sparse_categorical_crossentropy"
# Tracing takes longer than these small models' steps; compiled runs say so.
EAGER = {"run_eagerly": keras.config.backend() != "jax"}
# `torch.compile` takes half a minute a model, so it is tried only on request.
JIT = keras.config.backend() != "torch" or "DNNUO_TORCH_COMPILE" in os.environ


def array(tensor):
    return keras.ops.convert_to_numpy(keras.ops.cast(tensor, "float32"))


def blobs(n=48, labels=12, width=6, seed=0):
    """Returns three separate clusters, their partly hidden labels, and all labels."""
    truth = np.arange(n) % 3
    noise = np.random.default_rng(seed).normal(0, 0.3, (n, width))
    x = (2 * np.eye(width)[truth] + noise).astype("float32")
    return x, np.where(np.arange(n) < labels, truth, -1), truth


def backbone(*extra, width=6):
    hidden = Dense(8, "tanh", name="fc1")
    return keras.Sequential(
        [keras.Input((width,)), hidden, *extra, Dense(3, "softmax")]
    )


def ladder(**options):
    return dn.LadderNetwork([Dense(8, "relu"), Dense(3, "softmax")], **options)


def noise():
    return dn.layers.Corruption("gaussian", 0.2)


def warp():
    layer = dn.layers.ColumnWarp()
    layer.adapt(blobs()[0].cumsum(axis=1))
    return layer


CLASSIFIERS = {
    "dnnuo": lambda: dn.DNNUO(backbone(), dn.layers.PCATarget(3)),
    "dnnuo_spectral": lambda: dn.DNNUO(backbone(), dn.layers.SpectralTarget(3)),
    "ladder": lambda: ladder(target=dn.layers.PCATarget(2), adversarial_weight=1.0),
    "supervised": lambda: dn.Supervised(backbone()),
    "pseudo_labeling": lambda: dn.PseudoLabeling(backbone(), ramp_steps=2),
    "consistency": lambda: dn.Consistency(
        backbone(),
        noise(),
        strong=keras.layers.Dropout(0.2),
        target=dn.layers.PCATarget(2),
    ),
    "warped": lambda: dn.Consistency(backbone(), strong=warp()),
    "co_training": lambda: dn.CoTraining([backbone(), backbone()], ramp_steps=2),
    "stacked_denoising": lambda: dn.StackedDenoising(backbone(), pretrain_epochs=1),
}
MODELS = {
    **CLASSIFIERS,
    "autoencoder": lambda: dn.Autoencoder(
        [Dense(4, "tanh")], corruption=noise(), sparsity=0.1, contraction=0.1, tied=True
    ),
    "gsn": lambda: dn.GenerativeStochasticNetwork(
        [Dense(4, "tanh")], corruption=noise()
    ),
}


def fit(model, x, y=None, optimizer="adam", loss=LOSS, compiled=False, **options):
    """Compiles and trains a model quietly, and returns its history."""
    if isinstance(model, dn.Autoencoder):
        y, loss = None, "mse"
    model.compile(optimizer, loss, **({} if compiled else EAGER))
    return model.fit(x, y, **{"verbose": 0, **options}).history


def assert_same_weights(a, b, tolerance=1e-6):
    for first, second in zip(a.get_weights(), b.get_weights(), strict=True):
        np.testing.assert_allclose(first, second, rtol=tolerance, atol=tolerance)


def python(code, *arguments, **environment):
    """Runs code in a new process, and returns its standard output."""
    result = subprocess.run(
        [
            sys.executable,
            "-c",
            f"import gc; gc.set_threshold(100_000)\n{code}",
            *map(str, arguments),
        ],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        timeout=400,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def messages(n=80, labels=8):
    """Returns texts on two topics, partly hidden labels, and all class numbers."""
    topics = [
        ["pasta", "soup", "bread", "cheese", "salad", "dinner"],
        ["loan", "bank", "interest", "account", "payment", "card"],
    ]
    rng, truth = np.random.default_rng(0), np.arange(n) % 2
    texts = [
        f"please tell me about {' '.join(rng.choice(topics[t], 4))}" for t in truth
    ]
    return (
        texts,
        [("food", "money")[t] if i < labels else None for i, t in enumerate(truth)],
        truth,
    )
