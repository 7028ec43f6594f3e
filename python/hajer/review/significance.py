"""Whether a change in a pass rate is more than chance."""

import functools
from math import comb

LEVEL = 0.05
METHOD = f"one-sided Fisher exact test, p ≤ {LEVEL}"


@functools.cache
def chance_of_drop(passes_before: int, runs_before: int, passes_after: int, runs_after: int) -> float:
    """The p-value: how often, with one true rate, the later runs would hold this few of all the passes."""
    passes = passes_before + passes_after
    ways = sum(comb(runs_after, late) * comb(runs_before, passes - late) for late in range(passes_after + 1))
    return ways / comb(runs_before + runs_after, passes)


def is_drop(passes_before: int, runs_before: int, passes_after: int, runs_after: int) -> bool:
    """All passing to all failing is always a drop, however few the runs."""
    if passes_after * runs_before >= passes_before * runs_after:
        return False
    if passes_before == runs_before and passes_after == 0:
        return True
    return chance_of_drop(passes_before, runs_before, passes_after, runs_after) <= LEVEL
