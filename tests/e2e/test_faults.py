"""Interrupts, crashes and a crowded or full disk."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from hajer.payload.notes import abort_cause
from projects import case, wait_until

OK = {"type": "contains", "value": "ok"}
HANGS = """
if prompt == "hangs":
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    open("hanging", "w").close()
    time.sleep(300)
"""


def start_hanging(project):
    """A run with two results in, whose third test hangs beside a child process. Returns it and all its processes."""
    project.provider(HANGS, setup="import subprocess, sys, time")
    project.suite(case("a", OK), case("b", OK), case("hangs", OK), case("never", OK))
    process = project.start("-j", 1)
    wait_until((project.folder / "hanging").exists)
    return process, psutil.Process(process.pid).children(recursive=True)


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_until(lambda: all(map(is_gone, processes)), seconds=10)


@pytest.mark.parametrize(
    ("target", "number", "code"),
    [
        ("hajer", signal.SIGINT, 130),
        ("hajer", signal.SIGTERM, 143),
        ("engine", signal.SIGKILL, 5),
        ("engine", signal.SIGINT, 5),
    ],
)
def test_a_run_that_is_cut_short_is_aborted_and_keeps_its_finished_rows(project, target, number, code):
    process, children = start_hanging(project)
    os.kill(process.pid if target == "hajer" else children[0].pid, number)
    run = project.finish(process)
    assert (run.code, run.payload["status"], run.outcomes) == (code, "aborted", {"a": "passed", "b": "passed"})
    assert "Traceback" not in run.err
    assert abort_cause(run.payload).startswith("interrupted by signal" if target == "hajer" else "promptfoo ")
    assert len(children) == 4
    assert are_gone(children)
    assert sorted(file.name for file in run.paths[0].parent.iterdir()) == ["details.jsonl", "payload.json"]


def test_the_engine_stops_when_hajer_is_killed(project):
    process, children = start_hanging(project)
    process.kill()
    process.communicate()
    assert are_gone(children)


def test_a_worker_that_crashes_or_hangs_costs_its_own_test_only(project):
    project.provider(
        """
        if prompt.startswith("crash"): os._exit(7)
        if prompt == "exits": sys.exit(0)
        if prompt == "hangs": time.sleep(300)
        """,
        setup="import os, sys, time",
    )
    bad = ["crash1", "crash2", "crash3", "crash4", "exits", "hangs"]
    provider = {"id": "file://provider.py", "config": {"timeout": 1500}}
    project.suite(*(case(id, OK) for id in [*bad, "after"]), providers=[provider])
    run = project.run("-j", 1)
    assert run.outcomes == dict.fromkeys(bad, "errored") | {"after": "passed"}
    assert "exit code 7" in run.by_id["crash4"]["error"]
    assert "timed out" in run.by_id["hangs"]["error"]


def test_the_suites_own_timeout_frees_the_worker(project):
    project.provider("if prompt == 'hangs': time.sleep(300)", setup="import time")
    project.suite(case("hangs", OK), case("after", OK), evaluateOptions={"timeoutMs": 4000})
    run = project.run("-j", 1)
    assert run.outcomes == {"hangs": "errored", "after": "passed"}
    assert run.by_id["hangs"]["traceId"]


def test_four_runs_at_once_in_one_cache_do_not_disturb_each_other(project, engine_cache):
    project.provider(
        """
        open(f"here-{os.getpid()}", "w").close()
        while len(glob.glob("here-*")) < 4: time.sleep(0.01)
        cancel_order(prompt)
        """,
        setup="import glob, os, time",
    )
    for id in "abcd":
        own = {"type": "trajectory:tool-args-match", "value": {"name": "cancel_order", "args": {"order_id": id}}}
        project.suite(case(id, own), name=f"{id}.yaml")
    keep_one = {"HAJER_EVAL_RUNS_KEEP": "1"}
    runs = [project.finish(process) for process in [project.start("-c", f"{id}.yaml", env=keep_one) for id in "abcd"]]
    assert [run.outcomes for run in runs] == [{id: "passed"} for id in "abcd"]
    last = project.run("-c", "a.yaml", env=keep_one)
    assert list((engine_cache / "runs").iterdir()) == [last.paths[0].parent]


def test_a_full_disk_loses_no_verdict_and_no_older_run_stands_in(project, engine_cache):
    """A limit on file size fails a write as a full disk does, and needs no privilege."""
    project.provider()
    project.suite(case("t0", OK))
    assert project.run().code == 0
    project.suite(*(case(f"t{number}", OK) for number in range(20)), case("bad", {"type": "equals", "value": "no"}))
    limited = "import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-B", "-c", limited, sys.executable, "-B", "-m", "hajer", "eval"]
    # The limit does not apply to a pipe.
    run = subprocess.run([*command, "--payload-out", "/dev/stderr"], cwd=project.folder, capture_output=True, text=True)
    assert run.returncode == 2 and "FAILED bad" in run.stdout and "20/21 passed" in run.stdout
    assert all(text in run.stderr for text in ("cannot write", "free space", '"schemaVersion":1'))
    assert len(list(engine_cache.glob("runs/*"))) == 1
    assert "has no readable results" in project.run(command="coverage").err
    rerun = project.run("--failed")
    assert "so every test runs" in rerun.err and len(rerun.results) == 21
    assert project.run(command="show").code == 0 and "I_PARTIAL" not in rerun.codes
    (rerun.paths[0].parent / "details.jsonl").write_text("{")
    assert "has no readable results" in project.run(command="show").err


def test_a_config_that_the_engine_refuses_ends_with_its_reason_and_no_stack(project):
    project.write("promptfooconfig.yaml", "prompts: [ann@example.com\nproviders: echo")
    run = project.run()
    assert (run.code, run.payload["status"]) == (5, "aborted")
    assert "promptfooconfig.yaml" in run.err
    assert "    at " not in run.err
    assert "promptfooconfig.yaml" in abort_cause(run.payload) and "ann@" not in abort_cause(run.payload)


def test_a_closed_pipe_is_no_crash(project):
    project.provider()
    project.suite(case("a", OK))
    command = f"{subprocess.list2cmdline([sys.executable])} -m hajer eval | true"
    assert subprocess.run(command, shell=True, cwd=project.folder, capture_output=True).stderr == b""
