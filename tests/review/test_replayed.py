"""A replayed result says so everywhere, and is no evidence of spend or flakiness."""

import json
from xml.etree import ElementTree

from click.testing import CliRunner

from hajer.cli.main import hajer
from hajer.payload.read import parse_payload
from hajer.payload.replays import Replayed, replayed_notes
from hajer.payload.trim import trim
from hajer.review.changes import outcome_move, usage_means
from hajer.review.compare import compare_runs
from hajer.review.explain import run_json, run_lines
from hajer.review.flakiness import group_tests, reaches_pass_rate
from hajer.review.github import publish
from hajer.review.html import render_html
from hajer.review.junit import render_junit
from hajer.review.markdown import render_markdown
from hajer.review.merge import merge_shards
from hajer.review.summary import suite_report
from review_cases import keep, rows, run_of, shard


def using(tokens):
    return {"tokenUsage": {"prompt": tokens, "completion": 0, "total": tokens, "cached": 0}}


def replaying(run, *test_ids):
    run.payload["warnings"] += replayed_notes(one for one in run.payload["results"] if one["testCaseId"] in test_ids)
    return run


def test_every_format_says_which_results_were_replayed(tmp_path):
    run = replaying(run_of(rows("taped", "F", **using(7000)) + rows("live", "F", **using(30))), "taped")
    tests = group_tests(run.payload)
    summary, shown = suite_report(run, None, color=False), run_lines(run, tests, color=False)
    for lines in (summary, shown):
        assert [line for line in lines if line.startswith("FAILED")] == ["FAILED taped (replayed)", "FAILED live"]
    assert summary[-1] == "1 of 2 results replayed from recorded model calls"
    assert [result["replayed"] for result in run_json(run, tests)["results"]] == [True, False]
    assert "| taped | failed<br>replayed |" in render_markdown([run], None)
    cases = ElementTree.fromstring(render_junit([run])).iter("testcase")
    assert [case.find("*/property[@name='replayed']") is not None for case in cases] == [True, False]
    assert ["(replayed)" in line for line in publish([run], None, {"GITHUB_ACTIONS": "true"})] == [True, False]
    page = render_html([run], None, None)
    assert page.count('<span class="chip">replayed</span>') == 1
    assert 'Tokens</dt><dd>30<small class="">30 a result' in page

    keep(tmp_path, tmp_path, run)
    listed = CliRunner().invoke(hajer, ["runs", "--all"], env={"HAJER_CACHE_DIR": str(tmp_path)})
    assert "0/2 (replayed)" in listed.stdout


def test_replayed_repeats_are_one_trial():
    base, head = run_of(rows("t", "PPPPP"), 5), run_of(rows("t", "PPPPF"), 5)
    assert reaches_pass_rate(head.payload, 0.8) and not compare_runs([base], [head]).failed
    replaying(head, "t")
    assert [test.stability for test in group_tests(head.payload)] == ["failing"]
    assert not reaches_pass_rate(head.payload, 0.8)
    (test,) = compare_runs([base], [head]).having("regressed")
    assert outcome_move(test).startswith("5/5 → 4/5 (replayed)")


def test_compare_measures_live_results_only():
    base = run_of(rows("taped", "P", **using(10)) + rows("live", "P", **using(30)))
    head = replaying(run_of(rows("taped", "P", **using(7000)) + rows("live", "P", **using(60))), "taped")
    assert [means[1:] for means in usage_means(compare_runs([base], [head]))] == [(30, 60), (12, 12)]


def test_the_note_follows_its_results_through_renumbering_and_trimming():
    first = shard(1, 2, rows("a", "P", **using(1)) + rows("b", "P", **using(2)))
    second = replaying(shard(2, 2, rows("c", "P", **using(4)) + rows("d", "P", **using(8))), "c")
    (merged,) = merge_shards([first, second])
    sent = parse_payload(trim(merged, len(json.dumps(merged)) // 2).body)
    assert [result["testCaseId"] for result in sent["results"] if result in Replayed(sent)] == ["c"]
    assert sent["stats"]["tokenUsage"]["total"] == 11
