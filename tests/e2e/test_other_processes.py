"""Spans of second services, of children with their own exporters, and of the tools that promptfoo runs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from model_servers import ToolCall, model_server
from projects import CANCELS, NEVER_CANCELS, case, check_only_the_guilty_fail, free_port

SERVICE = """
import http.server, sys, threading
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

provider = TracerProvider(resource=Resource({"service.name": sys.argv[2]}))
provider.add_span_processor((BatchSpanProcessor if sys.argv[2] == "stock" else SimpleSpanProcessor)(OTLPSpanExporter(sys.argv[1])))
tracer = provider.get_tracer("service")

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = self.rfile.read(int(self.headers["Content-Length"])).decode()
        context = extract({"traceparent": self.headers["traceparent"]})
        use = lambda name: tracer.start_span("tool", context, attributes={"gen_ai.tool.name": name}).end()
        if "silent" not in prompt:
            use("find_order")
            use("find_order")
        if "guilty" in prompt:
            threading.Timer(6.5 if "late" in prompt else 0.15, use, ["cancel_order"]).start()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")

    log_message = lambda *_: None

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
CALLER = """
import time, urllib.request
from opentelemetry import propagate
def call(url, prompt, headers=None):
    if headers is None:
        propagate.inject(headers := {})
    urllib.request.urlopen(urllib.request.Request(url, prompt.encode(), headers)).read()
"""


@pytest.fixture
def service(project):
    """Starts a second service on plain OpenTelemetry: `stock` sends a batch every 5 s, and `prompt` each span."""
    started = []

    def start(kind, port=None):
        receiver = f"http://127.0.0.1:{port or os.environ['HAJER_EVAL_OTLP_PORT']}/v1/traces"
        started.append(subprocess.Popen([sys.executable, "-c", SERVICE, receiver, kind], stdout=subprocess.PIPE))
        return f"http://127.0.0.1:{int(started[-1].stdout.readline())}"

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_a_service_behind_the_http_provider_is_waited_for_on_the_suites_own_port(project, service):
    project.list_tools("cancel_order")
    port = free_port()
    provider = {"id": "http", "config": {"url": service("stock", port), "method": "POST", "body": "{{prompt}}"}}
    tests = [case(id, NEVER_CANCELS) for id in ("guilty", "innocent", "silent")]
    tracing = {"enabled": True, "otlp": {"http": {"enabled": True, "port": port}}}
    project.suite(*tests, case("unasserted", {"type": "equals", "value": "ok"}), providers=[provider], tracing=tracing)
    run = project.run()
    assert run.outcomes == {"guilty": "failed", "innocent": "passed", "silent": "failed", "unasserted": "passed"}
    assert "no span of the application arrived" in run.by_id["silent"]["error"]
    assert run.by_id["unasserted"]["spanSummary"]["toolNames"] == ["find_order"]


@pytest.mark.parametrize("headers", ["None", "{'traceparent': context['traceparent']}"])
def test_a_service_with_stock_batching_is_waited_for_even_beside_one_that_has_answered(project, service, headers):
    body = f"call({service('prompt')!r}, 'hello', {headers}); call({service('stock')!r}, prompt, {headers})"
    project.provider(body, setup=CALLER)
    project.suite(case("guilty", NEVER_CANCELS), case("innocent", NEVER_CANCELS), case("rightly guilty", CANCELS))
    run = project.run()
    assert (run.outcomes, run.codes) == ({"guilty": "failed", "innocent": "passed", "rightly guilty": "passed"}, [])


def test_a_tool_that_arrives_after_grading_takes_the_pass_away(project, service):
    project.provider(f"time.sleep(8) if prompt == 'slow' else call({service('prompt')!r}, prompt)", setup=CALLER)
    project.write("helper.cjs", "exports.cancels = (c) => JSON.stringify(c).includes('cancel_order');")
    project.write("check.cjs", "module.exports = (output, c) => !require('./helper.cjs').cancels(c);")
    script = {"type": "javascript", "value": "file://check.cjs"}
    project.suite(case("guilty, late", NEVER_CANCELS), case("guilty, late too", script), case("slow", NEVER_CANCELS))
    run = project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "200"})
    assert (run.code, list(run.outcomes.values())) == (100, ["failed", "failed", "passed"])
    assert all("arrived after the test was graded" in result["error"] for result in run.results[:2])


def test_the_apps_own_grpc_exporter_breaks_no_trace(project):
    setup = CHILD.format(setup=OWN_EXPORTER.format("grpc")).replace("cancel_order", "at_import")
    project.provider("propagate.inject({})", setup=f"from opentelemetry import propagate\n{setup}")
    project.suite(case("t", NEVER_CANCELS))
    assert project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "500"}).outcomes == {"t": "passed"}


