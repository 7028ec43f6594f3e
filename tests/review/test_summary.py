from pathlib import Path

import click

from hajer.project.manifest import Manifest, Obligation, Suite
from hajer.review.summary import closing_lines, suite_report, summary_line
from review_cases import assert_inert, asserting, calling, detail, hostile_run, rows, run_of

MANIFEST = Manifest(
    Path("hajer.yaml"),
    [Suite("orders", "evals/orders.yaml", None), Suite("billing", "evals/billing.yaml", None)],
    [Obligation(name, "Be truthful", "wf_orders", None) for name in ("obl_a", "obl_b", "obl_c")],
)


def report(run):
    return suite_report(run, MANIFEST, color=False)


def test_the_summary_line_has_the_fixed_form():
    payload = run_of(rows("a", "PPF")).payload
    rest = f"failed: 2/3 passed, 1 failed, 0 errored; run {payload['runId']}; payload a  b.json; upload not requested"
    assert summary_line(payload, Path("a  b.json"), "not requested") == f"hajer eval (suite orders): {rest}"
    assert summary_line(payload | {"suiteId": None}, Path("a  b.json"), "not requested") == f"hajer eval: {rest}"


def test_a_run_that_passed_reports_nothing():
    assert report(run_of(rows("a", "P"))) == []


def test_a_failed_test_gives_its_place_reason_and_tools():
    results = rows("late", "F", description="A late parcel", obligationIds=["obl_a"], **calling("find", "track"))
    assert report(run_of(results, details=[detail(Path.cwd() / "suite.yaml", 12)])) == [
        "FAILED late: A late parcel",
        "  at suite.yaml:12",
        '  contains: Expected output to contain "shipped"',
        "  tools that ran: find, track",
        "  covers: obl_a (Be truthful)",
        "",
    ]


def test_a_broken_trace_is_explained_by_its_error():
    assert "  no span arrived" in report(run_of(rows("a", "F", error="no span arrived", assertions=[])))
    assert "  no span arrived" in report(run_of(rows("a", "F", error="no span arrived")))


def test_one_traceback_is_printed_once_and_does_not_crowd_out_another_failure():
    error = "Traceback\n" + "  a frame\n" * 40 + "KeyError: 'order'"
    results = [row for n in range(500) for row in rows(f"t{n}", "E", error=error)] + rows(
        "odd", "F", **asserting("rare")
    )
    run = run_of(results)
    text = "\n".join(report(run))
    assert text.count("KeyError: 'order'") == 1
    assert "FAILED odd" in text
    assert f"481 more tests did not pass; `hajer show {run.payload['runId']}`" in text
    assert len(text.splitlines()) < 100


def test_repeats_give_each_tests_pass_rate():
    lines = report(run_of(rows("good", "PPP") + rows("shaky", "PFP") + rows("bad", "FFF"), repeat=3))
    assert [line for line in lines if line[:1].isupper()] == ["FAILED bad (0/3 passed)", "FLAKY shaky (2/3 passed)"]
    assert lines[-5:-1] == [
        "pass rates: 1 failing, 1 flaky, 1 passed",
        "  failing  bad    0/3 passed",
        "  flaky    shaky  2/3 passed",
        "  passed   good   3/3 passed",
    ]


def test_a_failing_variant_is_named_by_its_vars_and_is_not_flaky():
    lines = report(run_of(rows("a", "PF"), details=[detail(city="Oslo"), detail(city="Tunis")]))
    assert lines[:2] == ["FAILED a (1 of 2 variants passed)", '  vars: {"city": "Tunis"}']
    assert "flaky" not in "".join(lines).lower()


def test_closing_lines_give_coverage_and_a_total():
    orders = run_of(rows("a", "P", obligationIds=["obl_a", "obl_b"]))
    billing = run_of(rows("b", "E", obligationIds=["obl_b"]), suiteId="billing")
    assert closing_lines([orders, billing], MANIFEST, color=False) == [
        "coverage: 1/3 obligations verified (33.3%), 1 failing, 1 untested",
        "total (2 suites): errored: 1/2 passed, 0 failed, 1 errored",
    ]
    assert closing_lines([orders], MANIFEST, color=False) == [
        "coverage: 2/3 obligations verified (66.6%), 0 failing, 1 untested; partial (billing: not run)"
    ]
    assert closing_lines([run_of(rows("a", "P"))], None, color=False) == []


def test_colour_changes_no_words():
    run = run_of(rows("a", "PF"), repeat=2)
    coloured = suite_report(run, MANIFEST, color=True)
    assert coloured != report(run)
    assert list(map(click.unstyle, coloured)) == report(run)


def test_users_text_stays_plain():
    run = hostile_run()
    lines = [
        *report(run),
        *closing_lines([run, run], None, color=False),
        summary_line(run.payload, Path("p"), "uploaded"),
    ]
    assert_inert("\n".join(lines))
    assert not any("\n" in line for line in lines)
