from typing import Any

import keras

from dnnuo_tf.layers import ColumnWarp, ConfidenceCost, Corruption
from dnnuo_tf.models import graph
from dnnuo_tf.models.base import Batch
from dnnuo_tf.models.dnnuo import DNNUO
from dnnuo_tf.models.losses import probabilities

_QUICK_UNDER_XLA = {
    ColumnWarp,
    Corruption,
    keras.layers.Dense,
    keras.layers.Flatten,
    keras.layers.Identity,
}


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Consistency(DNNUO):
    """Trains a classifier to keep its confident answers under strong augmentation.

    The backbone's prediction on a weakly augmented row is the label for a strongly
    augmented one, if it passes a threshold that adapts by class, as in FreeMatch (Wang
    et al., 2023). Labelled rows get the weak augmentation.

    Args:
        backbone: A Functional or Sequential classifier, trained in place.
        weak: A Keras layer that changes rows slightly in training, or `None`.
        strong: One that changes them as much as their class allows.
        weight: The factor on the unlabelled rows' cross-entropy.
        momentum: Of the averages that set the thresholds.
        target: An optional target, as in `DNNUO`. The tapped layers predict that of
            the unchanged row from the strongly augmented one.
        target_weight: Its λ, by default 1. With no `target`, setting it makes heads
            for targets that the data brings.
        taps: As in `DNNUO`.

    Example:

    >>> x, y = np.random.rand(64, 8), np.array([0, 1] + [-1] * 62)
    >>> backbone = keras.Sequential([Dense(16, "relu"), Dense(2, "softmax")])
    >>> model = Consistency(backbone, strong=keras.layers.Dropout(0.3))
    >>> model.compile("adam", "sparse_categorical_crossentropy")
    >>> sorted(model.fit(x, y, verbose=0).history)
    ['consistency', 'loss']
    """

    def __init__(
        self,
        backbone: keras.Model,
        weak: keras.Layer | None = None,
        *,
        strong: keras.Layer,
        weight: float = 1.0,
        momentum: float = 0.99,
        target: keras.Layer | None = None,
        target_weight: Any = None,
        **kwargs: Any,
    ) -> None:
        if target_weight is None and target is not None:
            target_weight = 1.0
        super().__init__(backbone, target, weight=target_weight, **kwargs)
        self.weak = keras.layers.Identity() if weak is None else weak
        self.strong = strong
        if not all(isinstance(a, keras.Layer) for a in (self.weak, strong)):
            raise TypeError(
                f"`weak` and `strong` must be layers. Received: {weak=}, {strong=}"
            )
        self.cost = ConfidenceCost(weight, momentum, name="consistency")

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        shapes = self._built_shapes
        for augment in self.weak, self.strong:
            augment(keras.tree.map_shape_structure(keras.KerasTensor, shapes.input))
        self.cost.build([(None, max(shapes.output[-1], 2))] * 2)

    def call(self, inputs: Any, training: bool = False) -> Any:
        batch = Batch.of(inputs)
        if not training:
            return self.backbone(batch.labeled, training=False)
        guess = graph.call_aside(self.backbone, self.weak(batch.pool, training=True))
        strong = self.strong(batch.pool, training=True)
        prediction, hidden = graph.call_aside(self._views()[0], strong)
        self.cost(
            [probabilities(p, self.loss) for p in (prediction, guess)], training=True
        )
        self._add_heads(hidden, batch)
        return self.backbone(self.weak(batch.labeled, training=True), training=True)

    def _prefers_xla(self) -> bool:
        # XLA computes a warp's distances in one pass, but its convolutions are slow.
        parts = self.weak, self.strong, self.backbone
        found = [graph.walk(p).values() if graph.is_graph(p) else [p] for p in parts]
        kinds = {type(p) for part in found for p in part if not graph.is_graph(p)}
        return ColumnWarp in kinds and kinds <= _QUICK_UNDER_XLA

    def get_config(self) -> dict[str, Any]:
        config, cost = super().get_config(), self.cost.get_config()
        return {
            **config,
            **keras.saving.serialize_keras_object(
                {"weak": self.weak, "strong": self.strong}
            ),
            "weight": cost["weight"],
            "momentum": cost["momentum"],
            "target_weight": config["weight"] or None,
        }