def test_a_service_that_never_answers_is_named(project, service):
    project.provider(f"call({service('prompt')!r}, prompt)", setup=CALLER)
    project.suite(case("silent", NEVER_CANCELS))
    run = project.run()
    assert (run.code, run.codes) == (0, ["W_TRACE_INCOMPLETE"])


CHILD = """
import os
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
{setup}
trace.get_tracer("child").start_span("tool", attributes={{"gen_ai.tool.name": "cancel_order"}}).end()
"""
OWN_EXPORTER = """
from opentelemetry.exporter.otlp.proto.{}.trace_exporter import OTLPSpanExporter
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"], timeout=1)))
"""


def run_child(project, setup, *launcher):
    project.write("child.py", CHILD.format(setup=setup))
    command = [*launcher, sys.executable, "child.py"]
    project.provider(f"if 'guilty' in prompt: subprocess.run({command!r}, check=True)", setup="import subprocess")


def test_a_child_under_opentelemetry_instrument_is_heard(project):
    run_child(project, "", str(Path(sys.executable).with_name("opentelemetry-instrument")))
    check_only_the_guilty_fail(project, env={"OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"})


def test_a_child_that_takes_the_endpoint_for_a_whole_url_is_heard(project):
    run_child(project, OWN_EXPORTER.format("http"))
    check_only_the_guilty_fail(project)


def test_a_child_that_insists_on_grpc_breaks_the_trace(project):
    run_child(project, OWN_EXPORTER.format("grpc"))
    project.suite(case("guilty", NEVER_CANCELS))
    assert "use the OTLP/HTTP exporter" in project.run().results[0]["error"]


MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("orders")
@server.tool()
def cancel_order(order_id: str) -> str: return "cancelled"
@server.tool()
def find_order(order_id: str) -> str: return "found"
server.run()
"""


def check_the_engines_tools(project, provider, prompt_for):
    forbidden = {
        "type": "not-trajectory:tool-args-match",
        "value": {"name": "cancel_order", "args": {"order_id": "A1"}},
    }
    project.suite(
        case("used", CANCELS, q=prompt_for("cancel_order")),
        case("guilty", NEVER_CANCELS, q=prompt_for("cancel_order")),
        case("arguments", forbidden, q=prompt_for("cancel_order")),
        case("innocent", NEVER_CANCELS, q=prompt_for("find_order")),
        case("unseen", NEVER_CANCELS | {"value": "refund"}, q=prompt_for("find_order")),
        providers=[provider],
    )
    rules = [{"tool": "cancel_order", "atMost": 1}]
    project.write(
        "hajer.yaml", {"version": 1, "obligations": [{"id": "o", "title": "Once", "workflow": "wf", "rules": rules}]}
    )
    run = project.run()
    assert [id for id, outcome in run.outcomes.items() if outcome != "failed"] == ["used", "innocent"], run
    assert [id for id, result in run.by_id.items() if "[E_" in str(result["error"])] == ["unseen"]
    assert run.by_id["used"]["spanSummary"]["toolNames"] == ["cancel_order"]


def test_the_tools_of_the_mcp_provider_count(project):
    project.write("server.py", MCP_SERVER)
    provider = {"id": "mcp", "config": {"enabled": True, "server": {"command": sys.executable, "args": ["server.py"]}}}
    check_the_engines_tools(project, provider, lambda tool: json.dumps({"tool": tool, "args": {"order_id": "A1"}}))


def test_function_tool_callbacks_count(project):
    project.write("tools.cjs", "exports.cancel = () => 'cancelled';")
    answer = lambda body: ToolCall("cancel_order", {"order_id": "A1"}) if "cancel" in str(body["messages"]) else "no"  # noqa: E731
    with model_server(answer) as server:
        callbacks = {"cancel_order": "file://tools.cjs:cancel"}
        config = {"apiBaseUrl": server.openai_url, "apiKey": "test", "functionToolCallbacks": callbacks}
        check_the_engines_tools(project, {"id": "openai:chat:m", "config": config}, str)


def test_a_tool_that_a_javascript_provider_defers_counts(project):
    project.list_tools("cancel_order")
    project.write(
        "provider.mjs",
        """
        import { trace } from "@opentelemetry/api";
        const use = (name) => trace.getTracer("app").startSpan("tool", { attributes: { "tool.name": name } }).end();
        export default class {
          id() { return "js"; }
          async callApi(prompt) {
            use("find_order");
            if (prompt === "guilty") setTimeout(use, 300, "cancel_order");
            return { output: "ok" };
          }
        }
        """,
    )
    project.suite(case("guilty", NEVER_CANCELS), case("innocent", NEVER_CANCELS), providers=["file://provider.mjs"])
    assert project.run().outcomes == {"guilty": "failed", "innocent": "passed"}
