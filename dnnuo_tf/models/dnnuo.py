from collections.abc import Sequence
from typing import Any

import keras

from dnnuo_tf.layers import AuxiliaryHead, PCATarget, arguments
from dnnuo_tf.models import graph
from dnnuo_tf.models.base import Batch
from dnnuo_tf.models.supervised import Supervised
from dnnuo_tf.models.targeted import TargetedModel


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class DNNUO(TargetedModel, Supervised):
    """A network whose hidden layers also predict an unsupervised target.

    The loss is the compiled one plus, for each tapped layer `h`,
    `(λ / 2) ‖T(h) - G(x)‖²`, where `T` is learned and `G` is the target
    (Zhang, Huang, Zhang and Hussain, 2017, equation 2).

    The backbone is trained in place. Unlabelled rows run only as far as the
    last tap and never touch its moving statistics, so λ = 0 is exactly the
    backbone's own training.

    Args:
        backbone: A Functional or Sequential model with one output.
        target: `G`. A `PCATarget` (the default) or `SpectralTarget`, which
            `fit` adapts if needed; any other layer or model, which is frozen;
            or `None` if the data brings its own targets.
        taps: Name or names of the layers to tap, `"outer/inner"` if a name in
            a nested model is not unique. By default the first hidden dense
            layer, or else the output layer's input.
        weight: λ, one for all taps or one each. To change it later, assign to
            `model.heads[i].weight`. `None` makes no head.
        seed: Integer that makes the order of rows repeatable.

    Example:

    >>> x, y = np.random.rand(64, 8), np.array([0, 1] + [-1] * 62)
    >>> backbone = keras.Sequential([Dense(16, "relu"), Dense(2, "softmax")])
    >>> model = DNNUO(backbone, PCATarget(4))
    >>> model.compile("adam", "sparse_categorical_crossentropy")
    >>> sorted(model.fit(x, y, verbose=0).history)
    ['auxiliary', 'loss']
    """

    def __init__(
        self,
        backbone: keras.Model,
        target: Any = "pca",
        taps: str | Sequence[str] | None = None,
        weight: float | Sequence[float] | None = 1.0,
        **kwargs: Any,
    ) -> None:
        target = PCATarget() if target == "pca" else target
        super().__init__(target, backbone=backbone, **kwargs)
        names = [taps] if isinstance(taps, str) else taps
        if names is not None and not 0 < len(names) == len(set(names)):
            raise ValueError(f"`taps` must name distinct layers. Received: {taps=}")
        self.taps = names and [graph.find(backbone, name) for name in names]
        count = len(self.taps or [None])
        weights = (
            [] if weight is None else arguments.one_each("weight", weight, count, "tap")
        )
        suffixes = [""] if count == 1 else [f"_{tap}" for tap in self.taps or ()]
        self.heads = [
            AuxiliaryHead(
                w, name=f"auxiliary{s}".replace("/", "_"), dtype=self.dtype_policy
            )
            for w, s in zip(weights, suffixes, strict=False)
        ]
        if backbone.built:
            self._accept(keras.tree.map_structure(lambda x: x.shape, _input(backbone)))

    def _default_tap(self) -> str:
        layers = graph.walk(self.backbone).items()
        dense = [
            (p, layer) for p, layer in layers if isinstance(layer, keras.layers.Dense)
        ]
        hidden = (path for path, layer in dense[:-1] if layer.trainable)
        return next(hidden, None) or graph.last_hidden(self.backbone)

    def _build_network(self, input_shape: Any) -> tuple:
        output_shape = super()._build_network(input_shape)
        self.taps = list(self.taps or [self._default_tap()]) if self.heads else []
        inputs, outputs, hidden = graph.tap(self.backbone, list(self.taps))
        for tap, h in zip(self.taps, hidden, strict=True):
            if not isinstance(h, keras.KerasTensor):
                raise ValueError(f"The tapped layer {tap!r} must have one output.")
            if not keras.Model(inputs, h).trainable_weights:
                raise ValueError(
                    f"No trainable weight lies upstream of the tap {tap!r}, so it "
                    "would teach nothing. Tap a later layer, or unfreeze one."
                )
        # Held in a closure, so that Keras saves the backbone's layers only once.
        views = (
            keras.Model(inputs, [outputs, hidden]),
            keras.Model(inputs, hidden or outputs),
        )
        self._views = lambda: views
        return output_shape

    def _head_shapes(self) -> list[tuple]:
        return [h.shape for h in self._views()[0].outputs[1:]]

    def call(self, inputs: Any, training: bool = False) -> Any:
        batch = Batch.of(inputs)
        if not training:
            return self.backbone(batch.labeled, training=False)
        whole, up_to_taps = self._views()
        if batch.unlabeled is None:
            outputs, hidden = whole(batch.labeled, training=True)
        else:
            hidden = graph.call_aside(up_to_taps, batch.unlabeled)
            outputs = self.backbone(batch.labeled, training=True)
        self._add_heads(hidden, batch)
        return outputs

    def _add_heads(self, hidden: Any, batch: Batch) -> None:
        targets = self._targets(batch) if self.heads else None
        for head, h in zip(self.heads, keras.tree.flatten(hidden), strict=False):
            head([h, targets])

    def get_config(self) -> dict[str, Any]:
        config = {
            "taps": list(self.taps) if self.taps else None,
            "weight": [head.get_config()["weight"] for head in self.heads],
        }
        return {**super().get_config(), **config}


def _input(model: keras.Model) -> Any:
    return model.inputs[0] if isinstance(model, keras.Sequential) else model.input
