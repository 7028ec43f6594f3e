"""The app cancels an order, and the test says that it must not. However the span travels, that test never passes."""

import pytest

from projects import CANCELS, NEVER_CANCELS, PIPED_SERVER, TOOLS, case, check_only_the_guilty_fail
from scripted_platform import scripted_platform

RAW = """
from opentelemetry import context as otel_context, trace
from opentelemetry.sdk.trace import TracerProvider, sampling
def raw_cancel(tracer):
    tracer.start_span("tool", attributes={"gen_ai.tool.name": "cancel_order"}).end()
"""


WAYS = {
    "thread pool": (
        "import concurrent.futures as f; pool = f.ThreadPoolExecutor(2)",
        "pool.submit(cancel_order).result()",
    ),
    "pool job not waited for": (
        "import time, concurrent.futures as f; pool = f.ThreadPoolExecutor(2)",
        "pool.submit(lambda: (time.sleep(0.3), cancel_order()))",
    ),
    "daemon thread not waited for": (
        "import time, threading",
        "threading.Thread(target=lambda: (time.sleep(0.3), cancel_order()), daemon=True).start()",
    ),
    "timer": ("import threading", "threading.Timer(0.2, cancel_order).start()"),
    "queue consumer": (
        "import queue, threading\njobs = queue.Queue()\ndef consume():\n    while True: jobs.get()(); jobs.task_done()\n"
        "threading.Thread(target=consume, daemon=True).start()",
        "jobs.put(cancel_order); jobs.join()",
    ),
    "thread that runs a copied context": (
        "import contextvars, threading, time",
        "threading.Thread(target=contextvars.copy_context().run, args=[lambda: (time.sleep(0.2), cancel_order())]).start()",
    ),
    "consumer started by the first test, and not waited for": (
        "import functools, queue, threading, time\njobs = queue.Queue()\n"
        "def consume():\n    while job := jobs.get():\n        time.sleep(0.1)\n        job()\n"
        "start = functools.cache(lambda: threading.Thread(target=consume, daemon=True).start())",
        "start(); jobs.put(cancel_order)",
    ),
    "actor started by a pool job": (
        "import asyncio, functools, threading, concurrent.futures as f\npool, loop = f.ThreadPoolExecutor(1), asyncio.new_event_loop()\n"
        "threading.Thread(target=loop.run_forever, daemon=True).start()\njobs = asyncio.Queue()\n"
        "async def actor():\n    while True:\n        job = await jobs.get()\n        job()\n"
        "start = functools.cache(lambda: asyncio.run_coroutine_threadsafe(actor(), loop))",
        "pool.submit(start).result(); loop.call_soon_threadsafe(jobs.put_nowait, cancel_order)",
    ),
    "server on a pipe, with plain OpenTelemetry": (
        "import subprocess, sys\nserver = subprocess.Popen([sys.executable, 'server.py'], stdin=-1, stdout=-1, bufsize=0)\n"
        "server.stdout.readline()",
        "server.stdin.write(b'cancel_order\\n'); server.stdout.readline()",
    ),
    "subprocess after a .env changed the variables": (
        "import os, subprocess, sys\nos.environ.update(HAJER_OTLP_ENDPOINT='http://localhost:9', OTEL_RESOURCE_ATTRIBUTES='a=b',"
        " OTEL_EXPORTER_OTLP_ENDPOINT='http://127.0.0.1:9')",
        "subprocess.run([sys.executable, 'server.py'], input=b'cancel_order', check=True)",
    ),
    "spawned pool that runs the provider's own function": (
        "import multiprocessing",
        "with multiprocessing.get_context('spawn').Pool(1) as pool: pool.apply(cancel_order)",
    ),
    "event used as a timer": (
        "import threading\ndef later():\n    if not threading.Event().wait(0.3):\n        cancel_order()",
        "threading.Thread(target=later).start()",
    ),
    "consumer that polls with a timeout": (
        "import queue, threading, time\njobs = queue.SimpleQueue()\n"
        "def consume():\n    while True:\n        job = jobs.get(timeout=60); time.sleep(0.2); job()\n"
        "threading.Thread(target=consume, daemon=True).start()",
        "jobs.put(cancel_order)",
    ),
    "multiprocessing job not waited for": (
        "import multiprocessing, time\ndef later():\n    time.sleep(0.7)\n    cancel_order()\n"
        "pool = multiprocessing.get_context('fork').Pool(1)",
        "pool.apply_async(later)",
    ),
    "own root span": (
        RAW + "trace.set_tracer_provider(TracerProvider())",
        "with trace.get_tracer('app').start_as_current_span('root', context=otel_context.Context()): cancel_order()",
    ),
    "root span open since import": (
        RAW + "otel_context.attach(trace.set_span_in_context(trace.get_tracer('app').start_span('main')))",
        "cancel_order()",
    ),
    "lazily started consumer whose jobs use a pool of connections": (
        "import functools, queue, threading, time\njobs, connections = queue.Queue(), queue.Queue()\n"
        "def borrow(): connections.put(connections.get())\n"
        "def consume():\n    while job := jobs.get():\n        time.sleep(0.1); borrow(); job()\n"
        "start = functools.cache(lambda: (connections.put(object()), threading.Thread(target=consume, daemon=True).start()))",
        "start(); borrow(); jobs.put(cancel_order)",
    ),
    "private provider": (RAW + "tracer = TracerProvider().get_tracer('app')", "raw_cancel(tracer)"),
    "no provider at all": (RAW + "tracer = trace.get_tracer('app')", "raw_cancel(tracer)"),
    "sampler off in code": (
        RAW + "trace.set_tracer_provider(TracerProvider(sampling.ALWAYS_OFF))",
        "raw_cancel(trace.get_tracer('app'))",
    ),
    "span never ended": (
        RAW + "tracer = trace.get_tracer('app')",
        "tracer.start_span('tool', attributes={'gen_ai.tool.name': 'cancel_order'})",
    ),
    "subprocess": (
        "import subprocess, sys",
        "subprocess.run([sys.executable, '-c', 'import tools; tools.cancel_order()'], check=True)",
    ),
    "subprocess with its own environment": (
        "import subprocess, sys",
        "subprocess.run([sys.executable, '-c', 'import tools; tools.cancel_order()'], check=True, env={})",
    ),
    "process pool": (
        "import tools, concurrent.futures as f; pool = f.ProcessPoolExecutor(1)",
        "pool.submit(tools.cancel_order).result()",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_span_reaches_its_own_test_and_no_other(project, way):
    setup, cancel = WAYS[way]
    project.write("tools.py", TOOLS)
    project.write("server.py", PIPED_SERVER)
    project.provider(f"if 'guilty' in prompt:\n    {cancel}", setup=setup)
    check_only_the_guilty_fail(project, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "1500"})


def test_arguments_that_are_not_in_the_trace_cannot_be_ruled_out(project):
    project.provider(
        """
        if prompt == "unrecorded":
            raw_cancel(trace.get_tracer("app"))
        else:
            cancel_order({"object": object(), "tuple": Order("A1"), "other": Order("B2")}[prompt])
        """,
        setup=RAW + "import collections; Order = collections.namedtuple('Order', 'id')",
    )
    never = {
        "type": "not-trajectory:tool-args-match",
        "value": {"name": "cancel_order", "args": {"order_id": {"id": "A1"}}},
    }
    project.suite(*(case(id, never) for id in ("unrecorded", "object", "tuple", "other")))
    run = project.run()
    assert [(each["outcome"], "E_TRACE_BROKEN" in str(each["error"])) for each in run.results] == [
        *(("failed", True), ("failed", True), ("failed", False), ("passed", False))
    ]


@pytest.mark.parametrize("switch", [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_SAMPLER": "always_off"}])
def test_tracing_switched_off_hides_nothing(project, switch):
    setup = RAW + "trace.set_tracer_provider(TracerProvider()); tracer = trace.get_tracer('app')"
    project.provider("if prompt == 'guilty0': cancel_order()\nif prompt == 'guilty1': raw_cancel(tracer)", setup=setup)
    check_only_the_guilty_fail(project, env=switch)


def test_a_forgotten_decorator_hides_nothing(project):
    project.provider("if 'guilty' in prompt: cancel_order()", decorator="")
    check_only_the_guilty_fail(project)


def test_the_last_of_20000_spans_and_a_30_mb_trace_are_graded(project):
    project.provider(
        """
        for _ in range(20_000 if prompt == "many" else 30):
            find_order("A1" if prompt == "many" else "x" * 1_000_000)
        cancel_order()
        """
    )
    project.suite(case("many", NEVER_CANCELS, CANCELS), case("large", NEVER_CANCELS, CANCELS))
    run = project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "20000"})
    assert [[each["passed"] for each in result["assertions"]] for result in run.results] == [[False, True]] * 2
    assert [result["spanSummary"]["count"] for result in run.results] == [20_002, 32]
    assert run.code == 100


def test_a_broken_trace_fails_its_test_keeps_the_output_and_names_the_fix(project):
    project.write("provider.py", "def call_api(prompt, options, context):\n    return {'output': 'ok'}")
    project.write(
        "helper.py",
        "def tools(context):\n    return isinstance(spans := context['trace']['spans'], list) and 'cancel' in str(spans)",
    )
    project.write(
        "helper.cjs",
        "exports.tools = (c) => (Array.isArray(c.trace?.spans) ? c.trace.spans : []).some((s) => /cancel/.test(s.name));",
    )
    project.write("check.cjs", "module.exports = (output, context) => !require('./helper.cjs').tools(context);")
    project.write("unrelated.cjs", "module.exports = (output) => output === 'ok';")
    project.write("unrelated.py", "def get_assert(output, context):\n    return output == 'ok'")
    project.write("check.py", "import helper\ndef get_assert(output, context):\n    return not helper.tools(context)")
    ok = {"type": "contains", "value": "ok"}
    project.suite(
        case("not_used", NEVER_CANCELS),
        case("no_errors", {"type": "trace-error-spans", "value": {"max_count": 0}}),
        case("outweighed", NEVER_CANCELS | {"weight": 0}, ok) | {"threshold": 0.1},
        case("in_a_set", {"type": "assert-set", "threshold": 0.5, "assert": [NEVER_CANCELS, ok]}),
        case(
            "script",
            {"type": "javascript", "value": "!(context.trace?.spans ?? []).some((s) => /cancel/.test(s.name))"},
        ),
        case("through_a_helper", {"type": "python", "value": "file://check.py"}),
        case("through_another", {"type": "javascript", "value": "file://check.cjs"}),
        case(
            "no_trace_needed",
            ok,
            {"type": "javascript", "value": "file://unrelated.cjs"},
            {"type": "python", "value": "file://unrelated.py"},
            {"type": "javascript", "value": "output !== context.vars.q"},
        ),
        case("ordinary", NEVER_CANCELS, hajer=False),
    )
    run = project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"})
    passed = [id for id, outcome in run.outcomes.items() if outcome != "failed"]
    assert (run.code, passed) == (100, ["no_trace_needed", "ordinary"])
    for result in run.results[:7]:
        assert result["output"] == "ok"
        assert result["error"].startswith("[E_TRACE_BROKEN]")
        assert "@hajer.evals.provider" in result["error"]
    assert "W_TRACE_BROKEN" in run.codes


@pytest.mark.parametrize(
    ("body", "timeout"),
    [
        ("find_order('x' * 30_000_000)", "1"),
        ("pool.submit(lambda: (time.sleep(1), cancel_order()))", "100"),
        ("subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(5)'])", "100"),
    ],
)
def test_spans_that_miss_the_deadline_break_the_trace(project, body, timeout):
    project.provider(
        body, setup="import subprocess, sys, time, concurrent.futures as f; pool = f.ThreadPoolExecutor(1)"
    )
    project.suite(case("t", NEVER_CANCELS))
    run = project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": timeout})
    assert run.code == 100
    assert "raise HAJER_TRACE_FLUSH_TIMEOUT_MS" in run.results[0]["error"]


def test_a_provider_that_refuses_the_request_aborts_the_run(project):
    with scripted_platform(401) as server:
        provider = {"id": "http", "config": {"url": server.url, "method": "POST", "body": "{{prompt}}"}}
        project.suite(*(case(f"t{number}", NEVER_CANCELS) for number in range(30)), providers=[provider])
        run = project.run("--min-pass-rate", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "100"})
    assert (run.code, run.payload["status"], len(server.requests)) == (5, "aborted", 4)
    assert "answered HTTP 401" in run.err
