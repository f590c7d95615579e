"""What every model shares: unlabelled rows in `fit`, saving, and export."""

import contextlib
import dataclasses
import inspect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras

from dnnuo_tf.data import rows
from dnnuo_tf.data.batches import checks
from dnnuo_tf.data.batches.fit_data import FitData, PartlyLabeled, shapes_of
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.layers.objective import FiniteSteps, LossTerm
from dnnuo_tf.models import devices, graph
from dnnuo_tf.models.callbacks import DataCallback, RowOrder, StopOnNaN
from dnnuo_tf.models.losses import by_entry, keep_gradient
from dnnuo_tf.numerics.seeds import child_seed


class Batch(NamedTuple):
    """A model's input. Without `unlabeled`, the labelled rows stand in for it."""

    labeled: Any
    unlabeled: Any = None
    targets: Any = None

    @classmethod
    def of(cls, inputs: Any) -> Batch:
        if not (isinstance(inputs, dict) and "labeled" in inputs):
            return cls(inputs)
        if unknown := inputs.keys() - set(cls._fields):
            raise ValueError(
                f"A batch has the entries {cls._fields}. Received: {sorted(unknown)}"
            )
        return cls(**inputs)

    @property
    def pool(self) -> Any:
        """The rows that the unsupervised terms see."""
        return self.labeled if self.unlabeled is None else self.unlabeled


@dataclasses.dataclass
class _Shapes:
    input: Any
    output: tuple


