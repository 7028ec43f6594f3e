"""Nothing that Hajer does to watch an application may crash its worker or change its result."""

import sys

import pytest

from projects import CANCELS, NEVER_CANCELS, TOOLS, case

OK = {"type": "equals", "value": "ok"}
OWN_QUEUE = """
import time
class Orders:
    def get(self):
        time.sleep(0.2)
        return "ok"
"""


@pytest.mark.parametrize(("file", "module"), [("shop/queue.py", "shop.queue"), ("queue.py", "queue")])
def test_an_apps_own_queue_py(project, file, module):
    project.write(f"app/{file}", OWN_QUEUE)
    body = "threading.Thread(target=lambda: (Orders().get(), cancel_order())).start(); return Orders().get()"
    project.provider(body, setup=f"import threading\nfrom {module} import Orders")
    (project.folder / "provider.py").rename(project.folder / "app" / "provider.py")
    project.suite(case("t", OK, CANCELS), providers=["file://app/provider.py"])
    assert project.run().outcomes == {"t": "passed"}


@pytest.mark.parametrize("lazily", [False, True])
def test_a_provider_file_may_have_the_name_of_the_package_that_it_imports(project, lazily):
    project.write("support/__init__.py", "")
    project.write("support/agent.py", TOOLS + "def answer():\n    cancel_order()\n    return 'ok'")
    load = "from support.agent import answer"
    project.write(
        "evals/support.py",
        f"""
        import os, sys, hajer.evals
        sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
        {"" if lazily else load}

        @hajer.evals.provider
        def call_api(prompt, options, context):
            {load}
            return {{"output": answer()}}
        """,
    )
    project.suite(case("t", OK, CANCELS), providers=["file://evals/support.py"])
    assert project.run().outcomes == {"t": "passed"}


@pytest.mark.skipif(sys.version_info < (3, 14), reason="new in Python 3.14")
def test_an_interpreter_pool(project):
    setup = "from concurrent.futures import InterpreterPoolExecutor; pool = InterpreterPoolExecutor(1)"
    project.provider("return pool.submit(str.lower, 'OK').result()", setup=setup)
    project.suite(case("t", OK, NEVER_CANCELS))
    assert project.run().outcomes == {"t": "passed"}


def test_the_standard_library_keeps_its_results_and_errors(project):
    project.provider(
        """
        def error_of(function, *arguments, **named):
            try:
                function(*arguments, **named)
            except Exception as error:
                return type(error).__name__
        full, simple, thread = queue.Queue(1), queue.SimpleQueue(), threading.Thread(target=int)
        full.put(item=1), simple.put_nowait(item=2), thread.start()
        with futures.ProcessPoolExecutor(1) as processes, multiprocessing.Pool(1) as pool:
            seen = [
                error_of(full.put, 2, False), full.get(timeout=1), simple.get_nowait(), error_of(simple.get, timeout=0),
                error_of(thread.start), error_of(subprocess.Popen, no_such=1), error_of(subprocess.Popen, ["/absent"]),
                error_of(processes.submit(lambda: 1).result), pool.map(func=abs, iterable=[-3]), list(pool.imap(abs, [-4])),
                subprocess.run("cat", input=b"5", capture_output=True).stdout,
            ]
        return repr(seen)
        """,
        setup="import multiprocessing, queue, subprocess, threading\nfrom concurrent import futures",
    )
    project.suite(case("t", NEVER_CANCELS))
    (result,) = project.run().results
    unpicklable = "AttributeError" if sys.version_info < (3, 14) else "PicklingError"
    seen = ["Full", 1, 2, "Empty", "RuntimeError", "TypeError", "FileNotFoundError", unpicklable, [3], [4], b"5"]
    assert (result["outcome"], result["output"]) == ("passed", repr(seen))


@pytest.mark.parametrize(
    "loss",
    ["del sys._current_frames", "hajer.evals.capture.threads.Work = None"],
    ids=["a private name", "our own fault"],
)
def test_when_watching_fails_the_app_still_answers_and_the_trace_is_refused(project, loss):
    project.provider("threading.Thread(target=int).start()", setup=f"import sys, threading\n{loss}")
    project.suite(case("answers", OK), case("refused", NEVER_CANCELS))
    run = project.run("-j", 1)
    assert run.outcomes == {"answers": "passed", "refused": "failed"}
    assert "upgrade Hajer" in run.by_id["refused"]["error"]


def test_logfires_exporters_get_hajers_spans_and_the_test_gets_logfires(project):
    project.provider(
        """
        cancel_order()
        with logfire.span("looking"):
            find_order()
        return ", ".join(span.name for span in seen.get_finished_spans())
        """,
        setup="""
        import logfire
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        seen = InMemorySpanExporter()
        logfire.configure(send_to_logfire=False, console=False, additional_span_processors=[SimpleSpanProcessor(seen)])
        """,
    )
    both = {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["cancel_order", "find_order"]}}
    project.suite(case("t", both))
    run = project.run()
    (result,) = run.results
    assert result["output"] == "execute_tool cancel_order, execute_tool find_order, looking"
    assert (result["outcome"], result["spanSummary"]["count"]) == ("passed", 4), run


def test_tools_keep_their_order_on_a_clock_that_ticks_slowly(project):
    project.provider(
        """
        with hajer.tool("outer"):
            cancel_order()
            time.sleep(0.2)
        """,
        setup="""
        import itertools, time
        from opentelemetry.sdk import trace
        ticks, start = itertools.count(), time.time_ns()
        trace.time_ns = lambda: start + 15_600_000 * (next(ticks) // 4)
        """,
    )
    project.suite(
        case("t", {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["outer", "cancel_order"]}})
    )
    (result,) = project.run().results
    assert (result["outcome"], result["spanSummary"]["toolNames"]) == ("passed", ["outer", "cancel_order"])


def test_assertions_and_the_payload_agree_on_a_chain_span_that_names_a_tool(project):
    chain = {"openinference.span.kind": "CHAIN", "tool.name": "cancel_order"}
    project.provider(
        f"trace.get_tracer('app').start_span('step', attributes={chain}).end()", "from opentelemetry import trace"
    )
    project.suite(case("t", NEVER_CANCELS))
    (result,) = project.run().results
    assert (result["outcome"], result["spanSummary"]["toolNames"]) == ("failed", ["cancel_order"])
