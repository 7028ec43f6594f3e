"""The command's own flags and what it prints."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys

import jsonschema
import pytest

from projects import CANCELS, NEVER_CANCELS, ROOT, case, wait_until

OK = {"type": "contains", "value": "ok"}


@pytest.fixture
def two_suites(project):
    project.provider("cancel_order(); open(__file__ + '.calls', 'a').write(prompt + ' ')")
    project.write(
        "hajer.yaml",
        """
        version: 1
        suites:
          - {id: first, path: first.yaml}
          - {id: second, path: second.yaml, description: The second}
        obligations:
          - {id: obl_a, title: Never cancels, workflow: wf}
          - {id: obl_b, title: Says ok, workflow: wf}
        """,
    )
    project.suite(case("bad", NEVER_CANCELS, hajer={"obligationIds": ["obl_a"]}), case("fine", OK), name="first.yaml")
    project.suite(case("good", OK, hajer={"obligationIds": ["obl_b"]}), name="second.yaml")
    return project


def test_every_suite_runs_from_any_subfolder_and_the_worst_code_wins(two_suites):
    two_suites.write("deep/er/file", "")
    run = two_suites.run("--payload-out", "out", cwd="deep/er")
    first, second = run.payloads
    lines = run.out.splitlines()
    assert (run.code, run.err) == (100, "")
    assert lines[-1] == (
        f"hajer eval (suite second): passed: 1/1 passed, 0 failed, 0 errored; run {second['runId']};"
        f" payload {run.paths[1]}; upload not requested"
    )
    assert [line.partition(":")[0] for line in lines[-4:-1]] == [
        "hajer eval (suite first)",
        "coverage",
        "total (2 suites)",
    ]
    for words in ("bad", first["results"][0]["assertions"][0]["reason"], "cancel_order", "first.yaml:"):
        assert words in "\n".join(lines[:-4])
    assert (second["suiteId"], second["config"]["path"], second["config"]["description"]) == (
        "second",
        "second.yaml",
        "The second",
    )
    schema = json.loads((ROOT / "docs" / "payload.schema.json").read_text())
    for payload in run.payloads:
        jsonschema.validate(payload, schema)
        assert json.loads((two_suites.folder / f"deep/er/out/{payload['suiteId']}.json").read_text()) == payload
    assert re.fullmatch(r"2[2-9]\.\d+\.\d+ [0-9a-f]{64}", "{nodeVersion} {lockfileDigest}".format(**first["engine"]))


def test_a_suite_with_no_match_is_skipped(two_suites, engine_cache):
    run = two_suites.run("--obligation", "obl_b")
    assert (run.code, run.outcomes) == (0, {"good": "passed"})
    assert "(suite first): skipped" in run.err
    assert len(list((engine_cache / "runs").iterdir())) == 1
    one = two_suites.run("--suite", "second", "--payload-out", "one.json")
    assert json.loads((two_suites.folder / "one.json").read_text()) == one.payload


def test_check_lists_the_tests_and_calls_no_provider(two_suites, engine_cache):
    run = two_suites.run("--check", "--json")
    listed = {
        suite["suiteId"]: [test["testCaseId"] for test in suite["tests"]] for suite in json.loads(run.out)["suites"]
    }
    assert (run.code, listed) == (0, {"first": ["bad", "fine"], "second": ["good"]})
    two_suites.suite(case("x", OK, hajer={"nonsense": 1}), name="first.yaml")
    two_suites.suite(case("y", OK), name="second.yaml", providers=["file://absent.py", "openai:chat:needs-a-key"])
    run = two_suites.run("--check")
    assert (run.code, re.findall(r"\[(E_\w+)]", run.err)) == (2, ["E_HAJER_INVALID", "E_PROVIDER_MISSING"])
    assert not (two_suites.folder / "provider.py.calls").exists()
    assert list((engine_cache / "runs").iterdir()) == []


def test_failed_reruns_only_the_last_failures(two_suites):
    assert "needs an earlier run" in two_suites.run("--failed").err
    two_suites.run()
    two_suites.provider()
    rerun = two_suites.run("--failed")
    assert (rerun.code, rerun.outcomes, rerun.codes) == (0, {"bad": "passed"}, ["I_PARTIAL"])
    nothing = two_suites.run("--failed")
    assert (nothing.code, nothing.payloads) == (0, [])
    assert "nothing to rerun" in nothing.out


def test_shards_split_the_tests_keep_conversations_and_merge_into_the_whole_run(project):
    project.provider()
    talk = [case(f"talk{turn}", OK) for turn in range(4)]
    for test in talk:
        test["metadata"]["conversationId"] = "c"
    unnamed = [{"vars": {"q": number}, "assert": [OK]} for number in range(4)]
    project.suite(*(case(f"t{number}", OK) for number in range(8)), *talk, *unnamed, case("bad", CANCELS))
    shards = [project.run("--shard", f"{number}/3", "--payload-out", f"parts/{number}.json") for number in (1, 2, 3)]
    assert sorted(sum(id.startswith("talk") for id in shard.by_id) for shard in shards) == [0, 0, 4]
    assert all(shard.results for shard in shards)
    assert project.run("parts", "-o", "whole.json", command="merge").code == 0
    merged = json.loads((project.folder / "whole.json").read_text())
    assert {result["testCaseId"]: result["outcome"] for result in merged["results"]} == project.run().outcomes
    assert (merged["stats"]["total"], merged["status"]) == (17, "failed")


def test_an_empty_shard_passes_and_says_so(project):
    project.provider()
    project.suite(case("only", OK))
    runs = [project.run("--shard", f"{number}/2") for number in (1, 2)]
    assert sorted((run.code, len(run.results), "is empty" in run.out) for run in runs) == [(0, 0, True), (0, 1, False)]


def test_repeats_tell_flaky_from_failing_and_the_pass_rate_sets_the_exit_code(project):
    project.provider("return 'no' if prompt == 'flaky' and context['repeatIndex'] == 2 else 'ok'")
    project.suite(case("flaky", OK), case("variants", OK, q=["a", "b"]))
    run = project.run("--repeat", 5, "--min-pass-rate", 0.8)
    assert (run.code, run.payload["status"], run.payload["engineExitCode"], len(run.results)) == (0, "failed", 100, 15)
    assert re.search(r"flaky.*4/5", run.out)
    assert project.run("--repeat", 5, "--min-pass-rate", 0.9).code == 100


def test_a_busy_port_is_replaced_by_a_free_one(project):
    project.provider("cancel_order(); return __import__('os').environ['HAJER_OTLP_ENDPOINT']")
    project.suite(case("t", CANCELS))
    port = int(os.environ["HAJER_EVAL_OTLP_PORT"])
    assert project.run().results[0]["output"] == f"http://127.0.0.1:{port}"
    with socket.create_server(("127.0.0.1", port)):
        (result,) = project.run().results
    assert result["outcome"] == "passed"
    assert result["output"] != f"http://127.0.0.1:{port}"


def test_a_terminal_shows_progress(project):
    project.provider("time.sleep(0.5)", setup="import time")
    project.suite(*(case(id, OK) for id in "abc"))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "hajer", "eval", "-j1"]
    subprocess.run(
        command, cwd=project.folder, env=os.environ | {"TERM": "xterm"}, stdout=theirs, stderr=theirs, check=True
    )
    shown = os.read(ours, 1 << 16).decode()
    assert re.search(r"\[#+\.+] 2/3", shown)


def test_watch_reruns_when_the_app_or_the_suite_changes(project, engine_cache):
    project.write("app.py", "ANSWER = 'no'")
    project.provider("open('app.log', 'a').write('x'); return app.ANSWER", setup="import app")
    project.suite(case("t", OK))
    process = project.start("--watch", "-o", "out.yaml")
    for edit in (lambda: project.write("app.py", "ANSWER = 'ok'"), lambda: project.suite(case("renamed", OK)), None):
        wait_until(lambda: "watching" in process.stderr.readline())
        edit() if edit else process.send_signal(signal.SIGINT)
    run = project.finish(process)
    seen = [(payload["results"][0]["testCaseId"], payload["status"]) for payload in run.payloads]
    assert (run.code, seen) == (130, [("t", "failed"), ("t", "passed"), ("renamed", "passed")])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--suite", "third"], "its suites are first, second"),
        (["--suite", "first", "-c", "first.yaml"], "cannot be used together"),
        (["-c", "absent.yaml"], "no such config file"),
        (["--obligation", "obl_c"], "not declared"),
        (["--shard", "3/2"], "such as 2/4"),
        (["--min-pass-rate", "nan"], "from 0 to 1"),
        (["--repeat", "0"], "positive integer"),
        (["--resume"], "use --failed"),
        (["--uplaod"], "--upload"),
        (["--payload-out", "first.yaml"], "need a folder"),
    ],
)
def test_bad_usage_is_refused_with_the_fix(two_suites, arguments, words):
    run = two_suites.run(*arguments)
    assert (run.code, run.out) == (2, "")
    assert words in run.err


def test_init_writes_a_project_that_passes_at_once_and_overwrites_nothing(project):
    project.write("evals/provider.py", "mine")
    assert "hajer init" in project.run().err
    assert project.run(command="init").code == 0
    run = project.run()
    assert (run.code, run.err, run.outcomes) == (0, "", {"sunday_hours": "passed"})
    assert "nothing was written" in project.run(command="init").out
    assert (project.folder / "evals/provider.py").read_text() == "mine"


def test_init_declares_the_configs_it_finds(project):
    for name in ("promptfooconfig.yaml", "café au lait/promptfooconfig.2.yml", "node_modules/x/promptfooconfig.yaml"):
        project.suite(case("t", hajer=False), name=name, providers=["echo"])
    project.run(command="init")
    assert sorted(payload["suiteId"] for payload in project.run().payloads) == ["caf-au-lait-2", "main"]


def test_a_filter_keeps_the_earlier_tests_that_a_verdict_depends_on(project):
    def turn(id, **keys):
        test = case(id, OK, hajer=keys)
        return test | {"metadata": test["metadata"] | {"conversationId": "c"}}

    stores = case("stores", OK) | {"options": {"storeOutputAs": "earlier"}}
    project.suite(
        stores, case("apart", OK), turn("first"), turn("second", obligationIds=["o"]), turn("third"), providers=["echo"]
    )
    assert list(project.run("--obligation", "o").by_id) == ["stores", "first", "second"]


def test_failed_is_not_misled_by_a_filtered_run_an_edit_or_an_aborted_run(project):
    def suite(text, provider="echo"):
        project.suite(
            case("ok", OK) | {"description": "ok"},
            case("bad", OK),
            {"vars": {"q": text}, "assert": [OK]},
            providers=[provider],
        )

    suite("before")
    project.run()
    project.run("--filter-pattern", "ok")
    suite("edited")
    assert project.run("--failed").outcomes == {"bad": "failed", "2-0": "failed"}
    suite("edited", "file://absent.py")
    project.run()
    suite("edited")
    assert len(project.run("--failed").results) == 3


def test_check_finds_a_misspelt_assertion_and_an_id_that_yaml_has_rounded(project):
    project.suite(
        case("a", {"type": "assert-set", "assert": [{"type": "contians", "value": "x"}]}),
        case(2**60, OK),
        providers=["echo"],
    )
    assert re.findall(r"\[(E_\w+)]", project.run("--check").err) == ["E_HAJER_INVALID", "E_UNKNOWN_ASSERTION"]
