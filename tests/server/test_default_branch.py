import json
import re
from pathlib import Path

import pytest

from factories import make_result
from hajer.client.fetch import latest_default_run
from hajer.errors import HajerError
from hajer.payload.notes import Shard, partial_note, repeat_note, shard_note
from hajer.project.manifest import Manifest, Obligation, Suite
from hajer.server.history import WINDOW
from hajer.settings import load_settings
from server.platform_process import make_git, make_run

TESTS = "/repos/acme/shop/tests"
PULL_REQUEST = make_git("change", prNumber=7, baseRef="main", headRef="change")


def covering(outcome="passed", obligation="obl_a", **keys):
    return make_run([make_result(outcome=outcome, obligationIds=[obligation])], **keys)


def section(team, name, query=""):
    return re.search(f'<section id="{name}">(.*?)</section>', team.page(TESTS + query), re.DOTALL)[1]


def obligations(team):
    found = re.findall(r'class="badge (\w+)".*?(obl_\w+)', section(team, "obligations"), re.DOTALL)
    return {name: status for status, name in found}


def strips(team, name="tests", query=""):
    """Each test's outcomes by their first letters, in the order shown."""
    rows = re.findall(r'<th scope="row"><b>(.*?)</b>(.*?)</tr>', section(team, name, query), re.DOTALL)
    return [(test, "".join(re.findall(r'class="cell (\w)', row))) for test, row in rows]


def latest(team, head):
    return latest_default_run(load_settings(team.environment), head)


@pytest.mark.parametrize(
    "keys",
    [
        {"filters": {"workflowId": "wf_orders", "obligationIds": []}},
        {"warnings": [partial_note(["--failed"])]},
        {"warnings": [shard_note(Shard(1, 2, 9, "ab"))]},
        {"status": "aborted", "warnings": [partial_note(["--failed"])]},
        {"git": make_git("main", prNumber=3)},
        {"git": make_git("main", headRef="main", baseRef="main")},
        {"git": make_git("other")},
        {"git": make_git(dirty=True)},
        {"createdAt": "2025-02-01T10:00:00Z"},
    ],
    ids=["filter", "rerun", "shard", "aborted", "fork", "fork-unnumbered", "branch", "uncommitted", "uploaded-late"],
)
def test_only_the_latest_complete_run_stands_for_the_default_branch(team, keys):
    standing = covering("failed")
    team.upload(standing)
    team.upload(covering(**keys))
    assert obligations(team) == {"obl_a": "failing"}
    assert latest(team, make_run(git=PULL_REQUEST)) == standing


def test_a_run_with_no_results_does_not_stand_for_it(team):
    team.upload(make_run([], status="passed"))
    assert latest(team, make_run()) is None


def test_a_dirty_build_in_ci_does(team):
    team.upload(covering(git=make_git(dirty=True, repository="acme/shop")))
    assert obligations(team) == {"obl_a": "verified"}


def test_a_clock_that_is_ahead_does_not_pin_the_state(team):
    team.upload(covering(createdAt="9999-12-31T23:59:59.999999999Z"))
    team.upload(covering("failed", createdAt="2999-01-01T00:00:00Z"))
    assert obligations(team) == {"obl_a": "failing"}


def test_an_obligation_takes_its_state_from_every_suite(team):
    team.upload(covering("errored", suiteId="billing"))
    team.upload(covering())
    team.upload(covering(obligation="obl_b", suiteId="search"))
    team.upload(covering(obligation="obl_proposed", git=PULL_REQUEST))
    team.upload(make_run([make_result(obligationIds=["obl_unasserted"], assertions=[])], suiteId="smoke"))
    expected = {"obl_a": "failing", "obl_b": "verified", "obl_proposed": "untested", "obl_unasserted": "untested"}
    assert obligations(team) == expected


def test_a_manifest_adds_titles_and_untested_obligations(team):
    team.upload(covering())
    team.link(manifest=Manifest(Path(), [], [Obligation(f"obl_{x}", f"Promise {x}", "wf", None) for x in "ab"]))
    team.link(default_branch="main")
    assert obligations(team) == {"obl_a": "verified", "obl_b": "untested"}
    assert "Promise b" in section(team, "obligations")


def test_a_suite_that_the_manifest_dropped_counts_only_if_it_runs_again(team):
    team.upload(covering("failed", suiteId="old"))
    team.upload(covering())
    team.link(manifest=Manifest(Path(), [Suite("orders", "evals/orders.yaml", None)], []))
    assert obligations(team) == {"obl_a": "verified"}
    team.upload(covering("failed", suiteId="old", createdAt="2999-01-01T00:00:00Z"))
    assert obligations(team) == {"obl_a": "failing"}


