"""Columns that name a row, and say nothing about it."""

import re

import numpy as np

_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|(row|serial|record|sr|sl|s)[\W_]*"
    r"(n[or]|num|number|names?|id)\.?|no\.?|nr\.?|#|row|index|idx|key|unnamed: \d+)"
    r"|.*[a-z]I[dD]"
)
_UNIX_TIMES = 1e9, 2.2e9


def is_named_as_identifier(name: str) -> bool:
    return bool(_NAME.fullmatch(name.strip()))


def is_counter(values: np.ndarray) -> bool:
    """Whether whole numbers, in any order, are all different and yet close together.

    A measurement with so few values to choose from would repeat one.
    """
    values = values[~np.isnan(values)]
    if len(values) < 20 or (values % 1).any() or np.ptp(values) > 3 * len(values):
        return False
    is_time = _UNIX_TIMES[0] < values[0] < _UNIX_TIMES[1]
    return not is_time and len(np.unique(values)) >= 0.98 * len(values)
