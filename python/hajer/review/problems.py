"""The tests of a run that did not pass: why, and where they are written."""

from pathlib import Path
from typing import NamedTuple

from hajer.payload.model import Result
from hajer.review.flakiness import Test
from hajer.review.phrases import names_of
from hajer.review.run import Run


class Place(NamedTuple):
    file: Path
    line: int | None

    def __str__(self) -> str:
        try:
            file = self.file.relative_to(Path.cwd())
        except (ValueError, OSError):
            file = self.file
        return f"{file}:{self.line}" if self.line else str(file)


class Problem(NamedTuple):
    """`verdict` is `failed`, `errored`, `not graded` or `flaky`. `row` is the first such in the worst variant."""

    test: Test
    name: str
    verdict: str
    row: int
    result: Result


def find_problems(run: Run, tests: list[Test]) -> list[Problem]:
    """Those that never passed come before the flaky."""
    results, problems = run.payload["results"], []
    for test, name in zip(tests, names_of(tests), strict=True):
        if (state := test.state) != "passed":
            rows = test.worst.rows if state == "not graded" else test.worst.without(test.ungraded).rows
            row = next(row for row in rows if results[row]["outcome"] != "passed")
            verdict = results[row]["outcome"] if state == "failing" else state
            problems.append(Problem(test, name, verdict, row, results[row]))
    return sorted(problems, key=lambda problem: problem.verdict == "flaky")


def reasons_of(result: Result) -> list[str]:
    """Each failing assertion's reason, after the error unless that only repeats one."""
    failing = [one for one in result["assertions"] if not one["passed"]]
    reasons = [f"{one['type']}: {one['reason']}" if one["type"] else one["reason"] for one in failing]
    error = result["error"]
    if error and not any(error in reason for reason in reasons):
        reasons.insert(0, error)
    elif error and any(one["type"] == "assert-set" and one["passed"] for one in result["assertions"]):
        # The first to fail may be a member that its set tolerates, so the engine's own reason leads.
        reasons.sort(key=lambda reason: error not in reason)
    return list(dict.fromkeys(reasons)) or ["no reason was recorded"]


def place_of(run: Run, row: int) -> Place | None:
    details = run.details[row] if run.details else None
    return Place(Path(details["file"]), details["line"]) if details and details["file"] else None