def test_history_lines_tests_up_and_tells_flaky_from_broken(team):
    outcomes = {"steady": "pppp", "fixed": "pfpp", "flaky": "fpfp", "broken": "ppfe", "new": "aapp", "gone": "ppaa"}
    names = {"p": "passed", "f": "failed", "e": "errored"}
    for run in range(4):
        results = [make_result(test, names[marks[run]]) for test, marks in outcomes.items() if marks[run] != "a"]
        team.upload(make_run(results[:: 1 if run % 2 else -1]))
    order = ["broken", "fixed", "flaky", "steady", "new", "gone"]
    assert strips(team) == [(test, outcomes[test]) for test in order]
    assert [test for test, _ in strips(team, "flaky")] == ["flaky"]


def test_repeats_that_disagree_are_flaky_and_variants_are_not(team):
    rows = [make_result(test, outcome) for test in ("repeated", "variants") for outcome in ("passed", "failed")]
    team.upload(make_run(rows, warnings=[repeat_note(2, "repeated")]))
    assert [test for test, _ in strips(team, "flaky")] == ["repeated"]


def test_a_pull_requests_failure_is_neither_history_nor_a_flip(team):
    for run in (covering(), covering("failed", git=PULL_REQUEST), covering()):
        team.upload(run)
    assert strips(team) == [("t1", "pp")]
    assert strips(team, query="?branches=all") == [("t1", "pfp")]
    assert strips(team, "flaky", "?branches=all") == []


def test_history_is_paged_by_run(team):
    for outcome in ["failed"] + ["passed"] * WINDOW:
        team.upload(covering(outcome))
    assert [strips(team, query=f"?window={n}") for n in (1, 2, 3)] == [[("t1", "p" * WINDOW)], [("t1", "f")], []]


def test_a_run_is_compared_with_the_default_branch_as_it_then_stood(team):
    runs = [covering(git=PULL_REQUEST), covering(), covering("failed", git=PULL_REQUEST), covering("failed")]
    paths = [team.upload(run)["path"] for run in runs]
    baselines = [re.findall('with <a href="(/runs/.*?)"', team.page(path)) for path in paths]
    assert baselines == [[paths[3]], [], [paths[1]], [paths[1]]]
    assert "1 regressed" in team.page(paths[2])


def test_the_base_is_of_the_same_suite_and_never_the_head_itself(team):
    first, second = make_run(), make_run()
    for run in (first, second, make_run(suiteId="billing")):
        team.upload(run)
    assert latest(team, second) == first
    assert latest(team, make_run(suiteId="new")) is None


def test_a_base_that_cannot_be_asked_for_is_an_error(team):
    with pytest.raises(HajerError, match="acme/other is not linked to the team; link it with"):
        latest(team, make_run(git=make_git(remote="git@github.com:acme/other.git")))
    with pytest.raises(HajerError, match="names no repository"):
        latest(team, make_run(git=None))
    for variables, message in (
        ({"HAJER_API_KEY": "wrong"}, "answered 401"),
        ({"HAJER_API_KEY": ""}, "HAJER_API_KEY is not set"),
        ({"HAJER_BASE_URL": f"{team.server.url}/elsewhere"}, "answered 404"),
    ):
        with pytest.raises(HajerError, match=message):
            latest_default_run(load_settings(team.environment | variables), make_run())


def test_compare_takes_the_default_branch_as_its_base(team, hajer, tmp_path):
    team.upload(covering())
    (tmp_path / "head.json").write_text(json.dumps(covering("failed", git=PULL_REQUEST)))
    done = hajer("compare", "platform:default", "head.json", "--json", env=team.environment)
    assert done.returncode == 1, done.stderr
    assert [test["change"] for test in json.loads(done.stdout)["tests"]] == ["regressed"]


def test_a_head_run_with_c_is_compared_with_its_declared_suite(team, hajer, tmp_path):
    team.upload(covering())
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals" / "orders.yaml").touch()
    (tmp_path / "hajer.yaml").write_text("version: 1\nsuites: [{id: orders, path: evals/orders.yaml}]\n")
    (tmp_path / "head.json").write_text(json.dumps(covering("failed", git=PULL_REQUEST) | {"suiteId": None}))
    done = hajer("compare", "platform:default", "head.json", "--json", env=team.environment)
    assert [test["change"] for test in json.loads(done.stdout)["tests"]] == ["regressed"]


def test_rules_that_held_in_different_suites_verify_their_obligation(team):
    def ruled(suite, *phrases):
        keys = {"type": "hajer:rule", "metric": "obl_a", "score": 1, "weight": None}
        found = [
            keys | {"passed": "violated" not in each, "reason": f"Rule {n} of 2 {each}"}
            for n, each in enumerate(phrases, 1)
        ]
        return make_run([make_result(obligationIds=[], assertions=found)], suiteId=suite)

    for run, status in (
        (ruled("one", "held", "was not triggered"), "untested"),
        (ruled("two", "was not triggered", "held"), "verified"),
        (ruled("three", "is violated", "held"), "failing"),
    ):
        team.upload(run)
        assert obligations(team) == {"obl_a": status}
