"""A grader's outage fails every gate, and reads as nothing else."""

import json
from xml.etree import ElementTree

import pytest

from hajer.payload.grading import is_not_graded
from hajer.review.compare import compare_runs
from hajer.review.coverage import measure_coverage
from hajer.review.flakiness import reaches_pass_rate
from hajer.review.github import publish
from hajer.review.html import render_html
from hajer.review.junit import render_junit
from hajer.review.markdown import render_markdown
from hajer.review.summary import suite_report
from review_cases import asserting, rows, run_of, save, ungraded

COVERS = {"obligationIds": ["obl"]}


def run(letters, repeat=None):
    """U is a row that was not graded."""
    results = [ungraded("a", **COVERS) if one == "U" else rows("a", one, **COVERS) for one in letters]
    return run_of([row for [row] in results], repeat)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (asserting("ok", passed=True), True),
        (asserting("Aggregate score", "assert-set"), True),
        (asserting("no"), False),
    ],
)
def test_a_result_is_not_graded_only_when_nothing_else_failed(other, expected):
    [result] = ungraded("a")
    result["assertions"] += other["assertions"]
    assert is_not_graded(result) == expected


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("P", "U", "not graded"),
        ("F", "U", "not graded"),
        ("PPPPP", "PPPPU", "not graded"),
        ("PPPPP", "FFFFU", "regressed"),
        ("U", "P", "unchanged"),
        ("U", "F", "regressed"),
    ],
)
def test_only_graded_rows_are_compared(before, after, change):
    comparison = compare_runs([run(before, len(before))], [run(after, len(after))])
    assert (comparison.tests[0].change, comparison.failed) == (change, change != "unchanged")


def test_it_makes_no_test_flaky_and_hides_no_failure():
    for letters, state in (("PU", "not graded"), ("UF", "failing")):
        assert f"pass rates: 1 {state}" in suite_report(run(letters, 2), None, color=False)
        assert measure_coverage([run(letters, 2)]).obligations[0].state == state
        assert not reaches_pass_rate(run(letters, 2).payload, 1)


def test_every_format_says_so():
    head, base = run("U"), [run("P")]
    assert suite_report(head, None, color=False)[0] == "NOT GRADED a"
    assert "title=a not graded::not-llm-rubric: [E_NOT_GRADED]" in publish([head], None, {"GITHUB_ACTIONS": "true"})[0]
    [failure] = ElementTree.fromstring(render_junit([head], base)).iter("failure")
    assert failure.get("type") == "not graded" and "[E_NOT_GRADED]" in failure.get("message")
    markdown = render_markdown([head], None, base)
    for row in ("| not graded | a | passed → not graded |", "| a | not graded |", "| not graded | obl |"):
        assert row in markdown
    assert "1 test not graded [E_NOT_GRADED]" in render_html([head], None, base)


def test_the_gates_fail_and_their_json_keeps_its_values(hajer, tmp_path):
    (tmp_path / "hajer.yaml").write_text("version: 1\nobligations: [{id: obl, title: T, workflow: w}]")
    base, head = save(tmp_path / "base.json", run("P")), save(tmp_path / "head.json", run("U"))
    done = hajer("coverage", head, "--fail-under", 100)
    assert done.returncode == 1 and "0 failing, 0 untested, 1 not graded [E_NOT_GRADED]" in done.stdout
    [obligation] = json.loads(hajer("coverage", head, "--json").stdout)["obligations"]
    assert (obligation["status"], obligation["notGraded"]) == ("untested", True)
    done = hajer("compare", base, head, "--json")
    [test] = json.loads(done.stdout)["tests"]
    assert (done.returncode, test["change"], test["notGraded"]) == (1, "unchanged", True)
    assert "\nnot graded  a" in hajer("show", head).stdout
