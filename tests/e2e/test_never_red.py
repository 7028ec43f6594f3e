"""Correct agents that promptfoo as published would fail, stall on or run one at a time."""

import pytest

from projects import CANCELS, case

OK = {"type": "contains", "value": "ok"}
COUNTS_CALLS = "open('calls', 'a').write(prompt + '\\n')"


def calls(project):
    return sorted((project.folder / "calls").read_text().splitlines())


@pytest.mark.parametrize("environment", [{}, {"PROMPTFOO_ENABLE_OTEL": "true"}])
def test_an_error_that_mentions_the_network_is_one_call_and_one_errored_row(project, environment):
    project.provider(f"{COUNTS_CALLS}\nif prompt != 'fine': raise RuntimeError(prompt)")
    project.suite(case("a", OK, q="order 5031: network timeout"), case("b", OK, q="rate limit"), case("fine", CANCELS))
    run = project.run(env=environment)
    assert run.outcomes == {"a": "errored", "b": "errored", "fine": "failed"}
    assert calls(project) == ["fine", "order 5031: network timeout", "rate limit"]
    assert run.by_id["a"]["error"].splitlines()[0].endswith("RuntimeError: order 5031: network timeout")
    assert (run.by_id["a"]["output"], run.by_id["a"]["spanSummary"]["errorCount"] > 0) == (None, True)
    assert (run.code, run.payload["status"]) == (100, "failed")


def test_a_javascript_provider_is_not_retried_either(project):
    project.write(
        "provider.mjs",
        """
        import { appendFileSync } from "node:fs";
        export default class {
          id() { return "mine"; }
          async callApi(prompt) { appendFileSync("calls", `${prompt}\\n`); throw new Error("network timeout"); }
        }
        """,
    )
    project.suite(case("a", OK), providers=["file://provider.mjs"])
    run = project.run()
    assert (run.payload["status"], calls(project)) == ("errored", ["a"])


def test_retries_happen_when_the_user_configures_them(project):
    project.provider(f"{COUNTS_CALLS}\nif len(open('calls').readlines()) == 1: raise OSError('network down')")
    project.suite(case("a", OK), providers=[{"id": "file://provider.py", "config": {"maxRetries": 1}}])
    assert (project.run().outcomes, calls(project)) == ({"a": "passed"}, ["a", "a"])


MEETS = """
open(f"here-{os.getpid()}", "w").close()
while len(glob.glob("here-*")) < int(context["vars"]["company"]):
    time.sleep(0.01)
return f"ok {os.getpid()}"
"""


@pytest.mark.parametrize(
    ("arguments", "config", "processes"),
    [([], {}, 4), (["-j", 3], {}, 3), ([], {"workers": 2}, 2), ([], {"workers": 1}, 1)],
)
def test_tests_run_in_as_many_processes_as_the_concurrency_or_the_user_says(project, arguments, config, processes):
    project.provider(MEETS, setup="import glob, os, time")
    providers = [{"id": "file://provider.py", "config": config | {"timeout": 30_000}}]
    project.suite(*(case(f"t{number}", OK, company=processes) for number in range(8)), providers=providers)
    run = project.run(*arguments)
    assert (run.code, len({result["output"] for result in run.results})) == (0, processes)


def test_latency_is_the_calls_own_time(project):
    setup = "import time; time.sleep(0.7)"
    project.provider(
        "start = time.perf_counter(); time.sleep(0.2); return str(time.perf_counter() - start)", setup=setup
    )
    project.suite(*(case(id) for id in "abcd"), providers=[{"id": "file://provider.py", "config": {"workers": 1}}])
    for result in project.run().results:
        assert 0 <= result["latencyMs"] - int(float(result["output"]) * 1000) < 190


def test_an_app_that_can_be_imported_only_once_runs_in_one_worker(project):
    project.provider("time.sleep(0.1)", setup="import time; open('only-one', 'x')")
    project.suite(*(case(f"t{number}", OK) for number in range(8)))
    assert project.run().code == 0


def test_a_provider_that_fails_to_import_stops_the_run_with_its_error_once(project):
    project.write("provider.py", "import a_package_that_is_not_installed")
    project.suite(*(case(f"t{number}", OK) for number in range(50)))
    run = project.run()
    assert (run.code, run.payload["status"], run.results) == (5, "aborted", [])
    assert (run.out + run.err).count("No module named 'a_package_that_is_not_installed'") == 1


