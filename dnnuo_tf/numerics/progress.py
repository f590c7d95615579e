"""How long work reports on itself, to whoever is listening in this thread."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator


class Listener:
    """Shows nothing but what a user must know, such as a download about to start."""

    def say(self, line: str) -> None:
        print(line, file=sys.stderr)

    @contextlib.contextmanager
    def track(self, stage: str, total: int) -> Iterator[Callable[[float], None]]:
        """Yields a function to call with each amount of work that gets done."""
        yield lambda amount: None


listener = contextvars.ContextVar("listener", default=Listener())  # noqa: B039
