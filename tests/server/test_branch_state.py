"""What the platform says of the default branch, whatever order runs arrive in and however they end."""

import html
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from factories import make_result
from hajer.payload.lineage import Lineage, lineage_note
from hajer.payload.notes import abort_note, repeat_note
from hajer.payload.replays import replayed_notes
from hajer.project.manifest import Manifest, Suite
from hajer.server.history import WINDOW
from review_cases import ungraded
from server.platform_process import make_git, make_run
from server.test_default_branch import PULL_REQUEST, TESTS, covering, latest, obligations, section, strips

NOON = 1_700_000_000
FILTERED = {"workflowId": "wf_orders", "obligationIds": []}


def sha(number):
    return f"{number:07d}" + "a" * 33


def on(number, time=None, ancestors=None):
    """The keys of a run of main's nth commit, from a shallow clone. With no time, it has no note."""
    lineage = Lineage(sha(number), time, [sha(one) for one in ancestors or [number - 1]])
    return {"git": make_git() | {"commitSha": sha(number)}, "warnings": [lineage_note(lineage)] if time else []}


def words(markup):
    return " ".join(html.unescape(re.sub(r"<(style|script).*?</\1>|<[^>]*>", "", markup, flags=re.DOTALL)).split())


def hero(team):
    state, text = re.search(r'<header class="hero (\w+)">(.*?)</header>', team.page(TESTS), re.DOTALL).groups()
    return state, words(text)


def home(team):
    return re.findall(r'class="badge (\w+)"', team.page("/"))[0]


def test_a_rerun_of_an_older_commit_leaves_main_red(team):
    red = covering("failed", **on(2))
    for run in (covering(**on(1)), red, covering(**on(1)), covering(**on(1, NOON))):
        team.upload(run)
    assert hero(team)[0] == "failed" and "On main at 0000002," in hero(team)[1]
    assert latest(team, make_run(git=PULL_REQUEST)) == red
    assert "regressed" not in words(team.page(team.upload(covering("failed", git=PULL_REQUEST))["path"]))
    assert strips(team) == [("t1", "pppf")]
    team.upload(covering(**on(2)))
    assert hero(team)[0] == "passed"


def test_a_stale_checkout_of_a_commit_that_never_ran_leaves_main_red(team):
    team.upload(covering("failed", **on(9, NOON + 60)))
    stale = team.upload(covering(**on(3, NOON)))
    assert obligations(team) == {"obl_a": "failing"}
    assert "A newer commit, 0000009, stands for main" in words(team.page(stale["path"]))


def test_ancestry_outranks_clocks_in_any_order_of_arrival(server):
    @settings(max_examples=8)
    @given(st.permutations(range(1, 6)), st.lists(st.sampled_from([NOON - 9, NOON, 9 * NOON]), min_size=6, max_size=6))
    def check(order, times):
        team = server.team()
        for number in [*order, order[0]]:
            team.upload(make_run(**on(number, times[number])))
        team.link()
        shown = re.findall(r'title="passed on main 000000(\d)', section(team, "tests"))
        assert shown == sorted(map(str, [*order, order[0]]))

    check()


def test_commits_that_arrive_together_are_ordered_and_a_cycle_is_harmless(team):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(team.upload, [make_run(**on(number, NOON - number)) for number in range(8, 0, -1)]))
    assert re.findall(r'title="passed on main 000000(\d)', section(team, "tests")) == list("12345678")
    team.upload(make_run(**on(1, NOON, ancestors=[1, 8])))
    assert strips(team) == [("t1", "p" * 9)]


def test_an_aborted_run_stands_and_says_why_but_is_no_base(team):
    green = covering(**on(1))
    team.upload(green)
    team.upload(make_run([], filters=FILTERED, **on(2)))
    assert hero(team)[0] == "passed"
    aborted = team.upload(make_run([], warnings=[abort_note("No module named 'shop'")]))
    assert (hero(team)[0], home(team), obligations(team)) == ("aborted", "aborted", {"obl_a": "aborted"})
    assert all("No module named 'shop'" in words(team.page(path)) for path in (TESTS, aborted["path"]))
    assert latest(team, make_run(git=PULL_REQUEST)) == green
    team.upload(covering())
    assert (hero(team)[0], obligations(team)) == ("passed", {"obl_a": "verified"})


def test_a_run_of_a_suites_file_is_a_run_of_the_suite(team):
    team.upload(covering("failed", suiteId=None))
    team.upload(green := covering())
    assert (hero(team)[0], strips(team)) == ("passed", [("t1", "fp")])
    assert latest(team, make_run(suiteId=None)) == green
    team.link(manifest=Manifest(Path(), [Suite("orders", "evals/orders.yaml", None)], []))
    team.upload(covering("failed", suiteId=None))
    assert hero(team)[0] == "failed"
    team.upload(covering())
    assert "1 of 1 suite passing" in hero(team)[1]


