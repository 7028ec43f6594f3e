import pytest

from hajer.payload.notes import partial_note
from hajer.project.manifest import Obligation
from hajer.review.coverage import measure_coverage
from review_cases import asserting, calling, rows, run_of, shard

DECLARED = [Obligation("obl", "A promise", "wf_orders", None)]


def covering(test_id, letters, **keys):
    return rows(test_id, letters, obligationIds=["obl"], **keys)


@pytest.mark.parametrize(
    ("results", "status"),
    [
        (covering("a", "P") + rows("unrelated", "F"), "verified"),
        (covering("a", "P") + covering("b", "F"), "failing"),
        (covering("a", "PPF"), "failing"),
        (covering("a", "P") + covering("b", "E"), "failing"),
        (covering("a", "P") + covering("broken_trace", "F", assertions=[]), "failing"),
        (covering("a", "P", assertions=[]), "untested"),
        (covering("a", "P", assertions=[]) + covering("b", "P"), "verified"),
        (rows("unrelated", "P"), "untested"),
    ],
)
def test_an_obligation_is_verified_only_when_every_covering_test_passed(results, status):
    assert measure_coverage([run_of(results)], DECLARED).obligations[0].status == status


def test_a_failure_in_any_suite_counts():
    coverage = measure_coverage([run_of(covering("a", "P")), run_of(covering("a", "F"), suiteId="billing")], DECLARED)
    assert coverage.obligations[0].tests == [("orders", "a", True), ("billing", "a", False)]
    assert coverage.percent == 0


def test_only_declared_obligations_count_and_without_any_those_seen_do():
    runs = [run_of(rows("a", "P", obligationIds=["retired"]))]
    assert (measure_coverage(runs, DECLARED).percent, measure_coverage(runs, DECLARED).unknown_obligations) == (
        0,
        ["retired"],
    )
    assert [(one.id, one.status) for one in measure_coverage(runs).obligations] == [("retired", "verified")]
    assert measure_coverage(runs, []).percent is None


def test_components_and_tools_are_set_against_what_tests_declare():
    ran = calling("by_id", "by_name", "find", "find_all", "stray", components=["cmp_a", "cmp_extra"])
    reason = "Observed required tool(s): find_all. Actual tools: tool:find, tool:find_all, tool:stray"
    declared = ["cmp_a", "cmp_dead", "tool_by_id", "by_name"]
    results = rows("a", "P", componentIds=declared, **ran, **asserting(reason, "trajectory:tool-used", True))
    coverage = measure_coverage([run_of(results)])
    assert coverage.components_never_ran == ["cmp_dead"]
    assert coverage.undeclared_components == ["cmp_extra"]
    assert coverage.undeclared_tools == ["find", "stray"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"status": "aborted"}, "aborted"),
        ({"filters": {"workflowId": "wf_orders", "obligationIds": []}}, "filtered"),
        ({"warnings": [partial_note(["--failed"])]}, "filtered"),
    ],
)
def test_a_filtered_or_aborted_run_is_partial(keys, reason):
    assert measure_coverage([run_of(rows("a", "P"), **keys)]).partial == [("orders", reason)]


def test_a_suite_with_no_run_and_an_incomplete_set_of_shards_are_partial():
    first, second = shard(1, 2, rows("a", "P")), shard(2, 2, [])
    assert measure_coverage([first], None, ["orders", "billing"]).partial == [
        ("orders", "shard 1/2"),
        ("billing", "not run"),
    ]
    assert measure_coverage([first, second]).partial == []
    assert measure_coverage([first, shard(2, 2, [], status="aborted")]).partial == [("orders", "aborted")]
