"""A run's totals and status, from its results."""

from collections import Counter
from collections.abc import Iterable

from hajer.payload.model import Payload, Result, Stats, Status, TokenUsage
from hajer.payload.replays import Replayed


class Totals:
    """Adds results one at a time, so that a large run need not hold them."""

    def __init__(self) -> None:
        self._outcomes: Counter[str] = Counter()
        self._usage: TokenUsage | None = None
        self._cost: float | None = None

    def add(self, result: Result, *, replayed: bool = False) -> None:
        self._outcomes[result["outcome"]] += 1
        if replayed:
            return  # It spent nothing.
        self._usage = add_usage(self._usage, result["tokenUsage"])
        if result["cost"] is not None:
            self._cost = (self._cost or 0) + result["cost"]

    def stats(self, duration_ms: int | None) -> Stats:
        return {
            "total": self._outcomes.total(),
            "passed": self._outcomes["passed"],
            "failed": self._outcomes["failed"],
            "errored": self._outcomes["errored"],
            "durationMs": duration_ms,
            "tokenUsage": self._usage,
            "cost": self._cost,
        }

    def status(self, *, finished: bool) -> Status:
        """A run with no results never passes."""
        if not finished or not self._outcomes:
            return "aborted"
        if self._outcomes["failed"]:
            return "failed"
        return "errored" if self._outcomes["errored"] else "passed"


def totals_of(payloads: Iterable[Payload]) -> Totals:
    totals = Totals()
    for payload in payloads:
        replayed = Replayed(payload)
        for result in payload["results"]:
            totals.add(result, replayed=result in replayed)
    return totals


def add_usage(left: TokenUsage | None, right: TokenUsage | None) -> TokenUsage | None:
    if left is None or right is None:
        return left or right
    return {
        "prompt": (left["prompt"] or 0) + (right["prompt"] or 0),
        "completion": (left["completion"] or 0) + (right["completion"] or 0),
        "total": (left["total"] or 0) + (right["total"] or 0),
        "cached": (left["cached"] or 0) + (right["cached"] or 0),
    }
