"""Times each feature through each interface. Run it on an idle machine.

python -m benchmarks.speed [PART ...]
"""

import itertools
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import make_classification
from sklearn.decomposition import IncrementalPCA

import dnnuo_tf as dn
from benchmarks import mnist
from benchmarks.plain_ladder import PlainLadder
from benchmarks.timing import interleave, report
from dnnuo_tf.data.batches.sampler import BatchSampler
from dnnuo_tf.data.batches.tf_dataset import to_dataset
from dnnuo_tf.data.rows import view

LOSS = "sparse_categorical_crossentropy"
PAPER = (784, 1000, 500, 250, 250, 250, 10)
RNG = np.random.default_rng(0)


def encoder(widths):
    return [
        *(layers.Dense(n, "relu") for n in widths[1:-1]),
        layers.Dense(widths[-1], "softmax"),
    ]


def stepper(model, x, y, steps):
    """Returns a job of `steps` steps on one batch, after a default `compile`."""
    model.compile("adam", LOSS)
    data = tf.data.Dataset.from_tensors((x, y)).repeat()
    model.fit(data.take(1), verbose=0, shuffle=False)
    batches = iter(data)
    return lambda: [model.train_function(batches) for _ in range(steps)]


def batch(size, width, classes):
    x = {
        part: RNG.random((size, width), "float32") for part in ("labeled", "unlabeled")
    }
    return x, np.arange(size) % classes


def products(widths, size):
    """Returns the matrix products of one ladder step, and nothing else."""
    pairs = list(itertools.pairwise(widths))
    shapes = [(rows, a, b) for a, b in pairs for rows in (3 * size, size)]
    shapes += [(a, rows, b) for rows, a, b in shapes] + [
        (rows, b, a) for rows, a, b in shapes[1:]
    ]
    operands = [
        (tf.random.normal((m, k)), tf.random.normal((k, n))) for m, k, n in shapes
    ]
    return partial(tf.function(lambda pairs: [a @ b for a, b in pairs]), operands)


def ladder_step():
    for widths, size, steps in (PAPER, 100, 25), ((40, 128, 64, 5), 32, 200):
        x, y = batch(size, widths[0], widths[-1])
        weights = [1000, 10, *[0.1] * (len(widths) - 2)]
        jobs = {"plain": stepper(PlainLadder(widths, weights), x, y, steps)}
        for policy in "float32", "mixed_bfloat16":
            model = dn.LadderNetwork(encoder(widths), 0.3, weights, dtype=policy)
            jobs[policy] = stepper(model, x, y, steps)
        floor = products(widths, size)
        jobs["matrix products"] = lambda floor=floor, steps=steps: [
            floor() for _ in range(steps)
        ]
        name = "-".join(map(str, widths))
        report(
            f"Ladder step, {name}, {size} + {size} rows",
            interleave(jobs, 7),
            "ms",
            1e3 / steps,
        )


def backbone_steps():
    for widths, size, steps in (PAPER, 100, 20), ((300, 256, 128, 20), 64, 100):

        def network(widths=widths):
            return keras.Sequential([keras.Input(widths[:1]), *encoder(widths)])

        x, y = batch(size, widths[0], widths[-1])
        both = np.concatenate(list(x.values())), np.tile(y, 2)
        targets = {"targets": RNG.random((size, 50), "float32")}
        last = network()
        jobs = {
            "bare backbone": stepper(network(), *both, steps),
            "DNNUO": stepper(dn.DNNUO(network(), None), x | targets, y, steps),
            "DNNUO, last hidden layer": stepper(
                dn.DNNUO(last, None, last.layers[-2].name), x | targets, y, steps
            ),
            "PseudoLabeling": stepper(dn.PseudoLabeling(network()), x, y, steps),
            "CoTraining, two backbones": stepper(
                dn.CoTraining([network(), network()]), x, y, steps
            ),
        }
        name = "-".join(map(str, widths))
        report(f"Step, {name}, {2 * size} rows", interleave(jobs, 7), "ms", 1e3 / steps)


def pipeline():
    x = RNG.random((60_000, 784), "float32")
    sampler = BatchSampler(view(x, np.arange(100)), np.arange(100) % 10, x, 200)

    @tf.function
    def drain(batches):
        total = 0.0
        for batch, _ in batches:
            total += batch["labeled"][0, 0] + batch["unlabeled"][0, 0]
        return total

    jobs = {
        name: lambda data=to_dataset(sampler, copy): drain(iter(data))  # noqa: B008
        for name, copy in {
            "through Python": False,
            "as `fit` reads arrays": True,
        }.items()
    }
    rates = {name: len(sampler) / s for name, s in interleave(jobs).items()}
    report("Batches of 200 + 200 rows of 784", rates, "batches/s")


