"""What `fit` and `export` must do differently on each backend and device."""

import contextlib
import ctypes
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import keras

_STEPS_A_CALL = 50
# A shorter run ends before the longer trace pays off.
_MIN_STEPS = 500
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
_BATCH_HOOKS = [
    f"on_{kind}batch_{edge}"
    for kind in ("", "train_", "test_")
    for edge in ("begin", "end")
]
_GEOMETRIC = (
    keras.layers.RandomCrop,
    keras.layers.RandomPerspective,
    keras.layers.RandomRotation,
    keras.layers.RandomShear,
    keras.layers.RandomTranslation,
    keras.layers.RandomZoom,
)


def count_replicas(model: keras.Model) -> int:
    if keras.config.backend() != "tensorflow":
        return 1
    return model.distribute_strategy.num_replicas_in_sync


def scope(model: keras.Model) -> contextlib.AbstractContextManager:
    """Weights made here belong to the strategy that the model was made under."""
    if keras.config.backend() == "tensorflow":
        return model.distribute_strategy.scope()
    return contextlib.nullcontext()


def allow_compiling(layer: Any) -> None:
    """Lets JAX compile a model that holds Keras's geometric augmentations.

    They refuse XLA on every backend, and JAX would then run the whole step eagerly.
    """
    if keras.config.backend() != "jax":
        return
    if type(layer) in _GEOMETRIC:
        layer.supports_jit = True
    elif isinstance(layer, keras.Model):
        for part in layer.layers:
            allow_compiling(part)
    elif isinstance(layer, keras.layers.RandAugment):
        for part in vars(layer).values():
            allow_compiling(part)


@contextlib.contextmanager
def keeping_weights(model: keras.Model) -> Iterator[None]:
    """On JAX, Keras drops the weights if the first step raises. This puts them back."""
    on_jax = keras.config.backend() == "jax"
    held = [(v, v.value) for v in model.variables] if on_jax else []
    try:
        yield
    except BaseException:
        for variable, value in held:
            try:
                variable.numpy()
            except TypeError:
                variable.assign(value)
        raise


def _card() -> str | None:
    import tensorflow as tf

    return next((gpu.name for gpu in tf.config.list_logical_devices("GPU")), None)


def prefetched(model: keras.Model, dataset: Any) -> Any:
    """Returns a `tf.data.Dataset` whose batches reach the GPU ahead of their step.

    A strategy does that already. `prefetch_to_device` would lose the epoch's length.
    """
    if keras.config.backend() != "tensorflow":
        return dataset
    import tensorflow as tf

    with scope(model):
        card = None if tf.distribute.has_strategy() else _card()
    if card is None:
        return dataset
    return tf.distribute.OneDeviceStrategy(card).experimental_distribute_dataset(
        dataset
    )


def reuse_freed_memory(model: keras.Model) -> None:
    """Has the C library keep what a step frees, if XLA compiles it for a CPU.

    Each step allocates its buffers anew. By default glibc hands them back to Linux,
    and a fifth of a ladder's time goes on faulting them in again.
    """
    on_tensorflow = keras.config.backend() == "tensorflow"
    if sys.platform == "linux" and on_tensorflow and model.jit_compile and not _card():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def most_steps_a_call(model: keras.Model) -> int:
    """Returns a `steps_per_execution`; Keras needs 1 on PyTorch and with replicas."""
    alone = keras.config.backend() == "torch" or count_replicas(model) > 1
    return 1 if alone else _STEPS_A_CALL


def steps_a_call(
    model: keras.Model, callbacks: Sequence[Any], steps: int, epochs: int
) -> int:
    """Returns a `steps_per_execution` that changes nothing but the speed.

    Only TensorFlow loops inside a call. A callback that acts on batches gets each one.
    """
    watched = any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for callback in callbacks
        for hook in _BATCH_HOOKS
    )
    loops = keras.config.backend() == "tensorflow"
    if watched or not loops or model.run_eagerly or steps * epochs < _MIN_STEPS:
        return 1
    return min(steps, most_steps_a_call(model))


class LongCalls:
    """Sets `steps_per_execution` for one `fit`, and keeps what was traced with it."""

    def __init__(self) -> None:
        self.traced: dict[int, tuple] = {}

    @contextlib.contextmanager
    def __call__(self, model: keras.Model, steps: int) -> Iterator[None]:
        if steps == 1:
            yield
            return
        usual = model.steps_per_execution
        self._switch(model, steps)
        try:
            yield
        finally:
            self._switch(model, usual)

    def _switch(self, model: keras.Model, steps: int) -> None:
        names = "train_function", "test_function", "predict_function"
        self.traced[model.steps_per_execution] = tuple(getattr(model, n) for n in names)
        for name, function in zip(
            names, self.traced.get(steps, [None] * 3), strict=True
        ):
            setattr(model, name, function)
        model.steps_per_execution = steps


def export_options() -> dict[str, Any]:
    """Returns the arguments for a SavedModel that serves on any device, or raises."""
    if keras.config.backend() == "torch":
        raise ValueError(
            "The PyTorch backend cannot write a SavedModel. Set KERAS_BACKEND to "
            "tensorflow or jax; a `.keras` file saved here loads there."
        )
    if keras.config.backend() == "jax":
        return {"jax2tf_kwargs": {"native_serialization_platforms": ("cpu", "cuda")}}
    return {}


def add_model(archive: Any, name: str, model: keras.Model, spec: Any) -> Any:
    """Adds a model to an `ExportArchive`, and returns its endpoint."""
    return archive.track_and_add_endpoint(name, model, [spec], **export_options())
