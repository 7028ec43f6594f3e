"""--test and --debug."""

import os
import pty
import subprocess
import sys

from projects import Finished, case


def test_named_tests_run_with_the_turns_before_them(project):
    project.provider()
    turns = [{"metadata": {"testCaseId": id, "conversationId": "c"}} for id in ("first", "second", "third")]
    project.suite(case("a"), case("b"), *turns, {"description": "no id"})
    run = project.run("--test", "b", "--test", "second", "--test", "no id")
    assert (run.code, list(run.outcomes)) == (0, ["b", "first", "second", "5-0"])
    assert "[I_PARTIAL] tests were selected by --test" in run.payload["warnings"]
    mistyped = project.run("--test", "a", "--test", "bb")
    assert mistyped.code == 2 and "--test bb: no selected test has that testCaseId" in mistyped.err


def test_a_declared_suite_with_other_tests_is_partial(project):
    project.suite(case("a"), providers=["echo"])
    project.write("hajer.yaml", {"version": 1, "suites": [{"id": "s", "path": "promptfooconfig.yaml"}]})
    project.write("mine.yaml", [case("b")])
    assert "[I_PARTIAL] tests were selected by --tests" in project.run("--tests", "mine.yaml").payload["warnings"]


def test_a_breakpoint_names_the_flag_even_if_the_app_swallows_it(project):
    body = """
    if prompt == "pdb":
        import pdb; pdb.set_trace()
    if prompt == "swallowed":
        try: breakpoint()
        except Exception: pass
    return "ok"
    """
    project.provider(body)
    project.suite(*map(case, ("swallowed", "plain", "pdb")))
    run = project.run("-j", 1)
    assert run.outcomes == {"swallowed": "errored", "plain": "passed", "pdb": "errored"}
    assert all("run `hajer eval --debug`" in run.by_id[id]["error"] for id in ("swallowed", "pdb"))


def test_debug_gives_the_terminal_to_one_test_at_a_time_with_no_time_limit(project):
    project.provider("import time; print('about', prompt); time.sleep(0.3); answer = 'no'; breakpoint()\nreturn answer")
    tests = [case(id, {"type": "equals", "value": id * 2}) for id in "ab"]
    provider = {"id": "file://provider.py", "config": {"timeout": 100}}
    project.suite(*tests, providers=[provider], evaluateOptions={"timeoutMs": 100, "maxEvalTimeMs": 100})
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "hajer", "eval", "--debug", "-j", "4"]
    with subprocess.Popen(command, cwd=project.folder, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        os.write(keyboard, b"answer = prompt * 2\nc\n" * 2)
        run = Finished(process.wait(60), process.stdout.read(), "")
    os.close(keyboard), os.close(terminal)
    assert run.outcomes == {"a": "passed", "b": "passed"}, run
    assert run.out.index("about a") < run.out.index("(Pdb)") < run.out.index("about b")
