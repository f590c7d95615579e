"""Raiko's invariance experiment, small: do lateral connections free the top units?

python -m benchmarks.invariance
"""

import keras
import numpy as np
from keras.layers import Dense
from sklearn.datasets import load_sample_images

import dnnuo_tf as dn
from benchmarks import records

SIDE, NOISE, STEPS, TOP = 8, 0.5, 4000, 32


def patches(columns: range, count: int, rng, shifts=((0, 0),)) -> np.ndarray:
    """Returns `(shift, patch, value)` colour patches from both photographs."""
    photos = np.array(load_sample_images().images, "float32")
    photos = (photos - photos.mean()) / photos.std()
    windows = np.lib.stride_tricks.sliding_window_view(photos, (SIDE, SIDE), (1, 2))
    photo, top, left = (
        rng.integers(2, size=count),
        rng.integers(410, size=count),
        rng.choice(columns, count),
    )
    x = np.array([windows[photo, top + i, left + j] for i, j in shifts])
    # A patch's mean colour barely moves with it, and would pass for invariance.
    x -= x.mean(axis=(-2, -1), keepdims=True)
    return 3 * x.reshape(len(shifts), count, -1)


def build(name: str, width: int, seed: int) -> keras.Model:
    encoder = [Dense(width, "relu"), Dense(TOP, "relu")]
    if name == "autoencoder":
        model = dn.Autoencoder(
            encoder, corruption=dn.layers.Corruption("gaussian", NOISE), seed=seed
        )
    else:
        kind = {"additive": "additive", "modulated": "sigmoid"}[name]
        model = dn.LadderNetwork(encoder, [NOISE, 0, 0], [1, 0, 0], kind, seed=seed)
    model.build((None, 3 * SIDE**2))
    return model


def size(model: keras.Model) -> int:
    return sum(int(np.prod(w.shape)) for w in model.trainable_weights)


def run(name: str, seed: int) -> None:
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    # The size is affine in the width, so two points give the width for any size.
    small, large = (size(build(name, width, seed)) for width in (1, 2))
    model = build(name, 1 + round((120_000 - small) / (large - small)), seed)
    rate = dn.training.LateLinearDecay(0.003, STEPS, 0.5)
    model.compile(keras.optimizers.Adam(rate), steps_per_execution=50, jit_compile=True)
    model.fit(
        patches(range(480), 100 * STEPS // 4, rng)[0],
        batch_size=100,
        epochs=4,
        verbose=0,
    )

    shifted = patches(
        range(496, 624), 2000, rng, [(i, j) for i in range(4) for j in range(4)]
    )
    noisy = shifted[0] + rng.normal(0, NOISE, shifted[0].shape).astype("float32")
    rows = shifted.reshape(-1, shifted.shape[-1])
    if name == "autoencoder":
        denoised, top = model.predict(noisy, 1000, verbose=0), model.encode(rows)
    else:
        denoised, top = model.denoise(noisy), model.features(rows, -1)
    top = top.reshape(16, 2000, -1)
    top = top[..., top.var(axis=(0, 1)) > 1e-8]
    invariance = top.mean(axis=0).var(axis=0) / top.var(axis=(0, 1))
    records.append(
        "invariance",
        model=name,
        seed=seed,
        parameters=size(model),
        live_units=top.shape[-1],
        error=round(float(np.mean((denoised - shifted[0]) ** 2)), 4),
        invariance=round(float(invariance.mean()), 3),
    )


if __name__ == "__main__":
    for seed in range(3):
        for name in "autoencoder", "additive", "modulated":
            if not records.read("invariance", model=name, seed=seed):
                run(name, seed)
