"""The report's list of results: their order, their labels, and the filters over them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hajer.payload.findings import findings_of
from hajer.payload.marks import Marks, NotedMarks, digest
from hajer.payload.model import Result
from hajer.payload.notes import suite_of
from hajer.project.details import ResultDetails
from hajer.review.compare import Comparison, TestChange
from hajer.review.coverage import obligations_of
from hajer.review.flakiness import group_tests
from hajer.review.html.movement import Movement, movements
from hajer.review.run import Run

_OUTCOMES = ("failed", "errored", "passed")


class Entry(NamedTuple):
    """`labels` tell the row from others of its test. `key` names it in an address, and in the suite's next run."""

    result: Result
    details: ResultDetails | None
    suite: str
    labels: list[str]
    flaky: bool
    movement: Movement | None
    marks: Marks
    key: str


def list_entries(runs: list[Run], baseline: list[Run], comparison: Comparison | None) -> list[Entry]:
    """Failures first, and among them regressions; otherwise in the suites' order."""
    moves = movements(comparison, baseline + runs) if comparison else {}
    several_suites = len({suite_of(run.payload) for run in runs}) > 1
    entries = [entry for run in runs for entry in _entries(run, moves, several_suites)]
    return sorted(entries, key=_urgency)


def _urgency(entry: Entry) -> tuple[bool, bool, int]:
    outcome = entry.result["outcome"]
    return outcome == "passed", entry.movement is None or entry.movement.change != "regressed", _OUTCOMES.index(outcome)


def _entries(run: Run, moves: dict[int, Movement], name_suite: bool) -> Iterator[Entry]:
    results, suite = run.payload["results"], suite_of(run.payload)
    tests = group_tests(run.payload, run.details)
    name_provider = len({_provider(result) for result in results}) > 1
    name_prompt = any(test.prompt for test in tests)
    marks = NotedMarks(run.payload)
    turns: Counter[str] = Counter()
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
                name = f"{suite} {test.id} {_provider(result)} {test.prompt}"
                turns[name] += 1
                key, flaky = digest(f"{name} {turns[name]}"), 0 < variant.rate < 1
                yield Entry(result, details, suite, labels, flaky, moves.get(id(result)), marks.of(result), key)


def _provider(result: Result) -> str:
    return result["provider"]["label"] or result["provider"]["id"]


class Targets:
    """The row that a link leads to. Tests may share an id, so the id alone does not tell."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._rows: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for row, entry in enumerate(entries):
            self._rows[entry.suite, entry.result["testCaseId"]].append(row)

    def find(self, suite: str, test_id: str, about: TestChange | str) -> int | None:
        """The test's first row that best shows a change, or its bearing on the obligation of that id."""
        return max(self._rows[suite, test_id], key=lambda row: _shows(self._entries[row], about), default=None)


def _shows(entry: Entry, about: TestChange | str) -> tuple[bool, ...]:
    result, movement = entry.result, entry.movement
    if not isinstance(about, str):
        return (movement.test is about, bool(movement.change), bool(movement.trajectory)) if movement else ()
    broke_rule = any(one.obligation == about and not one.passed for one in findings_of(result))
    failed = about in result["obligationIds"] and result["outcome"] != "passed"
    return broke_rule or failed, about in obligations_of(result)


def list_filters(entries: list[Entry]) -> dict[str, dict[str, list[int]]]:
    """For each filter and each of its choices, the entries that it keeps."""
    names = ("outcome", "change", "suite", "obligation", "workflow", "provider")
    filters: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in names}
    for row, (result, _, suite, _, flaky, movement, _, _) in enumerate(entries):
        filters["outcome"][result["outcome"]].append(row)
        filters["provider"][_provider(result)].append(row)
        if suite:
            filters["suite"][suite].append(row)
        if flaky:
            filters["outcome"]["flaky"].append(row)
        if movement and movement.change:
            filters["change"][movement.change].append(row)
        if result["workflowId"]:
            filters["workflow"][result["workflowId"]].append(row)
        for obligation in obligations_of(result):
            filters["obligation"][obligation].append(row)
    return {name: dict(choices) for name, choices in filters.items()}