def test_printing_odd_results_and_broken_assertions_cost_their_own_test(project):
    project.provider(
        """
        print("no line end", end=""); os.write(1, b"\\xff\\n")
        return {"nan": float("nan"), "object": object(), "structured": {"b": [1, None]}, "odd": "\\ud800\\0"}.get(prompt)
        """,
        setup="import os",
    )
    project.suite(
        *(case(id) for id in ("nan", "object", "structured", "odd")),
        case("bad_assertion", {"type": "trace-span-count", "value": {}}),
        case("bad_transform", OK) | {"options": {"transform": "output.nothing.here"}},
    )
    run = project.run()
    assert {id: (result["outcome"], result["output"]) for id, result in run.by_id.items()} == {
        "nan": ("errored", None),
        "object": ("errored", None),
        "structured": ("passed", '{"b":[1,null]}'),
        "odd": ("passed", "\ufffd\0"),
        "bad_assertion": ("failed", "ok"),
        "bad_transform": ("failed", "ok"),
    }
    assert "bundle-" not in run.paths[0].read_text()


def test_a_global_provider_that_cannot_be_hashed_as_logfires_cannot_breaks_no_tool(project):
    setup = """
    from opentelemetry import trace
    class Proxy(trace.NoOpTracerProvider):
        __hash__ = None
    trace.set_tracer_provider(Proxy())
    """
    project.provider("cancel_order()", setup=setup)
    project.suite(case("t", CANCELS))
    assert project.run().outcomes == {"t": "passed"}


def test_openinference_spans_count_as_tools_only_when_they_are(project):
    project.provider(
        """
        for kind in ("LLM", "CHAIN", "TOOL"):
            key = "tool.name" if kind == "TOOL" else "llm.output_messages.0.message.tool_calls.0.tool_call.function.name"
            trace.get_tracer("app").start_span(kind, attributes={"openinference.span.kind": kind, key: "find"}).end()
        """,
        setup="from opentelemetry import trace",
    )
    project.suite(case("t", {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["find"]}}))
    assert project.run().outcomes == {"t": "passed"}


SERVICES = """
import asyncio, functools, subprocess, sys, threading, time

def refresh():
    while True:
        time.sleep(300)

def read(child):
    for line in child.stdout:
        print(line)

async def beat():
    while True:
        await asyncio.sleep(30)

async def consume(jobs):
    while True:
        await asyncio.wait_for(jobs.get(), 60)

@functools.cache
def start():
    child = subprocess.Popen([sys.executable, "-c", "input()"], 0, None, -1, -1, None, None, True, False, None, {})
    for target in (refresh, functools.partial(read, child)):
        threading.Thread(target=target, daemon=True).start()
    asyncio.get_running_loop().call_later(60, refresh)
    return asyncio.create_task(beat()), asyncio.create_task(consume(asyncio.Queue()))
"""


def test_services_that_a_test_happens_to_start_break_no_trace(project):
    project.provider("with hajer.service(): start()\ncancel_order()", setup=SERVICES, define="async def")
    project.suite(case("a", CANCELS), case("b", CANCELS))
    assert project.run("-j", 1).outcomes == {"a": "passed", "b": "passed"}


def test_a_stream_left_early_on_the_apps_own_loop_breaks_no_trace(project):
    setup = """
    import asyncio
    loop = asyncio.new_event_loop()
    async def chunks():
        yield 1
        yield 2
    async def first():
        async for chunk in chunks():
            return cancel_order()
    """
    project.provider("loop.run_until_complete(first())", setup=setup)
    project.suite(case("t", CANCELS))
    assert project.run().outcomes == {"t": "passed"}


def test_a_provider_can_also_be_the_grader(project):
    project.provider("""time.sleep(0.02); return '{"pass": true, "score": 1, "reason": "ok"}'""", setup="import time")
    rubric = {"type": "llm-rubric", "value": "Is fine", "provider": "file://provider.py"}
    project.suite(*(case(f"t{number}", rubric) for number in range(8)))
    assert project.run().payload["stats"]["passed"] == 8
