"""The review commands on runs of the real engine."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from model_servers import model_server
from projects import EXAMPLE, case

OK = {"type": "equals", "value": "ok"}


@pytest.fixture
def example(project):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    return project


def review(project, command, *arguments, code=0):
    finished = project.run(*arguments, command=command)
    assert finished.code == code, finished
    return json.loads(finished.out) if "--json" in arguments else finished.out


def changes(project, *runs, code):
    return [
        (test["testCaseId"], test["change"]) for test in review(project, "compare", *runs, "--json", code=code)["tests"]
    ]


def test_a_bug_in_the_example_is_shown_compared_reported_and_annotated(example):
    base = example.run()
    assert base.out.splitlines()[-2] == "coverage: 4/4 obligations verified (100%), 0 failing, 0 untested"
    coverage = review(example, "coverage", "--fail-under", "100", "--json")
    assert coverage["componentsNeverRan"] + coverage["undeclaredComponents"] + coverage["undeclaredTools"] == []

    agent = example.folder / "agent.py"
    agent.write_text(agent.read_text().replace('order["status"] == "shipped"', "False"))
    summary = example.folder / "summary.md"
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(example.folder), "GITHUB_STEP_SUMMARY": str(summary)}
    head = example.run(env=actions)
    suite = (example.folder / "evals" / "orders.yaml").read_text().splitlines()
    line = suite.index("  - description: A shipped order is left alone") + 1
    assert "tools that ran: find_order, cancel_order" in head.out
    assert f"\n::error file=evals/orders.yaml,line={line},title=cancel_shipped failed::" in head.out
    assert "| failing | obl_shipped_stays |" in summary.read_text(encoding="utf-8")

    base_id, head_id = base.payload["runId"], head.payload["runId"]
    assert [run["runId"] for run in review(example, "runs", "--json")["runs"]] == [head_id, base_id]
    shown = review(example, "show", "--test", "cancel_shipped")
    assert "execute_tool cancel_order" in shown
    assert 'arguments: {"order_id":"A100"}' in shown.replace('": "', '":"')
    assert "3/4 obligations verified" in review(example, "coverage", "--fail-under", "100", code=1)
    compared = review(example, "compare", base.paths[0].parent, code=1)
    assert "regressed  cancel_shipped: passed → failed" in compared
    assert "now calls cancel_order" in compared
    assert "1 regressed, 0 fixed, 0 added, 0 removed, 4 unchanged" in compared
    for name in ("report.html", "report.md", "report.xml"):
        review(example, "report", "--baseline", base_id[:16], "-o", name)
        assert "regressed" in (example.folder / name).read_text(encoding="utf-8").lower()
    assert ElementTree.parse(example.folder / "report.xml").find(".//testcase[failure]").get("line") == str(line)


def test_the_examples_shards_merge_into_the_unsharded_run(example):
    whole = example.run("--repeat", "2")
    shards = [
        example.run("--repeat", "2", "--shard", f"{n}/5", "--payload-out", f"shards/{n}.json") for n in range(1, 6)
    ]
    assert [shard.code for shard in shards] == [0] * 5
    review(example, "merge", "shards", "-o", "run/")
    merged = json.loads((example.folder / "run" / "orders.json").read_bytes())
    assert (merged["status"], merged["stats"]["total"], merged["warnings"]) == ("passed", 10, whole.payload["warnings"])
    assert {change for _, change in changes(example, whole.paths[0], "run", code=0)} == {"unchanged"}
    assert review(example, "coverage", "run", "--fail-under", "100", "--json")["partial"] is False


def test_repeats_are_told_from_variants_with_and_without_ids(project):
    body = """
        calls[prompt] += 1
        return "no" if prompt == "never" or (prompt.startswith("shaky") and calls[prompt] == 2) else "ok"
    """
    project.provider(body, setup="import collections\ncalls = collections.Counter()")
    one_worker = [{"id": "file://provider.py", "config": {"workers": 1}}]
    unnamed = [{"vars": {"q": q}, "assert": [OK]} for q in ("shaky too", ["one", "two"])]
    project.suite(case("shaky", OK), case("variants", OK, q=["a", "b"]), *unnamed, providers=one_worker)
    base = project.run("--repeat", "5", "--min-pass-rate", "0.8")
    assert (base.code, base.payload["status"]) == (0, "failed"), base
    assert "pass rates: 2 flaky, 3 passed" in base.out

    project.suite(case("shaky", OK), case("variants", OK, q=["a", "never"]), *unnamed, providers=one_worker)
    head = project.run("--repeat", "5", "--min-pass-rate", "0.5")
    assert head.code == 100
    assert "pass rates: 1 failing, 2 flaky, 2 passed" in head.out
    assert [entry for entry in changes(project, base.paths[0], code=1) if entry[1] != "unchanged"] == [
        ("variants", "regressed")
    ]


def test_reordering_providers_and_tests_changes_nothing(project):
    project.provider("return 'ok' if prompt == 'good' else 'no'")
    providers, tests = ["file://provider.py", "echo"], [case("good", OK), case("ok", OK)]
    project.suite(*tests, providers=providers, prompts=["{{q}}", "{{q}}!"])
    base = project.run()
    project.suite(*tests[::-1], providers=providers[::-1], prompts=["{{q}}", "{{q}}!"])
    assert project.run().payload["stats"]["passed"] == 2
    assert [change for _, change in changes(project, base.paths[0], code=0)] == ["unchanged"] * 8


def test_merged_repeats_line_up_from_the_payloads_alone(project):
    project.provider("return 'ok'")
    unnamed = [{"vars": {"q": q}, "assert": [OK]} for q in ("u1", "u2", ["u3", "u4"], "u5")]
    unnamed[1]["options"] = {"repeat": 2}
    project.suite(*unnamed, case("twin", OK, q="t1"), case("twin", OK, q="t2"))
    project.run("--payload-out", "base.json")
    project.provider("return 'no' if prompt in ('u4', 't2') else 'ok'")
    for number in (1, 2):
        project.run("--repeat", "3", "--shard", f"{number}/2", "--payload-out", f"shards/{number}.json")
    review(project, "merge", "shards", "-o", "head.json")
    tests = review(project, "compare", "base.json", "head.json", "--json", code=1)["tests"]
    assert [(test["change"], test["head"]["passed"], test["head"]["total"]) for test in tests] == [
        ("unchanged", 3, 3),
        ("unchanged", 2, 2),
        ("unchanged", 3, 3),
        ("regressed", 0, 3),
        ("unchanged", 3, 3),
        ("regressed", 3, 6),
    ]


def test_a_maximum_that_is_newly_exceeded_regresses_and_a_missed_minimum_is_noise(project):
    counts = {
        "trajectory:tool-used": {"name": "cancel_order"},
        "trajectory:step-count": {"type": "tool", "pattern": "cancel_order"},
        "trace-span-count": {"pattern": "execute_tool cancel_order"},
    }
    limits = {"max": {"min": 0, "max": 1}, "range": {"min": 1, "max": 1}, "min": {"min": 1, "max": 3}}
    tests = [
        case(f"{name} {kind}", {"type": kind, "value": value | limit})
        for kind, value in counts.items()
        for name, limit in limits.items()
    ]
    tests.append(
        case("exact", {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["cancel_order"]}})
    )
    body = """
    strays = "STRAY" in os.environ and prompt not in seen
    seen.add(prompt)
    for _ in range(1 if not strays else 0 if prompt.startswith("min") else 2):
        cancel_order()
    """
    project.provider(body, setup="import os\nseen = set()")
    project.suite(*tests)
    base, head = (project.run("--repeat", 2, "-j", 1, env=env) for env in ({}, {"STRAY": "1"}))
    assert (base.code, head.payload["stats"]["failed"]) == (0, len(tests))
    compared = json.loads(project.run(base.paths[0], "--json", command="compare").out)["tests"]
    assert {test["testCaseId"]: test["noise"] for test in compared} == {id: id.startswith("min") for id in head.by_id}
    assert all(test["noise"] != (test["change"] == "regressed") for test in compared)


def test_an_outage_reads_as_not_graded_inside_a_set_too(project):
    rubric = {"type": "llm-rubric", "value": "x"}
    tests = [case("alone", rubric), case("set", {"type": "assert-set", "threshold": 0.9, "assert": [rubric]})]
    project.suite(*tests, case("both", rubric, OK), providers=["echo"])
    with model_server(400) as server:
        out = project.run(env=server.env).out
    assert all(line in out for line in ("NOT GRADED alone", "NOT GRADED set", "FAILED both", "2 results not graded"))
