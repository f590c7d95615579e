"""Progress bars with the time left, for a terminal, a notebook or a log file."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import keras
from rich import progress
from rich.console import Console

from dnnuo_tf.numerics.progress import Listener, listener


class Bars(Listener):
    """Draws a bar for each long stage."""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        token = listener.set(self)
        try:
            yield
        finally:
            listener.reset(token)

    @contextlib.contextmanager
    def track(self, stage: str, total: int) -> Iterator[Callable[[float], None]]:
        console = Console(stderr=True, force_jupyter=False)
        columns = *progress.Progress.get_default_columns(), progress.TimeElapsedColumn()
        bar = progress.Progress(*columns, console=console)
        task, shown = bar.add_task(stage, total=total), 0.0
        moves = console.is_terminal or "ipykernel" in sys.modules

        def show(end: str) -> None:
            with console.capture() as line:
                console.print(bar.get_renderable())
            print(line.get().rstrip("\n"), end=end, file=sys.stderr, flush=True)

        def advance(amount: float) -> None:
            nonlocal shown
            bar.advance(task, amount)
            # A log file gets a line now and then instead of a moving bar.
            if time.monotonic() - shown > (0.1 if moves else 10):
                shown = time.monotonic()
                show("\r" if moves else "\n")

        yield advance
        bar.update(task, completed=total)
        show("\n")


class TrainingBar(keras.callbacks.Callback):
    """Reports the steps of `fit` to the listener."""

    def __init__(self, stage: str) -> None:
        super().__init__()
        self.stage, self.stack = stage, contextlib.ExitStack()

    def on_train_begin(self, logs: Any = None) -> None:
        total = self.params["epochs"] * self.params["steps"]
        self.advance = self.stack.enter_context(listener.get().track(self.stage, total))
        self.done = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.start = epoch * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        done = self.start + min(batch + 1, self.params["steps"])
        self.advance(done - self.done)
        self.done = done

    def on_train_end(self, logs: Any = None) -> None:
        self.stack.close()
