import pytest

from hajer.errors import HajerError
from hajer.payload.encode import encode
from hajer.payload.notes import partial_reason, repeat_note, repeats_of
from hajer.payload.read import parse_payload
from hajer.review.flakiness import group_tests
from hajer.review.merge import merge_shards
from review_cases import rows, run_of, shard


def git(commit):
    return {"commitSha": commit, "branch": "main", "dirty": False, "remoteUrl": None, "ci": None}


def test_shards_become_one_whole_run_whatever_their_order():
    shards = [
        shard(1, 3, rows("c", "P", testIdx=2, cost=0.5), warnings=["w"]),
        shard(2, 3, [], createdAt="2027-01-02T09:00:00Z"),
        shard(3, 3, rows("b", "F", testIdx=1, cost=0.25), warnings=["w"]),
    ]
    [merged] = merge_shards(shards)
    assert encode(merge_shards(shards[::-1])[0]) == encode(merged)
    assert parse_payload(encode(merged)) == merged
    assert merged["runId"] not in [run.payload["runId"] for run in shards]
    assert [(result["testCaseId"], result["testIdx"]) for result in merged["results"]] == [("b", 1), ("c", 2)]
    assert (merged["status"], merged["engineExitCode"], merged["createdAt"]) == ("failed", 100, "2027-01-02T09:00:00Z")
    assert (merged["stats"]["total"], merged["stats"]["failed"], merged["stats"]["cost"]) == (2, 1, 0.75)
    assert (merged["warnings"], partial_reason(merged)) == (["w"], None)


def test_a_rerun_shard_gives_another_run_id():
    first = shard(1, 2, rows("a", "P"))
    assert len({merge_shards([first, shard(2, 2, rows("b", "P"))])[0]["runId"] for _ in range(2)}) == 2


def test_shards_numbered_from_zero_keep_their_tests_and_repeats_apart():
    notes = [repeat_note(2)]
    [merged] = merge_shards(
        [
            shard(1, 2, rows(None, "PF", description="x"), warnings=notes),
            shard(2, 2, rows(None, "PP", description="y"), warnings=notes),
        ]
    )
    assert [result["testCaseId"] for result in merged["results"]] == ["0-0", "1-0", "2-0", "3-0"]
    assert repeats_of(merged).default == 2
    assert [test.stability for test in group_tests(merged)] == ["flaky", "passed"]


def test_an_aborted_shard_aborts_the_merge():
    [merged] = merge_shards([shard(1, 2, rows("a", "F")), shard(2, 2, [], status="aborted", engineExitCode=1)])
    assert (merged["status"], merged["engineExitCode"]) == ("aborted", 1)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([], "missing shard 2/2"),
        ([shard(1, 2, rows("a", "P")), shard(2, 2, [])], "shard 1/2 is repeated"),
        ([shard(2, 3, [])], "differ in number of shards"),
        ([shard(2, 2, [], selection="ff")], "differ in selection of tests"),
        ([shard(2, 2, [], git=git("abc"))], "differ in commit"),
        ([shard(2, 2, [], filters={"workflowId": "wf", "obligationIds": []})], "differ in filters"),
        ([shard(2, 2, rows("b", "PP"), warnings=[repeat_note(2)])], "differ in repeat count"),
        ([shard(2, 2, [], suiteId="billing")], "missing shard 1/2"),
        ([shard(3, 2, [])], "is not a shard"),
        ([run_of(rows("b", "P"))], "is not a shard"),
    ],
)
def test_anything_but_the_whole_set_of_one_runs_shards_is_refused(others, message):
    with pytest.raises(HajerError, match=message):
        merge_shards([shard(1, 2, rows("a", "P")), *others])


def test_shards_with_no_results_at_all_are_refused():
    with pytest.raises(HajerError, match="no results at all"):
        merge_shards([shard(1, 2, []), shard(2, 2, [])])


def test_a_huge_shard_count_is_refused_without_listing_it():
    with pytest.raises(HajerError, match="and 999,999,988 more"):
        merge_shards([shard(1, 999_999_999, rows("a", "P"))])


def test_a_shard_that_never_started_is_named_as_such():
    with pytest.raises(HajerError, match="aborted before it chose its tests"):
        merge_shards([shard(1, 2, rows("a", "P")), run_of([])])


def test_a_rows_note_is_dropped_when_the_rows_are_renumbered():
    notes = ["[I_ROWS] 0:1x1x2"]
    [merged] = merge_shards([shard(1, 2, rows(None, "PF")), shard(2, 2, rows(None, "PP"), warnings=notes)])
    assert merged["warnings"] == []
