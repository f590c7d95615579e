from typing import Any

import keras

from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.layers import Corruption, arguments
from dnnuo_tf.models import graph
from dnnuo_tf.models.autoencoder import Autoencoder
from dnnuo_tf.models.supervised import Supervised
from dnnuo_tf.numerics.batches import predict_rows


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class StackedDenoising(Supervised):
    """Pretrains a dense backbone layer by layer, then fine-tunes it on the labels.

    The first `fit` trains each hidden dense layer in turn as the encoder of a
    denoising autoencoder, on all rows, with the layers below it fixed, and
    drops the decoder (Vincent et al., 2008). Each layer's input for all rows is
    held in memory.

    Args:
        backbone: A Functional or Sequential model, trained in place.
        noise: The kind of corruption, `"salt"` or `"gaussian"`.
        level: Its level.
        pretrain_epochs: Passes over the rows for each layer.
    """

    def __init__(
        self,
        backbone: keras.Model,
        noise: str = "salt",
        level: float = 0.3,
        pretrain_epochs: int = 5,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, **kwargs)
        self.noise = arguments.one_of("noise", noise, ("salt", "gaussian"))
        self.level = arguments.non_negative("level", level)
        self.pretrain_epochs = arguments.positive_integer(
            "pretrain_epochs", pretrain_epochs
        )
        self.pretrained = self.add_weight(
            name="pretrained", shape=(), initializer="zeros", trainable=False
        )

    def _prepare(self, data: FitData, rule: LabelRule) -> None:
        if self.pretrained.numpy():
            return
        stack = []

        def note(layer: keras.Layer, x: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(layer, keras.layers.Dense):
                stack.append((layer, x))
            return layer(x, *args, **kwargs)

        inputs, _ = graph.replay(self.backbone, note)
        if len(stack) < 2:
            raise ValueError("The backbone has no hidden `Dense` layer to pretrain.")
        for depth, (layer, below) in enumerate(stack[:-1]):
            seed = self._child_seed(depth)
            corruption = Corruption(self.noise, self.level, seed)
            autoencoder = Autoencoder([layer], corruption=corruption, seed=seed)
            autoencoder.compile("adam", steps_per_execution=self.steps_per_execution)
            features = predict_rows(
                keras.Model(inputs, keras.layers.Identity()(below)), data.pool
            )
            size = data.sampler.batch_size if data.sampler else 100
            autoencoder.fit(
                features, batch_size=size, epochs=self.pretrain_epochs, verbose=0
            )
        self.pretrained.assign(1)

    def get_config(self) -> dict[str, Any]:
        config = {
            "noise": self.noise,
            "level": self.level,
            "pretrain_epochs": self.pretrain_epochs,
        }
        return {**super().get_config(), **config}
