"""The DNNUO paper's CNN trained to convergence, one ingredient added at a time.

python -m benchmarks.converged
"""

import keras
import numpy as np
from keras import layers

import dnnuo_tf as dn
from benchmarks import faces, handwriting, measures, records
from dnnuo_tf.training.networks import alexnet

RECIPE = dn.training.RECIPES["dnnuo-cnn"].replace(
    learning_rate=0.001, epochs=10, batch_size=24, min_epoch_steps=199
)
VARIANTS = {
    "Trained to convergence": {"augmented": False, "weight": 0},
    "And augmented": {"weight": 0},
    "And the DNNUO term": {},
    "And the test images among the target's rows": {"sees_test": True},
}


def run(data, mirrored, seed, augmented=True, weight=0.1, sees_test=False) -> dict:
    x, y, x_test, y_test = data
    x, x_test = (((a - x.mean()) / x.std()).astype("float32") for a in (x, x_test))
    classes, y = np.unique(y, return_inverse=True)
    keras.utils.set_random_seed(seed)
    changes = [
        *[layers.RandomFlip("horizontal")] * mirrored,
        layers.RandomRotation(0.03, "nearest"),
        layers.RandomTranslation(0.1, 0.1, "nearest"),
    ]
    network = alexnet(len(classes), width=1 / 12, stride=2, seed=seed)
    backbone = keras.Sequential(
        [keras.Input(x.shape[1:]), *changes * augmented, *network]
    )
    target = dn.layers.PCATarget(30)
    target.adapt(np.r_[x, x_test] if sees_test else x)
    model = dn.DNNUO(backbone, None, "hidden_1", weight)
    dn.training.train(
        RECIPE, x, y, seed=seed, model=model, targets=target.transform(x), verbose=0
    )
    right = {
        "training": np.argmax(model(x), axis=1) == y,
        "test": classes[np.argmax(model(x_test), axis=1)] == y_test,
    }
    return {part: measures.percent(found) for part, found in right.items()}


if __name__ == "__main__":
    sets = {
        "faces": faces.load("centre", 1)[0],
        "handwriting": handwriting.prepare(*handwriting.omniglot())[1],
    }
    for seed in range(5):
        for name, data in sets.items():
            for variant, options in VARIANTS.items():
                key = {"data": name, "variant": variant, "seed": seed}
                if not records.read("converged", **key):
                    found = run(data, name == "faces", seed, **options)
                    records.append("converged", **key, **found)
