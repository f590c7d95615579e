"""The base of the models whose hidden layers can predict a target."""

import inspect
from typing import Any

import keras

from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.layers import AuxiliaryHead
from dnnuo_tf.layers.target import Target
from dnnuo_tf.models.base import Batch, SemiSupervisedModel
from dnnuo_tf.numerics.batches import predict_rows


class TargetedModel(SemiSupervisedModel):
    """Adapts a target layer, computes its values once if it can, and builds heads.

    A subclass sets `heads`, and implements `_head_shapes`.

    Args:
        target: A `PCATarget` or `SpectralTarget`; any other Keras layer or
            model that maps inputs to vectors, which is frozen; or `None` if
            batches bring their own `"targets"`.
    """

    heads: list[AuxiliaryHead]

    def __init__(self, target: keras.Layer | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(target, keras.Layer | None):
            raise TypeError(
                "`target` must be a Keras layer or model, or None. For a scikit-learn "
                "transformer, pass its output to `fit` as `targets`. "
                f"Received: target={target!r}"
            )
        if target is not None:
            target.trainable = False
        self.target = target

    def _head_shapes(self) -> list[tuple]:
        """Returns the shape of the hidden layer under each head."""
        raise NotImplementedError

    def build(self, input_shape: Any) -> None:
        shape = self._accept(input_shape).input
        if (given := Batch.of(input_shape).targets) is not None:
            self._build_heads(given)
        elif self.target is not None:
            inputs = keras.tree.map_shape_structure(keras.KerasTensor, shape)
            self._build_heads(self.target(inputs).shape)

    def _build_heads(self, target_shape: tuple) -> None:
        for head, shape in zip(self.heads, self._head_shapes(), strict=True):
            if not head.built:
                head.build([shape, (None, *target_shape[1:])])

    def _prepare(self, data: FitData, rule: LabelRule) -> None:
        if (given := Batch.of(data.shapes).targets) is not None:
            if not self.heads:
                raise ValueError(
                    "Got `targets`, but the model has no head to predict them. "
                    "Set `target_weight`."
                )
            self._build_heads(given)
            return
        if not self.heads:
            return
        if self.target is None:
            raise ValueError(
                "The model has no `target` layer, so the data must bring its own: "
                "pass `targets` to `fit` or to `semi_supervised_dataset`."
            )
        if isinstance(self.target, Target) and not self.target.adapted:
            if inspect.isgenerator(data.pool):
                raise ValueError(
                    "A generator can be read only once. Call `target.adapt` first."
                )
            self.target.adapt(data.pool)
        if data.sampler is not None and data.stream is None:
            data.sampler.targets = (
                self.target.transform(data.pool)
                if isinstance(self.target, Target)
                else predict_rows(self.target, data.pool)
            )
            data.computed_targets = True

    def _targets(self, batch: Batch) -> Any:
        """Returns the targets for the batch's pool: given, or computed now."""
        if batch.targets is not None:
            return batch.targets
        if self.target is None:
            raise ValueError('With `target=None`, each batch needs a "targets" entry.')
        return self.target(batch.pool, training=False)

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        if config and self.heads and self.heads[0].built:
            width = self.heads[0].bias.shape[0]
            shapes = {"labeled": config["input_shape"], "targets": (None, width)}
            return {"input_shape": shapes}
        return config

    def get_config(self) -> dict[str, Any]:
        target = keras.saving.serialize_keras_object(self.target)
        return {**super().get_config(), "target": target}
