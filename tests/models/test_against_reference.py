import keras
import numpy as np
import pytest
from keras.layers import Dense

import dnnuo_tf as dn
from tests import reference
from tests.helpers import EAGER, LOSS, backbone


def randomize(variables, rng):
    """Gives the variables values away from their special initial ones."""
    values = {name: rng.normal(0, 0.5, v.shape) for name, v in variables.items()}
    for name, variable in variables.items():
        variable.assign(values[name])
    return values


def assert_step_matches(model, variables, values, batch, y, cost):
    """One step of SGD at rate 1 shows the model's cost and every gradient."""
    assert set(map(id, variables.values())) == set(map(id, model.trainable_variables))
    model.compile(keras.optimizers.SGD(1.0), LOSS, **EAGER)
    logs = model.train_on_batch(batch, y, return_dict=True)
    assert logs["loss"] == pytest.approx(cost(), rel=1e-4)
    for name, variable in variables.items():
        expected = reference.numerical_gradient(cost, values[name])
        tolerance = 1e-3 * np.abs(expected).max() + 1e-4
        np.testing.assert_allclose(
            values[name] - variable.numpy(), expected, atol=tolerance
        )


@pytest.mark.parametrize(
    ("combinator", "normalization", "weights"),
    [
        ("gaussian", "clean", [2, 1, 0.5, 0.3]),
        ("sigmoid", "corrupted", [2, 1, 0.5, 0.3]),
        ("additive", "clean", [2, 0, 0, 0]),
        ("mlp", "clean", [0, 0, 0, 0.3]),
    ],
)
def test_ladder(combinator, normalization, weights, rng, monkeypatch):
    monkeypatch.setattr(
        "dnnuo_tf.layers.noise.normal_like",
        lambda x, seed: keras.ops.convert_to_tensor(
            reference.noise(tuple(x.shape)), "float32"
        ),
    )
    encoder = [Dense(5, "relu"), Dense(4, "relu"), Dense(3, "softmax")]
    model = dn.LadderNetwork(encoder, 0.3, weights, combinator, normalization)
    model.build((None, 6))
    variables = {"gamma": model.encoder[-1].gamma}
    for level, layer in enumerate(model.encoder, 1):
        variables |= {("W", level): layer.steps[0].kernel, ("beta", level): layer.beta}
    for level, layer in zip((3, 2, 1, 0), model.decoder, strict=False):
        variables["a", level] = layer.combinator.coefficients
        if layer.mirrors:
            variables["V", level] = layer.mirrors[0].kernel
    values = randomize(variables, rng)
    # Far from unit variance, where a variance taken for a deviation would show.
    labeled, pool = 1 + 4 * rng.normal(size=(7, 6)), 1 + 4 * rng.normal(size=(9, 6))
    y = np.arange(7) % 3

    def cost():
        p = {**values, "levels": 3}
        return reference.ladder_cost(
            p, labeled, y, pool, 0.3, weights, combinator, normalization
        )

    assert_step_matches(
        model, variables, values, {"labeled": labeled, "unlabeled": pool}, y, cost
    )


@pytest.mark.parametrize("own_batch", [False, True])
def test_dnnuo(own_batch, rng):
    labeled, y = rng.normal(size=(7, 6)), np.arange(7) % 3
    pool = labeled if own_batch else rng.normal(size=(9, 6))
    target = dn.layers.PCATarget(2, "none")
    target.adapt(pool)
    model = dn.DNNUO(backbone(), target, weight=0.7)
    model.build((None, 6))
    names = ["W1", "b1", "W2", "b2", "T", "t"]
    weights = model.backbone.weights + model.heads[0].trainable_weights
    variables = dict(zip(names, weights, strict=True))
    p = randomize(variables, rng)
    centred = pool - pool.mean(axis=0)
    targets = centred @ np.linalg.svd(centred)[2][:2].T
    targets *= np.sign(np.sum(targets * target.transform(pool), axis=0))

    batch = labeled if own_batch else {"labeled": labeled, "unlabeled": pool}
    assert_step_matches(
        model,
        variables,
        p,
        batch,
        y,
        lambda: reference.dnnuo_cost(p, labeled, y, pool, targets, 0.7),
    )
    if own_batch:
        at_hidden = reference.dnnuo_hidden_gradient(p, pool, y, targets, 0.7)
        expected = pool.T @ (at_hidden / np.cosh(pool @ p["W1"] + p["b1"]) ** 2)
        np.testing.assert_allclose(
            p["W1"] - variables["W1"].numpy(), expected, atol=1e-4
        )
