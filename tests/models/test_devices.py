"""What can be checked of a GPU's needs without one."""

import sys

import keras
import numpy as np
import pytest

import dnnuo_tf as dn
from tests.helpers import LOSS, MODELS, assert_same_weights, backbone, blobs, python

ROWS = 37


def operations(graph, seen):
    """Yields a graph's operations, and those of the functions that it calls."""
    yield from graph.get_operations()
    for name, function in graph._functions.items():
        if name not in seen:
            seen.add(name)
            yield from operations(function.graph, seen)


def stays_on_a_gpu(op, kernels):
    """Whether a GPU kernel takes these types, with no batch in host memory."""
    batches = set()
    for arguments, tensors in (
        (op.op_def.input_arg, op.inputs),
        (op.op_def.output_arg, op.outputs),
    ):
        tensors = iter(tensors)
        for argument in arguments:
            count = op.get_attr(argument.number_attr) if argument.number_attr else 1
            shapes = [next(tensors).shape for _ in range(count)]
            if any(s.rank and (s.num_elements() or 1) % ROWS == 0 for s in shapes):
                batches.add(argument.name)
    return not batches or any(
        kernel.device_type in ("GPU", "DEFAULT")
        and not batches & set(kernel.host_memory_arg)
        and all(
            op.node_def.attr[c.name].type in c.allowed_values.list.type
            for c in kernel.constraint
        )
        for kernel in kernels(op.type).kernel
    )


def strays(function, *arguments):
    import tensorflow as tf
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    if not tf.test.is_built_with_cuda():
        pytest.skip("this build of TensorFlow lists no GPU kernels")
    graph = tf.function(function).get_concrete_function(*arguments).graph
    return {
        (op.type, op.outputs[0].dtype.name)
        for op in operations(graph, set())
        # Calls only pass tensors on, and their functions are walked themselves.
        if not any(
            a.type_list_attr for a in (*op.op_def.input_arg, *op.op_def.output_arg)
        )
        and not stays_on_a_gpu(op, get_registered_kernels_for_op)
    }


@pytest.mark.tensorflow
@pytest.mark.parametrize("name", MODELS)
def test_no_batch_leaves_the_gpu_in_a_step(name):
    import tensorflow as tf

    (x, _, y), model = blobs(ROWS), MODELS[name]()
    if getattr(model, "target", None):
        model.target.adapt(x)
    model.compile("adam", "mse" if isinstance(model, dn.Autoencoder) else LOSS)
    model.build(x.shape)
    model.optimizer.build(model.trainable_variables)
    batch = {"labeled": x, "unlabeled": x}
    if getattr(model, "heads", None):
        batch["targets"] = model.target.transform(x)
    data = tf.nest.map_structure(tf.constant, (batch, y))
    assert not strays(model.train_step, data)


@pytest.mark.tensorflow
def test_the_walk_finds_int32_arithmetic():
    import tensorflow as tf

    assert ("Mul", "int32") in strays(lambda x: x * x, tf.range(ROWS))


@pytest.mark.tensorflow
def test_a_default_compile_runs_many_steps_a_call_with_the_same_result():
    x, y, _ = blobs(300)
    models, seen = [], []
    look = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(look.model.steps_per_execution)
    )
    batches = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: None
    )
    for callbacks in [look], [look, batches]:
        keras.utils.set_random_seed(0)
        models.append(dn.Supervised(backbone(), seed=0))
        models[-1].compile("adam", LOSS)
        models[-1].fit(
            x, y, 1, 2, 0, callbacks, validation_data=(x, y), validation_batch_size=64
        )
    assert seen == [50, 50, 1, 1]
    assert models[0].steps_per_execution == 1
    assert_same_weights(*models)
    np.testing.assert_allclose(*(m.evaluate(x, y, verbose=0) for m in models), 1e-5)


_PAGE_FAULTS = """
import resource
import dnnuo_tf as dn
from tests.helpers import LOSS, backbone, blobs

def print_faults():
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        [bytearray(20 << 20) for _ in range(8)]
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

model = dn.Supervised(backbone())
for jit_compile in False, True:
    model.compile("adam", LOSS, jit_compile=jit_compile)
    model.fit(*blobs()[:2], verbose=0)
    print_faults()
"""


@pytest.mark.tensorflow
@pytest.mark.skipif(sys.platform != "linux", reason="is about glibc")
def test_a_compiled_fit_on_a_cpu_makes_freed_memory_reusable():
    plain, compiled = map(int, python(_PAGE_FAULTS, CUDA_VISIBLE_DEVICES="").split())
    assert compiled < plain / 10


@pytest.mark.skipif(keras.config.backend() != "torch", reason="is about PyTorch")
def test_pytorch_refuses_to_export_before_it_trains(tmp_path):
    from dnnuo_tf.training import runs

    options = dict.fromkeys(
        ["recipe", "seed", "resume", "cross_validate", "announce", "progress"]
    )
    with pytest.raises(ValueError, match="Set KERAS_BACKEND"):
        runs.run(dn.data.digits(), tmp_path, **options)


@pytest.mark.skipif(keras.config.backend() != "jax", reason="is about JAX")
def test_jax_compiles_even_a_short_recipe():
    recipe = dn.training.RECIPES["supervised"].replace(network_options={"widths": (4,)})
    assert dn.training.train(recipe, *blobs()[:2], verbose=0).jit_compile


@pytest.mark.skipif(keras.config.backend() != "jax", reason="is about JAX")
def test_a_jax_export_is_made_for_the_cpu_and_the_gpu(tmp_path):
    import tensorflow as tf

    x, model = blobs()[0], dn.Supervised(backbone())
    model.export(tmp_path, verbose=False)
    assert b"CUDA" in (tmp_path / "saved_model.pb").read_bytes()
    served = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose(served.serve(x), model.backbone(x), atol=1e-5)
