"""The choice of `tf.distribute` strategy, and what several workers need."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

import keras

_NVIDIA_CARDS = Path("/dev/nvidiactl")


def _cluster() -> dict[str, Any]:
    return json.loads(os.environ.get("TF_CONFIG") or "{}")


def is_chief() -> bool:
    """Whether this process is the one that writes files."""
    config = _cluster()
    task = config.get("task", {})
    leader = "chief" if "chief" in config.get("cluster", {}) else "worker"
    return task.get("type", leader) == leader and int(task.get("index", 0)) == 0


def multi_worker_strategy(**kwargs: Any) -> Any:
    """Returns a `MultiWorkerMirroredStrategy` under which Keras's `fit` works.

    `fit` asks a strategy to reduce a whole nested batch, and scalar logs along
    an axis, neither of which the stock `reduce` accepts.
    """
    import tensorflow as tf

    class Strategy(tf.distribute.MultiWorkerMirroredStrategy):
        def reduce(self, reduce_op: Any, value: Any, axis: int | None = None) -> Any:
            stock = super().reduce

            def reduce_one(leaf: Any) -> Any:
                local = self.experimental_local_results(leaf)[0]
                if tf.nest.is_nested(value):
                    return local  # A batch, of which `fit` needs only the shapes.
                return stock(reduce_op, leaf, axis if local.shape.rank else None)

            return tf.nest.map_structure(reduce_one, value)

    return Strategy(**kwargs)


def distribution_scope(large: bool = True) -> contextlib.AbstractContextManager:
    """Returns a scope for all workers in `TF_CONFIG`, or all visible GPUs.

    Call it before any other TensorFlow operation.

    Args:
        large: Whether a step is long enough to gain from several GPUs. If it is
            not, they would mostly wait for each other, and one is used.
    """
    if keras.config.backend() != "tensorflow":
        return contextlib.nullcontext()
    import tensorflow as tf

    if sum(map(len, _cluster().get("cluster", {}).values())) > 1:
        return multi_worker_strategy().scope()
    if large and len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy().scope()
    return contextlib.nullcontext()


def describe_device() -> str:
    """Names what the backend will train on."""
    backend = keras.config.backend()
    if backend == "tensorflow":
        import tensorflow as tf

        kind = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
        count = tf.distribute.get_strategy().num_replicas_in_sync
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if kind == "CPU" and _NVIDIA_CARDS.exists() and not hidden:
            kind += " (TensorFlow cannot use the NVIDIA card; install the `gpu` extra)"
    elif backend == "jax":
        kind, count = keras.distribution.list_devices()[0].split(":")[0].upper(), 1
    else:
        kind, count = keras.ops.zeros(1).device.type.upper(), 1
    return f"{kind if count == 1 else f'{count} × {kind}'}, through {backend}"
