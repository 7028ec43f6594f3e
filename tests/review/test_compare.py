import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hajer.errors import HajerError
from hajer.review.changes import blockers, explanations, notable, remarks, usage_means
from hajer.review.compare import compare_runs
from hajer.review.significance import chance_of_drop
from review_cases import asserting, calling, detail, rows, run_of, shard


def changes(base, head):
    return [(test.id, test.change) for test in compare_runs([base], [head]).tests]


def column(provider, prompt_index, letter, label=None, test_index=1):
    return rows("a", letter, provider={"id": provider, "label": label}, promptIdx=prompt_index, testIdx=test_index)


def test_tests_line_up_by_id_whatever_their_order():
    base = run_of(rows("broke", "P") + rows("mended", "E") + rows("same", "F") + rows("gone", "P"))
    head = run_of(rows("new", "F") + rows("same", "E") + rows("mended", "P") + rows("broke", "E"))
    assert dict(changes(base, head)) == {
        "new": "added",
        "same": "unchanged",
        "mended": "fixed",
        "broke": "regressed",
        "gone": "removed",
    }


def test_one_id_in_two_suites_is_two_tests():
    base = [run_of(rows("a", "P")), run_of(rows("a", "F"), suiteId="billing")]
    head = [run_of(rows("a", "F"), suiteId="billing"), run_of(rows("a", "P"))]
    assert [test.change for test in compare_runs(base, head).tests] == ["unchanged"] * 2


def test_reordered_and_added_providers_keep_their_prompts():
    base = run_of(column("x", 0, "P") + column("x", 1, "F") + column("y", 2, "F") + column("y", 3, "P"))
    added = column("z", 0, "P") + column("z", 1, "P")
    head = run_of(added + column("y", 2, "F") + column("y", 3, "P") + column("x", 4, "P") + column("x", 5, "F"))
    assert [change for _, change in changes(base, head)] == ["added"] * 2 + ["unchanged"] * 4


def test_a_prompt_that_did_not_run_does_not_shift_the_next():
    base = run_of(column("file://provider.py", 0, "P") + column("file://provider.py", 1, "F"))
    assert changes(base, run_of(column("file://provider.py", 1, "F"))) == [("a", "unchanged"), ("a", "removed")]


def test_a_new_model_under_the_same_label_is_compared_and_another_provider_is_not():
    assert changes(run_of(column("v1", 0, "P", "agent")), run_of(column("v2", 0, "F", "agent"))) == [("a", "regressed")]
    assert changes(run_of(column("v1", 0, "P")), run_of(column("v2", 0, "F"))) == [("a", "added"), ("a", "removed")]


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("PPPPP", "PPPPF", "regressed"),
        ("PF", "FP", "regressed"),
        ("P", "PF", "regressed"),
        ("F", "FF", "regressed"),
        ("PF", "PPF", "unchanged"),
        ("PF", "PP", "fixed"),
    ],
)
def test_without_a_repeat_count_any_new_failure_regresses(before, after, change):
    assert changes(run_of(rows("a", before)), run_of(rows("a", after))) == [("a", change)]


@pytest.mark.parametrize(
    ("before", "after", "change", "noise"),
    [
        ("PPPPP", "PPPPF", "unchanged", True),
        ("PPPPP", "PPFFF", "unchanged", True),
        ("PPPPP", "PFFFF", "regressed", False),
        ("PPPPF", "FFFFF", "regressed", False),
        ("PPPPF", "FPPPP", "unchanged", False),
        ("PFFFF", "PPPPP", "fixed", False),
        ("PP", "FF", "regressed", False),
        ("P", "FF", "regressed", False),
        ("PPPPP", "F", "regressed", False),
        ("FF", "PP", "fixed", False),
    ],
)
def test_repeats_are_compared_by_pass_rate(before, after, change, noise):
    base, head = (run_of(rows("a", letters), repeat=len(letters)) for letters in (before, after))
    [test] = compare_runs([base], [head]).tests
    assert (test.change, test.noise) == (change, noise)


def test_one_variant_that_stops_passing_regresses_among_many_repeats():
    assert changes(run_of(rows("a", "PPPPPP" * 2), 2), run_of(rows("a", "PPPPPF" * 2), 2)) == [("a", "regressed")]


