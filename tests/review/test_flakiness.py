import pytest
from hypothesis import given
from hypothesis import strategies as st

from hajer.payload.notes import Stretch, repeat_note, rows_notes
from hajer.review.flakiness import group_tests, reaches_pass_rate
from review_cases import detail, rows, run_of


def rates(run):
    tests = group_tests(run.payload, run.details)
    return [(test.id, test.stability, [(one.passes, len(one.rows)) for one in test.variants]) for test in tests]


def test_repeats_tell_flaky_from_failing():
    run = run_of(rows("a", "PPP") + rows("b", "PEP") + rows("c", "FFE"), repeat=3)
    assert rates(run) == [("a", "passed", [(3, 3)]), ("b", "flaky", [(2, 3)]), ("c", "failing", [(0, 3)])]


def test_rows_that_share_an_id_are_variants_unless_repeats_are_recorded():
    assert rates(run_of(rows("a", "PF"))) == [("a", "failing", [(1, 1), (0, 1)])]


def test_a_variant_that_always_fails_is_not_hidden_by_the_others():
    run = run_of(rows("a", "PPPPF" * 2), repeat=2)
    assert rates(run) == [("a", "failing", [(2, 2)] * 4 + [(0, 2)])]
    assert not reaches_pass_rate(run.payload, 0.5)


def test_a_tests_own_repeat_count_wins():
    run = run_of(rows("a", "PF") + rows("b", "PPF"), warnings=[repeat_note(3, "b")])
    assert rates(run) == [("a", "failing", [(1, 1), (0, 1)]), ("b", "flaky", [(2, 3)])]


def test_one_id_in_two_scenarios_is_not_read_as_interleaved_variants():
    apart = run_of(rows("a", "PP") + rows("b", "PP") + rows("a", "FF"), repeat=2)
    adjacent = run_of(rows("a", "PPFF"), repeat=2, details=[detail(lang=lang) for lang in "eeff"])
    assert rates(apart)[0] == rates(adjacent)[0] == ("a", "failing", [(2, 2), (0, 2)])


def test_a_var_that_changes_on_every_repeat_does_not_split_them():
    run = run_of(rows("a", "PPFP"), repeat=2, details=[detail(session=n) for n in range(4)])
    assert rates(run) == [("a", "flaky", [(1, 2), (2, 2)])]


def test_repeats_of_tests_with_no_id_are_found_by_description_or_details():
    described = run_of(rows(None, "PF", description="x") + rows(None, "PP", description="y"), repeat=2)
    detailed = run_of(rows(None, "PFPP"), repeat=2, details=[detail(q=q) for q in "xxyy"])
    assert rates(described) == rates(detailed) == [("0-0", "flaky", [(1, 2)]), ("2-0", "passed", [(2, 2)])]
    assert reaches_pass_rate(detailed.payload, 0.5, detailed.details)


@pytest.mark.parametrize("letters", ["PPFF", "PFPF"])
def test_rows_that_may_not_be_repeats_are_never_averaged(letters):
    assert not reaches_pass_rate(run_of(rows(None, letters, description="same"), repeat=2).payload, 0.5)


@pytest.mark.parametrize(("rate", "reached"), [(0, True), (0.8, True), (0.81, False), (1, False)])
def test_the_pass_rate_is_reached_at_equality(rate, reached):
    assert reaches_pass_rate(run_of(rows("a", "PPFPP") + rows("b", "PPPPP"), repeat=5).payload, rate) is reached


def test_an_aborted_or_empty_run_reaches_no_rate():
    assert not reaches_pass_rate(run_of(rows("a", "P"), status="aborted").payload, 0)
    assert not reaches_pass_rate(run_of([], status="passed").payload, 0)


@given(st.data(), st.integers(1, 4), st.lists(st.integers(1, 5), min_size=1, max_size=4), st.booleans())
def test_the_engines_numbering_is_undone_in_any_order_of_rows(data, times, variant_counts, named):
    results, details = [], []
    for test, count in enumerate(variant_counts):
        for variant in list(range(count)) * times:
            index = len(results) // 2
            for prompt in (0, 1):
                results += rows(f"t{test}" if named else None, "P", testIdx=index, promptIdx=prompt)
                details.append(detail(test=test, variant=variant, prompt=prompt))
    order = data.draw(st.permutations(range(len(results))))
    payload = run_of([], repeat=times).payload
    payload["results"] = [results[n] for n in order]
    for result in results:
        result["testCaseId"] = result["testCaseId"] or f"{result['testIdx']}-{result['promptIdx']}"
    details = [details[n] for n in order]
    variants = [one for test in group_tests(payload, None if named else details) for one in test.variants]
    assert len(variants) == 2 * sum(variant_counts)
    assert all([details[row] for row in one.rows] == [details[one.rows[0]]] * times for one in variants)


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=1, max_size=70), st.integers(1, 3))
def test_the_rows_note_groups_tests_that_have_no_id(shapes, times):
    stretches, expected, start = [], [], 0
    for variants, repeats in shapes:
        stretches.append(Stretch(start, 1, variants, repeats))
        expected += [list(range(start + variant, stretches[-1].end, variants)) for variant in range(variants)]
        start = stretches[-1].end
    run = run_of(rows(None, "P" * start), repeat=times, warnings=rows_notes(stretches))
    assert [(test.position, test.rows) for test in group_tests(run.payload)] == list(enumerate(expected))


def test_the_rows_note_tells_neighbours_that_share_an_id_from_variants():
    run = run_of(rows("a", "PPPFFF"), repeat=3, warnings=["[I_ROWS] 0:2x1x3"])
    assert rates(run) == [("a", "failing", [(3, 3), (0, 3)])]


@pytest.mark.parametrize("note", ["[I_ROWS] 0:1x0x2 x", "[I_ROWS] 0:1x1x2 1:1x1x2", "[I_ROWS] 9:999999999x9x9"])
def test_a_rows_note_that_fits_no_row_changes_nothing(note):
    assert rates(run_of(rows("a", "PF"), warnings=[note])) == [("a", "failing", [(1, 1), (0, 1)])]
