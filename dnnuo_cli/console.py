"""What the command shows besides its results: progress, errors, and nothing else."""

import contextlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import typer
from rich.console import Console

messages = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hides what native libraries print, and turns a failure into one line.

    No setting silences TensorFlow's start-up, so descriptor 2 is pointed away
    and Python's own `sys.stderr` keeps the real one. With `DNNUO_DEBUG` set,
    everything shows.
    """
    if os.environ.get("DNNUO_DEBUG"):
        with _bars():
            yield
        return
    with (
        os.fdopen(os.dup(2), "w", 1, "utf-8") as real,
        Path(os.devnull).open("wb") as sink,
    ):
        os.dup2(sink.fileno(), 2)
        try:
            with (
                contextlib.redirect_stderr(real),
                warnings.catch_warnings(action="ignore"),
            ):
                logging.disable(logging.WARNING)
                warnings.filterwarnings(
                    "default", module="dnnuo_", category=UserWarning
                )
                warnings.showwarning = lambda message, *_: messages.print(
                    f"Note: {message}"
                )
                with _bars():
                    yield
        except BrokenPipeError:
            raise
        except Exception as error:
            print(f"Error: {_cause(error)}", file=real)
            raise typer.Exit(1) from None
        finally:
            os.dup2(real.fileno(), 2)


def interrupt(*_: object) -> None:
    """Ends the process at once, since TensorFlow can abort while a `fit` unwinds.

    Checkpoints and model versions are written atomically, so none is harmed.
    """
    os.write(sys.stderr.fileno(), b"\nInterrupted.\n")
    os._exit(130)


def _bars() -> contextlib.AbstractContextManager:
    from dnnuo_tf.reporting.bars import Bars

    class Shown(Bars):
        def say(self, line: str) -> None:
            messages.print(in_options(line))

    return Shown().listening()


def in_options(text: str) -> str:
    """Turns the library's arguments, such as `sheet=`, into the command's options."""
    return re.sub(r"`(\w+?)s?=`", lambda name: f"--{name[1].replace('_', '-')}", text)


def _cause(error: Exception) -> str:
    text = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())
    if isinstance(error, FloatingPointError):
        return f"{text.split('. ')[0]}. Try another --recipe."
    if isinstance(error, ValueError | OSError | ImportError):
        return in_options(text)
    return f"{type(error).__name__}: {text[:500]} (set DNNUO_DEBUG=1 for details)"