class SemiSupervisedModel(keras.Model):
    """Base of the models. Keras's own `fit` trains it.

    A subclass implements `_build_network`, `call` and `inference_model`. Its
    `call` returns the labelled rows' predictions and, in training, runs the
    layers that add the unsupervised terms.

    Args:
        seed: Integer that makes the noise and the order of rows repeatable.
    """

    _needs_full_batches = False
    _needs_labels = True

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        # Inputs and targets must reach a target layer before they are rounded.
        super().__init__(**{"autocast": False, **kwargs})
        self.seed = seed
        self._row_order = keras.random.SeedGenerator(seed)
        self._shapes: _Shapes | None = None
        self._finite_steps = FiniteSteps()
        self._evaluating = False

    def _build_network(self, input_shape: Any) -> tuple:
        """Builds the children, the decoder too, and returns the output shape."""
        raise NotImplementedError

    def inference_model(self) -> keras.Model:
        """Returns a plain Keras model of the clean path, which `export` writes."""
        raise NotImplementedError

    def _prepare(self, data: FitData, rule: LabelRule) -> None:
        """Learns from the data whatever must be known before training."""

    def _own_callbacks(self, data: FitData) -> list[keras.callbacks.Callback]:
        """Returns the callbacks that must run before the user's."""
        return []

    def _prefers_xla(self) -> bool:
        """Whether XLA is the faster choice on a CPU too."""
        return False

    def _child_seed(self, index: int) -> int | None:
        return child_seed(self.seed, index)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        graph.begin_step()
        return super().__call__(*args, **kwargs)

    def build(self, input_shape: Any) -> None:
        self._accept(input_shape)

    def _accept(self, input_shape: Any) -> _Shapes:
        """Builds the network for this shape, or checks that it was."""
        shape = keras.tree.map_shape_structure(
            lambda s: (None, *s[1:]), Batch.of(input_shape).labeled
        )
        if self._shapes is None:
            self._shapes = _Shapes(shape, self._build_network(shape))
        self._check_shape(shape)
        return self._shapes

    def _check_shape(self, shape: Any) -> None:
        """Raises if the built network cannot take inputs of this shape."""

    @property
    def _built_shapes(self) -> _Shapes:
        if self._shapes is None:
            raise ValueError(
                "The model is not built. Train it, or call `build(input_shape)`."
            )
        return self._shapes

    def compile(
        self, *args: Any, not_decayed: Sequence[str] = (), **kwargs: Any
    ) -> None:
        """Configures training, as `keras.Model.compile` does.

        On TensorFlow, `jit_compile="auto"` turns XLA on for a CPU too, if the
        model gains from it.

        Args:
            not_decayed: Names of weights that the optimiser's weight decay spares.
                Unlike the optimiser's own list, this one is saved with the model.
        """
        devices.allow_compiling(self)
        super().compile(*args, **kwargs)
        self._not_decayed, self._calls = tuple(not_decayed), devices.LongCalls()
        if not_decayed:
            optimizer: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
            optimizer.exclude_from_weight_decay(var_names=list(not_decayed))
        given = inspect.signature(super().compile).bind(*args, **kwargs).arguments
        self._compiled_with = lambda: given
        self._jit_is_auto = given.get("jit_compile", "auto") == "auto"
        if (
            self._jit_is_auto
            and keras.config.backend() == "tensorflow"
            and self._prefers_xla()
            and not self.run_eagerly
            and devices.count_replicas(self) == 1
        ):
            self.jit_compile = True

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        if config and self._jit_is_auto:
            config["jit_compile"] = "auto"
        if config and self._not_decayed:
            config["not_decayed"] = list(self._not_decayed)
        return config

    def _weigh_metrics(self, arrays: PartlyLabeled) -> None:
        """Keeps the unknown entries of partly known labels out of every metric."""
        given = self._compiled_with() if self.compiled else {}
        if given.get("metrics") and arrays.has_gaps:
            metrics = [*given["metrics"], *(given.get("weighted_metrics") or ())]
            moved = {"metrics": None, "weighted_metrics": metrics}
            with devices.scope(self):
                self.compile(**{**given, **moved, "optimizer": self.optimizer})

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        *,
        targets: Any = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Trains the model, as `keras.Model.fit` does, on unlabelled rows too.

        In arrays, -1 among class numbers, or NaN, marks an unlabelled row,
        and so does a one-hot label of zeros. Of a label with several entries,
        the known ones count.

        Each step then takes `batch_size` labelled rows and `batch_size` rows
        of all of `x`, and an epoch is one pass over `x`. `validation_split`
        holds out the last labelled rows. No weight, loss or metric sees an
        unlabelled row's label.

        Args:
            targets: Your own unsupervised targets, one row for each row of `x`.
        """
        if not self.compiled:
            raise ValueError("You must call `compile()` before `fit()`.")
        if rows.is_in_rows(x):
            arrays = PartlyLabeled(x, y, sample_weight, targets)
            x, held_out = arrays.split(
                self._label_rule(shapes_of(arrays.x), arrays.y),
                validation_split if validation_data is None else 0.0,
                batch_size=32 if batch_size is None else batch_size,
                shuffle=shuffle,
                # A replica without a row would have no batch statistics.
                fixed_size=self._needs_full_batches or devices.count_replicas(self) > 1,
            )
            validation_data = held_out or validation_data
            self._weigh_metrics(arrays)
        elif validation_split or any(
            a is not None for a in (y, sample_weight, targets)
        ):
            raise ValueError(
                "`y`, `sample_weight`, `targets` and `validation_split` need `x` as "
                f"arrays. Received: x of type {type(x).__name__}"
            )
        data = FitData.of(x)
        if data.y_spec is None and self.loss is not None and self._needs_labels:
            raise ValueError("The model was compiled with a `loss`, but got no labels.")
        rule = self._label_rule(data.shapes, data.y_spec)
        if data.sampler is not None and data.sampler.y is not None:
            checks.require_labels(rule, data.sampler.y)
            rule.check_variety(data.sampler.y)
        if isinstance(validation_data, tuple | list):
            validation_data = self._labeled_only(*validation_data)[0]
        elif validation_data is not None:
            validation_data = self._labeled_only(validation_data)[0][0]

        callbacks = keras.tree.flatten(callbacks or [])
        with devices.scope(self):
            self._prepare(data, rule)
            if not self.built:
                self.build(data.shapes)
            for callback in callbacks:
                if isinstance(callback, DataCallback):
                    callback.set_model(self)
                    initial_epoch = callback.before_fit(data, initial_epoch, epochs)
        steps = 1
        if (
            data.stream is None
            and not {"steps_per_epoch", "validation_steps"} & kwargs.keys()
            and "steps_per_execution" not in self._compiled_with()
        ):
            steps = devices.steps_a_call(
                self, callbacks, len(data.sampler or ()), epochs
            )
        if data.sampler is not None:
            callbacks.append(RowOrder(data.sampler, self._row_order))
        kwargs.setdefault("validation_batch_size", batch_size)
        devices.reuse_freed_memory(self)
        batches = data.batches(rule)
        # Keras applies `class_weight` by mapping the dataset, on the host.
        if data.stream is None and class_weight is None:
            batches = devices.prefetched(self, batches)
        with (
            checks.plain_errors(rule),
            devices.keeping_weights(self),
            self._calls(self, steps),
        ):
            return super().fit(
                batches,
                epochs=epochs,
                verbose=verbose,
                callbacks=[
                    StopOnNaN(self._finite_steps),
                    *self._own_callbacks(data),
                    *callbacks,
                ],
                validation_data=validation_data,
                shuffle=shuffle and isinstance(data.stream, keras.utils.PyDataset),
                class_weight=class_weight,
                initial_epoch=initial_epoch,
                **kwargs,
            )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Scores the labelled rows, as `keras.Model.evaluate` does.

        The loss is the supervised one: unsupervised terms belong to training.
        """
        (x, y, sample_weight), rule = self._labeled_only(x, y, sample_weight)
        with (
            self._without_terms(),
            checks.plain_errors(rule),
            devices.keeping_weights(self),
        ):
            return super().evaluate(
                x, y, batch_size, verbose, sample_weight, *args, **kwargs
            )

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        stock = super().compute_loss
        outputs = self._supervised_outputs(y_pred) if training else [y_pred]
        outputs = [keep_gradient(output, self.loss) for output in outputs]
        each = [stock(x, *by_entry(y, p, sample_weight), training) for p in outputs]
        loss = sum(each) / len(each)
        if training:
            self._finite_steps.update_state(keras.ops.stop_gradient(loss))
        return loss

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> Any:
        return super().compute_metrics(x, *by_entry(y, y_pred, sample_weight))

    def _supervised_outputs(self, y_pred: Any) -> list:
        """Returns the predictions that each get the compiled loss in training."""
        return [y_pred]

    def train_on_batch(self, x: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_batch(x, y)
        return super().train_on_batch(x, y, *args, **kwargs)

    def test_on_batch(self, x: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_batch(x, y)
        with self._without_terms():
            return super().test_on_batch(x, y, *args, **kwargs)

    def _check_batch(self, x: Any, y: Any) -> None:
        if y is not None:
            checks.require_labels(self._label_rule(shapes_of(x), rows.to_numpy(y)), y)

    def _label_rule(self, input_shape: Any, y: Any) -> LabelRule:
        with devices.scope(self):
            return LabelRule.infer(self.loss, y, self._accept(input_shape).output)

    def _labeled_only(
        self, x: Any, y: Any = None, sample_weight: Any = None
    ) -> tuple[tuple, LabelRule]:
        """Drops the unlabelled rows of arrays, and makes a stream refuse them."""
        if not rows.is_in_rows(x):
            data = FitData.of(x)
            rule = self._label_rule(data.shapes, data.y_spec)
            stream = checks.checked_stream(
                rule, x if data.stream is None else data.stream
            )
            return (stream, y, sample_weight), rule
        arrays = PartlyLabeled(x, y, sample_weight)
        rule = self._label_rule(shapes_of(arrays.x), arrays.y)
        index = arrays.labeled(rule)
        self._weigh_metrics(arrays)
        return arrays.take(index), rule

    @contextlib.contextmanager
    def _without_terms(self) -> Iterator[None]:
        self._evaluating = True
        try:
            yield
        finally:
            self._evaluating = False

    def get_metrics_result(self) -> dict[str, Any]:
        results = super().get_metrics_result()
        if not self._evaluating:
            return results
        # A term that was not computed would be logged as a misleading 0.
        terms = {metric.name for metric in self.metrics if isinstance(metric, LossTerm)}
        return {name: value for name, value in results.items() if name not in terms}

    def export(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """Exports `inference_model()`. The arguments are `keras.Model.export`'s."""
        if (args[0] if args else kwargs.get("format")) in (None, "tf_saved_model"):
            kwargs = devices.export_options() | kwargs
        self.inference_model().export(str(filepath), *args, **kwargs)

    def get_build_config(self) -> dict[str, Any] | None:
        return {"input_shape": self._built_shapes.input} if self.built else None

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.build(config["input_shape"])

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            "seed": self.seed,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        return cls(**keras.saving.deserialize_keras_object(config, custom_objects))
