"""What the command shows besides its results: progress, errors, and nothing else."""

import contextlib
import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from rich import progress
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
                yield
        except KeyboardInterrupt:
            print("\nInterrupted.", file=real)
            raise typer.Exit(130) from None
        except BrokenPipeError:
            raise
        except Exception as error:
            print(f"Error: {_cause(error)}", file=real)
            raise typer.Exit(1) from None
        finally:
            os.dup2(real.fileno(), 2)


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


def progress_bar(stage: str) -> Any:
    """Returns a Keras callback that shows a bar with the time left."""
    import keras

    class Bar(keras.callbacks.Callback):
        def on_train_begin(self, logs: Any = None) -> None:
            columns = progress.Progress.get_default_columns()
            self.bar = progress.Progress(
                *columns,
                progress.TimeElapsedColumn(),
                console=messages,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.task = self.bar.add_task(stage, total=self.params["epochs"])
            self.shown = 0.0

        def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
            self.epoch = epoch

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            done = self.epoch + min((batch + 1) / self.params["steps"], 1)
            self.bar.update(self.task, completed=done)
            # A log file gets a line now and then instead of a moving bar.
            if time.monotonic() - self.shown > (0.1 if messages.is_terminal else 10):
                self.show()

        def on_train_end(self, logs: Any = None) -> None:
            self.bar.update(self.task, completed=self.params["epochs"])
            self.show()
            if messages.is_terminal:
                messages.print()

        def show(self) -> None:
            self.shown = time.monotonic()
            with messages.capture() as line:
                messages.print(self.bar.get_renderable(), soft_wrap=False)
            end = "\r" if messages.is_terminal else "\n"
            print(line.get().rstrip("\n"), end=end, file=sys.stderr, flush=True)

    return Bar()