def test_an_unpushed_commit_and_a_scratch_file_leave_main_as_it_is(team):
    team.link(manifest=Manifest(Path(), [Suite("orders", "evals/orders.yaml", None)], []))
    team.upload(covering("failed", **on(1, NOON)))
    local = on(2) | {"warnings": [lineage_note(Lineage(sha(2), NOON + 9, [sha(1)], is_unpushed=True))]}
    team.upload(covering(**local))
    assert home(team) == "failed"
    team.upload(covering(**on(3, NOON + 20, [1])))
    scratch = {"path": "scratch.yaml", "description": None, "providerIds": []}
    team.upload(covering("failed", suiteId=None, config=scratch, **on(3, NOON + 20, [1])))
    assert home(team) == "passed"


def test_the_home_page_shows_the_default_branch_not_the_last_run(team):
    for run in (covering("failed"), covering(suiteId="billing"), covering(git=PULL_REQUEST)):
        team.upload(run)
    assert home(team) == "failed"


def test_deleting_an_obligations_only_test_is_not_all_verified(team):
    results = [make_result(name, obligationIds=[f"obl_{name}"]) for name in "abc"]
    team.upload(make_run(results))
    assert "2/3 verified" in words(team.page(team.upload(make_run(results[:2], git=PULL_REQUEST))["path"]))
    for keys in ({"filters": FILTERED}, {"status": "aborted"}):
        page = words(team.page(team.upload(make_run(results[:2], git=PULL_REQUEST, **keys))["path"]))
        assert "1 not run" in page and "removed" not in page


def test_history_outlives_a_providers_new_label_and_then_its_new_model(team):
    for model, label in (("small", None), ("small", "Agent"), ("small", "Support"), ("large", "Support")):
        team.upload(make_run([make_result(provider={"id": model, "label": label})]))
    assert strips(team) == [("t1", "pppp")]
    oldest = re.search(r'class="cell passed" href="(.*?)"', section(team, "tests"))[1]
    assert team.page(oldest).count('<summary><span class="badge') == 1


def test_a_break_and_its_fix_are_not_flaky_but_one_commit_that_disagrees_is(team):
    for number, broke, unsure in ((1, "passed", "passed"), (2, "failed", "failed"), (2, "failed", "passed")):
        team.upload(make_run([make_result("broke", broke), make_result("unsure", unsure)], **on(number)))
    team.upload(make_run([make_result("broke"), make_result("unsure")]))
    assert [test for test, _ in strips(team, "flaky")] == ["unsure"]


def test_replayed_results_count_as_verdicts_only(team):
    for outcomes in (["passed"] * 2, ["failed"] * 2, ["passed"] * 2, ["passed", "failed"]):
        run = make_run([make_result(outcome=one) for one in outcomes] + [make_result("live", cost=0.5)])
        path = team.upload(run | {"warnings": [repeat_note(2, "t1"), *replayed_notes(run["results"][:2])]})["path"]
    assert (strips(team)[0], strips(team, "flaky")) == (("t1", "pfpf"), [])
    assert "No live run reported a cost" in section(team, "history")
    assert all("replayed" in words(team.page(page)) for page in ("/", "/runs", path))
    assert "failed (replayed) on main" in section(team, "tests")


def test_a_suite_that_is_new_in_a_pull_request_is_not_retired(team):
    team.upload(covering(suiteId="old", **on(1)))
    team.upload(covering(**on(2)))
    team.link(manifest=Manifest(Path(), [Suite("orders", "evals/orders.yaml", None)], []))
    team.upload(covering(suiteId="proposed", git=PULL_REQUEST))
    team.upload(covering("failed", suiteId="old", createdAt="2999-01-01T00:00:00Z", **on(1)))
    assert "orders proposed new old retired" in words(section(team, "history"))
    assert hero(team)[0] == "passed"


def test_history_says_since_when_a_test_fails_and_is_searched(team):
    for number in range(WINDOW + 1):
        results = [make_result("always", "failed"), make_result("Refund", "failed" if number > 27 else "passed")]
        team.upload(make_run(results + [make_result("fresh")] * (number > 28), **on(number)))
    team.upload(make_run([], **on(40)))
    shown = words(section(team, "tests"))
    for said in ("always Failing since 0000002 or earlier", "Refund Failing since 0000028 ", "fresh new in 0000029"):
        assert said in shown
    assert f'href="https://github.com/acme/shop/commit/{sha(28)}"' in section(team, "tests")
    assert [test for test, _ in strips(team, query="?q=reFUND")] == ["Refund"]


def test_a_graders_outage_is_no_failing_obligation_and_no_flip(team):
    for number in range(1, 5):
        run = covering(**on(number))
        if number % 2 == 0:
            [result] = run["results"]
            [outage] = ungraded(result["testCaseId"], obligationIds=result["obligationIds"])
            run = make_run([outage], **on(number))
        team.upload(run)
    page = team.page(TESTS)
    assert 'class="badge not graded">not graded<' in section(team, "obligations") and "0 of 1" in words(page)
    assert page.count('<a class="cell not graded"') == 2 and "No test went back and forth" in page
    assert hero(team)[0] == "failed" and "[E_NOT_GRADED]" in page and "Failing since" not in page
