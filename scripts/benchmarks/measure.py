"""Timing things turn about, so that a busy machine slows both sides alike."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Figure(NamedTuple):
    """`met` is None for a figure that has no target."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def turn_about(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each job's median seconds."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]
