"""The report's list of results: their order, their labels, and the filters over them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hajer.payload.model import Result
from hajer.payload.notes import suite_of
from hajer.project.details import ResultDetails
from hajer.review.compare import Comparison, TestChange
from hajer.review.coverage import obligations_of
from hajer.review.flakiness import group_tests
from hajer.review.run import Run

_OUTCOMES = ("failed", "errored", "passed")


class Entry(NamedTuple):
    """`labels` tell the row from others of its test."""

    result: Result
    details: ResultDetails | None
    suite: str
    labels: list[str]
    flaky: bool
    change: TestChange | None


def list_entries(runs: list[Run], comparison: Comparison | None) -> list[Entry]:
    """Failures first, and among them regressions; otherwise in the suites' order."""
    tests = comparison.tests if comparison else []
    changes = {id(result): test for test in tests if test.head for result in test.head.results}
    several_suites = len({suite_of(run.payload) for run in runs}) > 1
    entries = [entry for run in runs for entry in _entries(run, changes, several_suites)]
    return sorted(entries, key=_urgency)


def _urgency(entry: Entry) -> tuple[bool, bool, int]:
    outcome = entry.result["outcome"]
    return outcome == "passed", entry.change is None or entry.change.change != "regressed", _OUTCOMES.index(outcome)


def _entries(run: Run, changes: dict[int, TestChange], name_suite: bool) -> Iterator[Entry]:
    results, suite = run.payload["results"], suite_of(run.payload)
    tests = group_tests(run.payload, run.details)
    name_provider = len({_provider(result) for result in results}) > 1
    name_prompt = any(test.prompt for test in tests)
    for test in tests:
        for place, variant in enumerate(test.variants, 1):
            rows, passes, replayed = variant
            for row in rows:
                result = results[row]
                labels = [suite] if name_suite and suite else []
                if name_provider:
                    labels.append(_provider(result))
                if name_prompt:
                    labels.append(f"prompt {test.prompt + 1}")
                if len(test.variants) > 1:
                    labels.append(f"variant {place}")
                if len(rows) > 1:
                    labels.append(f"{passes}/{len(rows)} repeats passed")
                if row in replayed:
                    labels.append("replayed")
                details = run.details[row] if run.details else None
                yield Entry(result, details, suite, labels, 0 < variant.rate < 1, changes.get(id(result)))


def _provider(result: Result) -> str:
    return result["provider"]["label"] or result["provider"]["id"]


def list_filters(entries: list[Entry]) -> dict[str, dict[str, list[int]]]:
    """For each filter and each of its choices, the entries that it keeps."""
    names = ("outcome", "change", "suite", "obligation", "workflow", "provider")
    filters: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in names}
    for row, (result, _, suite, _, flaky, change) in enumerate(entries):
        filters["outcome"][result["outcome"]].append(row)
        filters["provider"][_provider(result)].append(row)
        if suite:
            filters["suite"][suite].append(row)
        if flaky:
            filters["outcome"]["flaky"].append(row)
        if change:
            filters["change"][change.change].append(row)
        if result["workflowId"]:
            filters["workflow"][result["workflowId"]].append(row)
        for obligation in obligations_of(result):
            filters["obligation"][obligation].append(row)
    return {name: dict(choices) for name, choices in filters.items()}
