"""What messages about a user's data share.

A message names an argument as `name=`, which the command turns into its own option.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any


class DataWarning(UserWarning):
    """Says that some of the data could not be used as it was given."""


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts the place of a fault, such as a file or a column, before its message."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place} {error}") from None


def spell(names: Sequence[Any], most: int = 30) -> str:
    """Lists names for a message, which stays short however many there are."""
    shown = [repr(name) for name in names]
    if len(shown) > most:
        # A table's label is usually its first column or its last.
        shown[most - most // 6 : len(shown) - most // 6] = [
            f"({len(shown) - most} more)"
        ]
    return ", ".join(shown)
