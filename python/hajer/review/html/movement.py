"""A test's change, shared out among its rows: a variant does not answer for its sibling."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hajer.payload.grading import verdict_of
from hajer.payload.model import Result
from hajer.review.arguments import argument_changes, shortened
from hajer.review.compare import Comparison, TestChange
from hajer.review.flakiness import group_tests
from hajer.review.run import Run
from hajer.review.trajectory import trajectory_changes

# Each variant's repeats.
_Variants = list[list[Result]]
# The verdicts of the rows that can bear each change.
_VERDICTS = {"regressed": ("failed", "errored"), "fixed": ("passed",), "not graded": ("not graded",)}


class Movement(NamedTuple):
    """`change` is the test's, or empty for a row that has no part in it. `trajectory` is the row's own."""

    test: TestChange
    change: str
    trajectory: list[str]


def movements(comparison: Comparison, runs: list[Run]) -> dict[int, Movement]:
    """By the `id` of each of the head's results. `runs` are those of both sides."""
    found: dict[int, Movement] = {}
    variant_of: dict[int, int] = {}
    for test in comparison.tests:
        rows = test.head.results if test.head else []
        if len(rows) < 2 or not (test.change in _VERDICTS or test.trajectory):
            found.update((id(row), Movement(test, test.change, test.trajectory)) for row in rows)
        else:
            variant_of = variant_of or _variant_numbers(runs)
            old = _split(test.base.results, variant_of) if test.base else []
            found.update(_shared_out(test, old, _split(rows, variant_of)))
    return found


def _variant_numbers(runs: list[Run]) -> dict[int, int]:
    return {
        id(run.payload["results"][row]): variant.rows[0]
        for run in runs
        for test in group_tests(run.payload, run.details)
        for variant in test.variants
        for row in variant.rows
    }


def _split(rows: list[Result], variant_of: dict[int, int]) -> _Variants:
    variants: dict[int, list[Result]] = {}
    for row in rows:
        variants.setdefault(variant_of[id(row)], []).append(row)
    return list(variants.values())


def _shared_out(test: TestChange, old: _Variants, new: _Variants) -> Iterator[tuple[int, Movement]]:
    pairs = list(zip(_earlier(old, new), new, strict=True))
    verdicts = _VERDICTS.get(test.change, ())
    moved = [after for before, after in pairs if not before or _share(after, verdicts) > _share(before, verdicts)]
    # A test can also regress by failing in a new way.
    bearers = _ending(moved, verdicts) or _ending(new, verdicts)
    for before, after in pairs:
        for row in after:
            change = test.change if not verdicts or id(row) in bearers else ""
            arguments = shortened(argument_changes(before, [row])) if test.trajectory else []
            yield id(row), Movement(test, change, trajectory_changes(before, [row]) + arguments)


def _earlier(old: _Variants, new: _Variants) -> _Variants:
    """Each variant's rows in the base, by description and then by place. No rows where that cannot tell."""
    if len(old) == len(new) == 1:
        return old
    waiting: dict[str | None, _Variants] = {}
    for rows in old:
        waiting.setdefault(rows[0]["description"], []).append(rows)
    names = [rows[0]["description"] for rows in new]
    known = {name: iter(waiting[name]) for name, count in Counter(names).items() if len(waiting.get(name, ())) == count}
    return [next(known[name]) if name in known else [] for name in names]


def _ending(variants: _Variants, verdicts: tuple[str, ...]) -> set[int]:
    return {id(row) for rows in variants for row in rows if verdict_of(row) in verdicts}


def _share(rows: list[Result], verdicts: tuple[str, ...]) -> float:
    return len(_ending([rows], verdicts)) / len(rows)
