import keras
import numpy as np
import pytest

import dnnuo_tf as dn
from tests.helpers import JIT, LOSS, blobs


def parts(x):
    pca, spectral = dn.layers.PCATarget(2), dn.layers.SpectralTarget(2)
    pca.adapt(x)
    spectral.adapt(x)
    return [
        *(pca, spectral, dn.layers.Corruption(), keras.layers.Dense(6)),
        *(dn.layers.LadderNormalization(), dn.layers.LadderCombinator("sigmoid")),
        *(dn.layers.AuxiliaryHead(name=name) for name in ("pca", "spectral")),
        keras.layers.Dense(3, "softmax"),
    ]


def forward(layers, x):
    pca, spectral, corrupt, dense, normalize, combine, first, second, output = layers
    h = combine([corrupt(x), normalize(dense(x))])
    return output(second([first([h, pca(x)]), spectral(x)]))


class Subclassed(keras.Model):
    def __init__(self, x):
        super().__init__()
        self.parts = parts(x)

    def call(self, x, training=False):
        return forward(self.parts, x)


def functional(x):
    inputs = keras.Input((6,))
    return keras.Model(inputs, forward(parts(x), inputs))


@pytest.mark.parametrize(
    ("make", "policy", "compiled"),
    [
        (functional, "float32", True),
        (Subclassed, "float32", False),
        (functional, "mixed_bfloat16", False),
        (Subclassed, "mixed_float16", True),
    ],
)
def test_all_layers_train(make, policy, compiled):
    keras.config.set_dtype_policy(policy)
    x, _, y = blobs()
    model = make(x)
    model.compile(keras.optimizers.Adam(0.05), LOSS, jit_compile=compiled and JIT)
    logs = model.fit(x, y, epochs=12, batch_size=24, verbose=0).history
    assert all(0 < values[-1] < values[0] / 2 for values in logs.values()), logs
    assert set(logs) == {"loss", "pca", "spectral"}


def test_a_user_model_saves_and_strips(tmp_path):
    x = blobs()[0]
    model = functional(x)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    stripped = dn.serving.strip_auxiliary(loaded)
    for other in loaded, stripped:
        np.testing.assert_allclose(
            other.predict(x, verbose=0), model.predict(x, verbose=0), atol=1e-6
        )
    kinds = {type(layer).__name__ for layer in stripped.layers}
    assert kinds == {"InputLayer", "Dense", "LadderNormalization", "LadderCombinator"}


@pytest.mark.parametrize(
    "layer",
    [
        dn.layers.PCATarget(3, "whiten"),
        dn.layers.SpectralTarget(4, "none", 5, "cosine", 100),
        dn.layers.AuxiliaryHead(0.5, "average"),
        dn.layers.LadderCombinator("mlp"),
        dn.layers.Corruption("salt", 0.1, seed=3),
        dn.layers.LadderNormalization(0.9, 1e-5, synchronized=True),
        dn.layers.DenoisingCost(2.0),
        dn.layers.PseudoLabelCost(2.0, 3.0, 10),
        dn.layers.Mirror(keras.layers.Conv1D(2, 3), (5, 1), True, True, "relu"),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_config_round_trip(layer):
    config = keras.layers.serialize(layer)
    assert config["registered_name"] == f"dnnuo_tf>{type(layer).__name__}"
    assert keras.layers.deserialize(config).get_config() == layer.get_config()


@keras.saving.register_keras_serializable(package="tests")
class WithTargets(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.targets = [
            dn.layers.PCATarget(2),
            dn.layers.SpectralTarget(2, max_rows=99),
        ]
        self.hidden, self.head = keras.layers.Dense(3), dn.layers.AuxiliaryHead()

    def call(self, x):
        targets = keras.ops.concatenate([target(x) for target in self.targets], -1)
        return keras.ops.append(self.head([self.hidden(x), targets]), targets, -1)


def test_a_subclassed_model_with_targets_reloads(tmp_path):
    x, model = blobs()[0], WithTargets()
    with pytest.raises(RuntimeError, match="adapt"):
        WithTargets().predict(x, verbose=0)
    for target in model.targets:
        target.adapt(x)
    expected = model.predict(x, verbose=0)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_allclose(loaded.predict(x, verbose=0), expected, atol=1e-5)