def test_tests_with_no_id_line_up_across_repeat_counts():
    def run(times, second):
        return run_of(rows(None, "P" * times, description="x") + rows(None, second * times, description="y"), times)

    assert changes(run(1, "P"), run(3, "F")) == [("0-0", "unchanged"), ("3-0", "regressed")]


def test_repeats_that_only_details_can_group_are_noise_with_them_and_strict_without():
    base, head = (run_of(rows(None, letters), 2, [detail(q=q) for q in "xxyy"]) for letters in ("PPPP", "PPPF"))
    assert changes(base, head) == [("0-0", "unchanged"), ("2-0", "unchanged")]
    assert [change for _, change in changes(base._replace(details=None), head)] == ["unchanged"] * 3 + ["regressed"]


@given(st.lists(st.booleans(), min_size=1, max_size=6), st.lists(st.booleans(), min_size=1, max_size=6))
def test_the_p_value_is_the_share_of_all_deals_that_are_as_bad(before, after):
    deals = list(combinations(before + after, len(after)))
    share = sum(sum(deal) <= sum(after) for deal in deals) / len(deals)
    assert chance_of_drop(sum(before), len(before), sum(after), len(after)) == pytest.approx(share)


@pytest.mark.parametrize(
    ("head", "lost"),
    [
        (run_of(rows("b", "P")), ["obl"]),
        (run_of(rows("a", "P")), ["obl"]),
        (run_of(rows("a", "P", obligationIds=["obl"], assertions=[])), ["obl"]),
        (run_of(rows("renamed", "P", obligationIds=["obl"])), []),
        (run_of(rows("a", "P", obligationIds=["obl"]), suiteId="moved"), []),
        (run_of(rows("b", "P"), filters={"workflowId": "wf_other", "obligationIds": []}), []),
        (run_of(rows("a", "P"), filters={"workflowId": "wf_orders", "obligationIds": []}), ["obl"]),
    ],
)
def test_an_obligation_that_lost_its_last_test_fails_the_comparison(head, lost):
    comparison = compare_runs([run_of(rows("a", "P", obligationIds=["obl"]))], [head])
    assert (comparison.lost_obligations, comparison.failed) == (lost, bool(lost))


def test_an_aborted_head_fails_and_an_aborted_base_is_noted():
    whole, aborted = run_of(rows("a", "P")), run_of(rows("a", "P"), status="aborted")
    assert compare_runs([whole], [aborted]).failed
    assert compare_runs([], [aborted]).failed
    assert not compare_runs([aborted], [whole]).failed
    assert compare_runs([aborted], [whole]).notes == ["suite orders: the base is partial (aborted)"]


def test_two_runs_of_a_suite_on_one_side_are_refused():
    with pytest.raises(HajerError, match="hajer merge"):
        compare_runs([], [shard(1, 2, rows("a", "P")), shard(2, 2, rows("b", "P"))])


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (calling("find", "status"), calling("find", "guess"), ["no longer calls status", "now calls guess"]),
        (calling("find", "status") | {"spans": []}, calling("find") | {"spans": []}, ["no longer calls status"]),
        (calling("find"), calling("find", "find"), ["calls find 2 times, was 1"]),
        (calling("a", "b"), calling("b", "a"), ["calls tools in another order: b, a (was a, b)"]),
        (calling(components=["cmp_a"]), calling(), ["no longer runs cmp_a"]),
        (calling("a", "a"), calling("a", "a") | {"spans": []}, []),
        (calling("a"), {"spanSummary": None}, []),
    ],
)
def test_the_trajectory_says_what_changed_and_no_more_than_is_known(before, after, expected):
    [test] = compare_runs([run_of(rows("a", "P", **before))], [run_of(rows("a", "P", **after))]).tests
    assert test.trajectory == expected


