"""The obligation-by-test matrix, in a size that stays readable."""

from collections import Counter
from typing import NamedTuple

from hajer.review.coverage import STATUSES, Coverage, ObligationCoverage

_MOST_COLUMNS = 40
_LONGEST_STRIP = 16


class Cell(NamedTuple):
    """`state` is `untested` for a test that names the obligation and asserts nothing, and empty for any other test."""

    suite: str
    test: str
    name: str
    state: str


class Row(NamedTuple):
    """`more` counts the tests that a strip has no room for."""

    obligation: ObligationCoverage
    cells: list[Cell]
    more: int
    passes: int


class Matrix(NamedTuple):
    """With too many tests for a column each, `columns` is empty and each row is a strip of its own tests."""

    columns: list[str]
    rows: list[Row]


def lay_out(coverage: Coverage) -> Matrix:
    """Failing obligations and failed tests come first."""
    obligations = sorted(coverage.obligations, key=lambda obligation: STATUSES.index(obligation.state))
    states = [_states(obligation) for obligation in obligations]
    tests = list(dict.fromkeys(test for row in states for test in row))
    suites = Counter(test_id for _, test_id in tests)
    names = {test: "/".join(test) if suites[test[1]] > 1 else test[1] for test in tests}
    columns = tests if len(tests) <= _MOST_COLUMNS else []
    rows = []
    for obligation, row in zip(obligations, states, strict=True):
        cells = [Cell(*test, names[test], row.get(test, "")) for test in columns or list(row)[:_LONGEST_STRIP]]
        rows.append(Row(obligation, cells, max(len(row) - len(cells), 0), list(row.values()).count("passed")))
    return Matrix([names[test] for test in columns], rows)


def _states(obligation: ObligationCoverage) -> dict[tuple[str, str], str]:
    tests = [test for test in obligation.tests if not test.passed] + [test for test in obligation.tests if test.passed]
    states = {test[:2]: "passed" if test.passed else "failed" for test in tests}
    states |= {test[:2]: "not graded" for test in obligation.ungraded}
    return states | {test[:2]: "untested" for test in obligation.unasserted}