def mnist_recipes():
    """`auto` runs whole. A named recipe's time follows from its second epoch's."""
    x, y, *_ = mnist.load("mnist", 100, 0)
    whole = {"auto": partial(dn.training.train_classifier, x, y, seed=0)}
    seconds, ends = {}, []

    def note(epoch, logs):
        ends.append(time.perf_counter())
        clock.model.stop_training = epoch == 1

    clock = keras.callbacks.LambdaCallback(on_epoch_end=note)
    for name in "ladder-best", "ladder-paper":
        recipe = dn.training.RECIPES[name].replace(guess=None, relabel=0)
        dn.training.train(recipe, x, y, callbacks=[clock], verbose=0)
        seconds[name] = (ends[-1] - ends[-2]) * recipe.epochs
    seconds |= interleave(whole, 1, warm=False)
    report("Training on MNIST with 100 labels", seconds, "min", 1 / 60)


def pca():
    for rows, width in (20_000, 784), (2000, 12_288):
        x = RNG.random((rows, width), "float32")
        stream = tf.data.Dataset.from_tensor_slices(x).batch(500)

        def incremental(stream=stream):
            model = IncrementalPCA(50)
            for piece in stream.as_numpy_iterator():
                model.partial_fit(piece)

        jobs = {
            "IncrementalPCA": incremental,
            "PCATarget": lambda s=stream: dn.layers.PCATarget(50).adapt(s),
        }
        report(
            f"PCA of a stream, {rows:,} × {width:,}", interleave(jobs, 1, warm=False)
        )


def export():
    model = dn.LadderNetwork(encoder(PAPER))
    model.build((None, 784))
    stock = keras.Sequential([keras.Input((784,))])
    for layer in encoder(PAPER):
        stock.add(layers.Dense(layer.units, use_bias=False))
        stock.add(layers.BatchNormalization())
        stock.add(layers.Activation(layer.activation))
    with tempfile.TemporaryDirectory() as folder:
        paths = {"Keras": Path(folder, "stock"), "ours": Path(folder, "ours")}
        for source, path in zip((stock, model), paths.values(), strict=True):
            source.export(path, verbose=False)
        sizes = {
            k: sum(f.stat().st_size for f in p.rglob("*") if f.is_file())
            for k, p in paths.items()
        }
        report(
            "Exported files", {"weights": 4 * stock.count_params(), **sizes}, "MB", 1e-6
        )
        served = {name: tf.saved_model.load(str(path)) for name, path in paths.items()}
    for size, calls in (1, 200), (1000, 10):
        x = tf.random.uniform((size, 784))
        jobs = {
            k: lambda m=m, x=x, n=calls: [m.serve(x) for _ in range(n)]
            for k, m in served.items()
        }
        report(
            f"Exported model, batch of {size:,}", interleave(jobs), "ms", 1e3 / calls
        )


def estimators():
    x, y = make_classification(
        10_000, 40, n_informative=20, n_classes=5, random_state=0
    )
    y = dn.data.hide_labels(y, 50, 0)
    jobs = {
        e.__name__: partial(e().fit, x, y)
        for e in (dn.DNNUOClassifier, dn.LadderClassifier)
    }
    report("Fit, 10,000 × 40", interleave(jobs, 1, warm=False), compared=False)


def command_line():
    run = partial(subprocess.run, check=True, capture_output=True)
    command = Path(sys.executable).with_name("dnnuo")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "x.npz"), x=RNG.random((100_000, 64), "float32"))
        jobs = {
            "--help": partial(run, [command, "--help"]),
            "train": partial(run, [command, "train", "--out", folder]),
            "predict 100,000 rows": partial(run, [command, "predict", folder, data]),
        }
        report("Command line, digits", interleave(jobs, 1, warm=False), compared=False)


def strokes():
    drawings = dn.data.load_omniglot().strokes
    seconds = interleave(
        {"": lambda: list(map(dn.data.direction_features, drawings))}, 1, False
    )
    report(
        "Direction features, Omniglot",
        {"ours": len(drawings) / seconds[""]},
        "characters/s",
        compared=False,
    )


if __name__ == "__main__":
    parts = (
        ladder_step,
        backbone_steps,
        pipeline,
        mnist_recipes,
        pca,
        export,
        estimators,
        command_line,
        strokes,
    )
    for part in parts:
        if not sys.argv[1:] or part.__name__ in sys.argv:
            part()
