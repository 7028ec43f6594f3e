"""A comparison in words, for the terminal and Markdown. Users' text is left raw."""

from collections.abc import Callable
from typing import NamedTuple

from hajer.payload.grading import NOT_GRADED, is_not_graded, verdict_of
from hajer.payload.model import Provider
from hajer.review.compare import CHANGES, Comparison, Side, TestChange
from hajer.review.phrases import namer
from hajer.review.problems import reasons_of
from hajer.review.significance import METHOD
from hajer.text import counted

_ORDER = ("regressed", "not graded", "fixed", "noise", "changed", "added", "removed")


class Entry(NamedTuple):
    """`kind` is the change; or, of an unchanged test, `noise` when its rate moved and `changed` when its path did."""

    kind: str
    name: str
    test: TestChange


class Measure(NamedTuple):
    """A move under `floor`, or under a fifth, is too small to mention for one test."""

    name: str
    key: str
    read: Callable[[Side], float | None]
    show: Callable[[float], str]
    floor: float


def _number(value: float) -> str:
    return f"{value:,.0f}"


MEASURES = (
    Measure("tokens", "tokens", lambda side: side.tokens, _number, 1),
    Measure("cost", "cost", lambda side: side.cost, lambda cost: f"${cost:,.2f}" if cost >= 1 else f"${cost:.3g}", 0),
    Measure("latency", "latencyMs", lambda side: side.latency_ms, lambda time: f"{_number(time)} ms", 50),
)


def notable(comparison: Comparison) -> list[Entry]:
    """The tests worth a line, the worst first."""
    tests = comparison.tests
    columns: dict[str, list[tuple[Provider, int]]] = {}
    for test in tests:
        columns.setdefault(test.suite, []).append((test.provider, test.prompt))
    namers = {suite: namer(found) for suite, found in columns.items()}
    entries = []
    for test in tests:
        kind = "noise" if test.noise else "changed" if test.change == "unchanged" and test.trajectory else test.change
        if kind in _ORDER:
            name = namers[test.suite](test.id, test.provider, test.prompt)
            entries.append(Entry(kind, f"{test.suite}/{name}" if len(namers) > 1 else name, test))
    return sorted(entries, key=lambda entry: (_ORDER.index(entry.kind), not entry.test.fails_as_new))


def outcome_move(test: TestChange) -> str:
    """Such as `passed → failed` or `5/5 → 4/5 (p = 0.5)`."""
    move = " → ".join(
        (verdict_of(side.results[0]) if len(side.results) == 1 else f"{side.passes}/{len(side.results)}")
        + (" (replayed)" if side.replayed else "")
        for side in (test.base, test.head)
        if side
    )
    return move if test.p_value is None else f"{move} (p = {test.p_value:.2g})"


def explanations(test: TestChange) -> list[str]:
    """Why it fails now, what it does differently, and what it costs."""
    if not test.head:
        return []
    unpassed = [result for result in test.head.results if result["outcome"] != "passed"]
    failed = min(unpassed, key=lambda result: is_not_graded(result) != (test.change == "not graded"), default=None)
    lines = [*(test.broken or (reasons_of(failed) if failed else []))[:1], *test.trajectory]
    for measure in MEASURES if test.base else ():
        old, new = measure.read(test.base or test.head), measure.read(test.head)
        if old is not None and new is not None and abs(new - old) > max(measure.floor, abs(old) / 5):
            lines.append(_move(measure, old, new))
    return lines


def usage_means(comparison: Comparison) -> list[tuple[Measure, float, float]]:
    """Each measure's mean a result, before and after, over the tests that report it on both sides."""
    pairs = [(test.base, test.head) for test in comparison.tests if test.base and test.head]
    means = []
    for measure in MEASURES:
        read = measure.read
        known = [
            (old, new) for base, head in pairs if (old := read(base)) is not None and (new := read(head)) is not None
        ]
        if known:
            before, after = zip(*known, strict=True)
            means.append((measure, sum(before) / len(known), sum(after) / len(known)))
    return means


def remarks(comparison: Comparison) -> list[str]:
    means = usage_means(comparison)
    moves = [_move(measure, old, new) for measure, old, new in means if measure.show(max(old, new)) != measure.show(0)]
    lines = [f"mean of a result: {'; '.join(moves)}"] if moves else []
    if any(test.p_value is not None for test in comparison.tests):
        lines.append(f"pass rates are compared by a {METHOD}; all passing to all failing always regresses")
    return lines + comparison.notes


def blockers(comparison: Comparison) -> list[str]:
    """What fails the comparison besides regressions."""
    lost = [f"obligation {obligation} lost its last test" for obligation in comparison.lost_obligations]
    lines = [f"the head run of suite {suite} was aborted" for suite in comparison.aborted] + lost
    if new := sum(test.fails_as_new for test in comparison.tests):
        lines.append(f"{counted(new, 'added test')} did not pass")
    if ungraded := len(comparison.having("not graded")):
        lines.append(f"{counted(ungraded, 'test')} not graded {NOT_GRADED}; run again once the grader answers")
    return lines


def change_counts(comparison: Comparison) -> str:
    noise = sum(test.noise for test in comparison.tests)
    counts = [f"{len(comparison.having(change))} {change}" for change in CHANGES]
    always = ", ".join(counts[:5]) + (f" ({noise} within noise)" if noise else "")
    return ", ".join([always, *(count for count in counts[5:] if not count.startswith("0"))])


def _move(measure: Measure, old: float, new: float) -> str:
    """A share is given only where the two figures, as shown, bear it out."""
    before, after = measure.show(old), measure.show(new)
    telling = old > 0 and before not in (after, measure.show(0)) and abs(new - old) >= measure.floor
    share = 100 * (new - old) / old if telling else 0
    return f"{measure.name} {before} → {after}" + (f" ({share:+,.0f}%)" if abs(share) > 0.5 else "")