def test_usage_is_compared_over_tests_on_both_sides():
    def used(test_id, tokens, cost, latency):
        usage = {"prompt": None, "completion": None, "total": tokens, "cached": None}
        return rows(test_id, "P", tokenUsage=usage, cost=cost, latencyMs=latency)

    comparison = compare_runs(
        [run_of(used("a", 100, 0.01, 20))], [run_of(used("a", 150, 0.02, 30) + used("b", 9, 9, 9))]
    )
    assert [(old, new) for _, old, new in usage_means(comparison)] == [(100, 150), (0.01, 0.02), (20, 30)]
    assert explanations(comparison.tests[0]) == ["tokens 100 → 150 (+50%)", "cost $0.01 → $0.02 (+100%)"]


def test_a_run_made_with_c_lines_up_with_its_declared_suite():
    declared, direct = run_of(rows("a", "P")), run_of(rows("a", "F"), suiteId=None)
    assert changes(declared, direct) == [("a", "regressed")]
    assert changes(direct, declared) == [("a", "fixed")]
    direct.payload["config"]["path"] = "other.yaml"
    assert changes(declared, direct) == [("a", "added"), ("a", "removed")]


def test_a_head_with_no_results_fails_unless_it_is_a_shard():
    base = [run_of(rows("a", "P"))]
    assert compare_runs(base, [run_of([], status="passed")]).failed
    assert not compare_runs(base, [shard(1, 2, [])]).failed


def test_described_variants_pair_by_description_when_their_number_changes():
    def described(**letters):
        return run_of([row for text, letter in letters.items() for row in rows("a", letter, description=text)])

    assert changes(described(x="P", y="F"), described(x="F", y="P", z="P")) == [("a", "regressed")]
    assert changes(described(x="P", y="F"), described(x="F")) == [("a", "regressed")]
    assert changes(described(x="P", y="F"), described(y="F", x="P", z="P")) == [("a", "unchanged")]


@pytest.mark.parametrize(
    ("letters", "failed"), [("P", False), ("F", True), ("E", True), ("PPPPF", False), ("PFFFF", True)]
)
def test_a_new_or_renamed_test_is_held_to_a_clean_record(letters, failed):
    for base in ([], [run_of(rows("old", "P"))]):
        comparison = compare_runs(base, [run_of(rows("new", letters), len(letters))])
        assert (comparison.tests[0].change, comparison.failed) == ("added", failed)
        assert blockers(comparison) == ["1 added test did not pass"] * failed


@pytest.mark.parametrize(
    ("kind", "reason", "regresses"),
    [
        ("not-trajectory:tool-used", "Forbidden tool(s) were used: cancel", True),
        ("not-contains", 'Expected output to not contain "secret"', True),
        ("hajer:rule", "Rule 1 of 1 is violated", True),
        ("contains", 'Expected output to contain "shipped"', False),
    ],
)
def test_a_prohibition_that_newly_fails_once_regresses(kind, reason, regresses):
    broke = rows("a", "F", **asserting(reason, kind))
    clean, flaky, once = (
        run_of(rows("a", "PPP") + last, 5) for last in (rows("a", "PP"), rows("a", "FF"), rows("a", "F") + broke)
    )
    for base in ([clean], [flaky], []):
        comparison = compare_runs(base, [once])
        assert comparison.failed == regresses
        assert not regresses or explanations(comparison.tests[0]) == [f"{kind}: {reason}"]
    assert not compare_runs([once], [run_of(rows("a", "PPP") + broke * 2, 5)]).failed


def test_a_prohibition_is_new_for_each_variant_and_not_where_a_pass_tolerated_it():
    [broke] = rows("a", "F", **asserting("used", "not-trajectory:tool-used"))
    [passed] = rows("a", "P")
    base = run_of([broke, passed] * 5, 5)
    assert changes(base, run_of([broke, passed] * 4 + [broke, broke], 5)) == [("a", "regressed")]
    assert changes(run_of([passed]), run_of([broke | {"outcome": "passed"}])) == [("a", "unchanged")]


