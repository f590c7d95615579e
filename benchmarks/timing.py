"""Side-by-side timing. A machine's speed drifts, so only interleaved ratios count."""

import statistics
import time
from collections.abc import Callable

from benchmarks import records


def interleave(
    jobs: dict[str, Callable[[], object]], rounds: int = 5, warm: bool = True
) -> dict[str, float]:
    """Runs the jobs in turn, again and again, and returns each one's median seconds."""
    times = {name: [] for name in jobs}
    for _ in range(warm + rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[warm:]) for name, seconds in times.items()}


def report(
    work: str,
    values: dict[str, float],
    unit: str = "s",
    scale: float = 1,
    compared: bool = True,
) -> None:
    """Replaces a work's figures. If `compared`, the first is the others' yardstick."""
    records.remove("speed", work=work)
    shown = {name: float(f"{scale * value:.3g}") for name, value in values.items()}
    records.append("speed", work=work, unit=unit, values=shown, compared=compared)
