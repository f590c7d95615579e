"""ONNX and LiteRT files, each checked in its own runtime before it is kept."""

import contextlib
import importlib
import io
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

SUFFIXES = {"onnx": ".onnx", "litert": ".tflite"}
_RUNTIMES = {"onnx": "onnxruntime", "litert": "ai_edge_litert.interpreter"}


def _run(format: str, runtime: Any, path: Path, x: np.ndarray) -> np.ndarray:
    if format == "onnx":
        session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return session.run(None, {session.get_inputs()[0].name: x})[0]
    runner = runtime.Interpreter(model_content=path.read_bytes()).get_signature_runner()
    (name,) = runner.get_input_details()
    return next(iter(runner(**{name: x}).values()))


def export_file(
    model: keras.Model, path: str | Path, format: str, x: np.ndarray
) -> None:
    """Writes `model` as `"onnx"` or `"litert"`, if the file predicts `x` as it does."""
    if format not in SUFFIXES:
        raise ValueError(f"`format` must be one of {[*SUFFIXES]}. Received: {format!r}")
    path, x = Path(path), np.asarray(x, "float32")
    if path.exists() and path.suffix != SUFFIXES[format]:
        raise FileExistsError(
            f"{path} exists and is not a {SUFFIXES[format]} file; choose another name."
        )
    try:
        runtime = importlib.import_module(_RUNTIMES[format])
    except ImportError as error:
        raise ImportError(
            f"This export needs the `{format}` extra of dnnuo-tf; install it first."
        ) from error
    # A GPU's reduced precision alone can exceed the tolerance.
    with keras.device("cpu:0"):
        expected = keras.ops.convert_to_numpy(model(x))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        partial = Path(folder, f"model{SUFFIXES[format]}")
        signature = [keras.InputSpec("float32", (None, *x.shape[1:]), name="inputs")]
        # The converters report to standard output whatever they are told.
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(str(partial), format, verbose=False, input_signature=signature)
        gap = np.abs(_run(format, runtime, partial, x) - expected).max()
        if not gap < 1e-3:
            raise ValueError(
                f"The {format} file differs from the Keras model by {gap:.2g}, "
                "so it was not kept."
            )
        partial.replace(path)