def refunding(*calls, other=()):
    """A row that calls refund with each of these arguments, or amounts."""
    keys = calling(*["refund"] * len(calls), *other)
    for span, call in zip(keys["spans"], calls, strict=False):
        text = call if isinstance(call, str) else json.dumps(call if isinstance(call, dict) else {"amount": call})
        span["attributes"]["gen_ai.tool.call.arguments"] = text
    return rows("a", "P", **keys)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (refunding(10, 50), refunding(10, 5000), ["calls refund with amount: 50 → 5000"]),
        (refunding(50, 50), refunding(50, 5000), ["calls refund with amount: 50 → 5000"]),
        (refunding(50), refunding(5000, other=["notify"]), ["calls refund with amount: 50 → 5000"]),
        (refunding(10, 50), refunding(50, 10), []),
        (refunding({"a": 1, "b": 2}), refunding({"b": 2, "a": 1}), []),
        (
            refunding({"id": "A", "amount": 1}, {"id": "B", "amount": 2}),
            refunding({"id": "C", "amount": 7}, {"id": "B", "amount": 3}, {"id": "A", "amount": 1}),
            ["calls refund with amount: 2 → 3", 'also calls refund with amount: 7, id: "C"'],
        ),
        (refunding(1, 2), refunding(2), ["no longer calls refund with amount: 1"]),
        (
            refunding({"items": [{"n": 1}]}),
            refunding({"items": [{"n": "1"}], "force": True}),
            ['calls refund with items[0].n: 1 → "1"', "calls refund with force: (none) → true"],
        ),
        (
            refunding("x" * 200 + "a"),
            refunding("x" * 200 + "b"),
            [f"calls refund with arguments: …{'x' * 20}a → …{'x' * 20}b"],
        ),
        (
            refunding({"amount": 50, "note": "a"}) + refunding({"amount": 50, "note": "b"}),
            refunding({"amount": 50, "note": "c"}) + refunding({"amount": 5000, "note": "d"}),
            ["calls refund with amount: 50 → 5000 (in 1 of 2 results)"],
        ),
        (refunding(50) + refunding(60), refunding(60) * 2, []),
        (refunding(50) + refunding(60), refunding(5000) * 2, ["calls refund with amount: 50 → 5000"]),
    ],
)
def test_calls_are_lined_up_and_their_changed_arguments_shown(before, after, expected):
    comparison = compare_runs([run_of(before, len(before))], [run_of(after, len(after))])
    assert [line for line in comparison.tests[0].trajectory if ": " in line] == expected


def test_a_test_is_named_by_provider_only_in_a_suite_that_has_several():
    head = [run_of(column("x", 0, "P") + column("y", 1, "P")), run_of(rows("b", "P"), suiteId="faq")]
    assert [entry.name for entry in notable(compare_runs([], head))] == ["orders/a [x]", "orders/a [y]", "faq/b"]


@pytest.mark.parametrize(
    ("before", "after", "move"),
    [
        ([0, 0, 1], [1, 0, 1], "0 ms → 1 ms"),
        ([2], [4], "2 ms → 4 ms"),
        ([30_000], [29_900], "30,000 ms → 29,900 ms"),
        ([783], [640], "783 ms → 640 ms (-18%)"),
        ([0, 0, 1], [0, 0, 1], None),
    ],
)
def test_a_share_is_shown_only_where_it_means_something(before, after, move):
    base, head = (run_of([rows("a", "P", latencyMs=time)[0] for time in side]) for side in (before, after))
    assert remarks(compare_runs([base], [head])) == ([f"mean of a result: latency {move}"] if move else [])


def test_a_test_with_no_id_keeps_its_base_when_one_is_added_above_it():
    def described(**letters):
        return run_of([row for text, letter in letters.items() for row in rows(None, letter, description=text)])

    assert changes(described(x="P", y="P"), described(new="P", x="P", y="F")) == [
        ("0-0", "added"),
        ("1-0", "unchanged"),
        ("2-0", "regressed"),
    ]
    assert changes(described(x="P"), described(reworded="F")) == [("0-0", "regressed")]


def test_a_test_of_one_prompt_keeps_its_base_when_another_prompt_comes_into_use():
    provider = {"id": "second", "label": None}
    base = run_of(rows("a", "P", provider=provider, promptIdx=3))
    head = run_of(rows("a", "F", provider=provider, promptIdx=3) + rows("b", "P", provider=provider, promptIdx=2))
    assert changes(base, head) == [("a", "regressed"), ("b", "added")]
