import base64
import json
import shutil
import ssl
import subprocess
import threading
import time
import tracemalloc

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor

import hajer
from hajer.settings import load_settings
from hajer.tracing.export import destination, exporter, outgoing
from scripted_platform import API_KEY, drip, hang_up, reply, scripted_platform
from sdk_fixtures import received, recording_provider

EMAIL = "ann@example.com"
CONTENT = (
    *("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions", "gen_ai.prompt.0.content"),
    *("gen_ai.completion", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "gen_ai.request.messages"),
    *("tool.arguments", "tool.parameters", "tool.output", "gen_ai.name_of_next_year"),
)


def emit(name="t"):
    with hajer.tool(name):
        pass


def own_tracer(**options):
    provider, ended = recording_provider(**options)
    trace.set_tracer_provider(provider)
    with hajer.workflow("w"):
        return provider.get_tracer(f"scope {EMAIL}", attributes={"hajer.owner": EMAIL}), ended


def test_spans_go_to_the_team_in_one_batch_with_only_our_headers(platform, monkeypatch):
    monkeypatch.setenv("HAJER_TEAM_ID", "a/b")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-vendor-key=theirs")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "authorization=theirs")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    for number in range(50):
        emit(f"t{number}")
    assert hajer.flush()
    (request,) = platform.requests
    assert request.path == "/api/teams/a%2Fb/otel/v1/traces"
    assert request.headers.get_all("Authorization") == [f"Bearer {API_KEY}"]
    assert "theirs" not in str(request.headers)
    assert [span.name for span in received(platform)] == [f"execute_tool t{number}" for number in range(50)]


def test_spans_are_sent_without_a_flush(platform):
    arrived = threading.Event()
    platform.script = [lambda handler: (reply(200)(handler), arrived.set())]
    emit()
    assert arrived.wait(10)


@pytest.mark.parametrize(("given", "path"), [("", ""), ("/", ""), ("/v1/traces", ""), ("/otlp/v1/traces/", "/otlp")])
def test_an_otlp_endpoint_gets_the_spans_and_never_the_key(platform, monkeypatch, given, path):
    with scripted_platform(200) as collector:
        monkeypatch.setenv("HAJER_OTLP_ENDPOINT", collector.url + given)
        emit()
        assert hajer.flush()
    (request,) = collector.requests
    assert (request.path, request.headers["Content-Type"]) == (f"{path}/v1/traces", "application/x-protobuf")
    assert API_KEY not in str(request.headers) and not platform.requests


def test_a_login_in_the_otlp_endpoint_is_sent_as_basic_authentication(platform, monkeypatch):
    monkeypatch.setenv("HAJER_OTLP_ENDPOINT", platform.url.replace("//", "//me:p%40ss@"))
    emit()
    assert hajer.flush()
    assert platform.requests[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_a_failure_and_is_not_followed(platform, caplog, status):
    with scripted_platform(200) as elsewhere:
        platform.script = [reply(status, Location=elsewhere.url)]
        emit()
        assert hajer.flush() is False
    assert (len(platform.requests), elsewhere.requests) == (1, [])
    assert caplog.messages == [f"hajer: spans were not exported: HTTP {status}; check HAJER_BASE_URL"]


def test_a_refusal_is_reported_once_and_later_spans_still_go(platform, caplog):
    platform.script = [401, 401, 200]
    assert [emit() or hajer.flush() for _ in range(3)] == [False, False, True]
    assert caplog.messages == ["hajer: spans were not exported: HTTP 401; check HAJER_API_KEY and HAJER_TEAM_ID"]


@pytest.mark.parametrize("failure", [503, 429, hang_up, drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")])
def test_a_passing_failure_is_retried_with_the_same_bytes(platform, monkeypatch, failure):
    monkeypatch.setattr(destination, "_REQUEST_SECONDS", 0.5)
    platform.script = [failure, 200]
    emit()
    assert hajer.flush(10_000)
    first, second = platform.requests
    assert first.body == second.body


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout both -out both -subj /CN=test"
    subprocess.run(["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "both")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with scripted_platform(200, tls=tls) as server:
        assert "SSLCertVerificationError" in destination.Destination(load_settings(server.env)).post(b"1").reason
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "both"))
        assert destination.Destination(load_settings(server.env)).post(b"2") is None
    assert [request.body for request in server.requests] == [b"2"]


def test_a_platform_elsewhere_is_reached_through_the_proxy(platform, monkeypatch):
    monkeypatch.setattr(destination, "is_loopback", lambda host: False)
    monkeypatch.setenv("no_proxy", "")
    with scripted_platform(200) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        emit()
        assert hajer.flush()
    assert [request.path for request in proxy.requests] == [f"{platform.url}/api/teams/team_1/otel/v1/traces"]


def test_retry_after_is_waited_for(platform):
    platform.script = [reply(429, **{"Retry-After": 1}), 200]
    emit()
    assert hajer.flush(10_000)
    assert platform.requests[1].at - platform.requests[0].at >= 1


@pytest.mark.parametrize("form", ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"])
def test_retry_after_may_be_a_date(platform, form):
    dates = [time.strftime(form, time.gmtime(time.time() + ahead)) for ahead in (600, -600)]
    platform.script = [reply(503, **{"Retry-After": date}) for date in (*dates, "soon")]
    waits = [destination.Destination(load_settings()).post(b"").retry_after for _ in range(3)]
    assert waits == [pytest.approx(600, abs=60), 0, 0]


def in_protobuf(rejected, message):
    answer = ExportTraceServiceResponse(partial_success={"rejected_spans": rejected, "error_message": message})
    return reply(200, answer.SerializeToString(), **{"Content-Type": "application/x-protobuf"})


def in_json(rejected, message):
    answer = {"partialSuccess": {"rejectedSpans": str(rejected), "errorMessage": message}}
    return reply(200, json.dumps(answer).encode(), **{"Content-Type": "application/json; charset=utf-8"})


@pytest.mark.parametrize("partial", [in_protobuf, in_json])
def test_a_partial_success_is_a_loss_and_is_not_retried(platform, caplog, partial):
    platform.script = [partial(1, f"too old\n{API_KEY}"), partial(0, "slow down"), partial(0, ""), reply(200, b"OK")]
    assert [emit() or hajer.flush() for _ in range(4)] == [False, True, True, True]
    assert len(platform.requests) == 4
    assert caplog.messages == [
        "hajer: spans were not exported: the server rejected some (too old [redacted:API_KEY]); check the server",
        "hajer: the server took the spans, with a warning: slow down",
    ]


@pytest.mark.parametrize("answer", [reply(200, b"", **{"Content-Length": 9}), drip(b"HTTP/1.1 200 OK\r\n\r\n")])
def test_a_success_that_breaks_off_is_neither_trusted_nor_retried(platform, monkeypatch, answer):
    monkeypatch.setattr(destination, "_REQUEST_SECONDS", 0.5)
    platform.script = [answer]
    assert (emit() or hajer.flush(), len(platform.requests)) == (False, 1)


def test_a_batch_is_given_up_after_its_last_attempt(platform, monkeypatch):
    monkeypatch.setattr(exporter, "_BACKOFF_SECONDS", (0.01, 0.01))
    platform.script = [503]
    emit()
    assert (hajer.flush(10_000), len(platform.requests)) == (False, 3)


def test_a_stuck_platform_costs_bounded_memory_and_holds_up_nothing(platform, monkeypatch, caplog):
    monkeypatch.setattr(exporter, "_QUEUE_BYTES", 3_000_000)
    released = threading.Event()
    platform.script = [lambda handler: (released.wait(60), reply(200)(handler))]
    emit()
    assert hajer.flush(20) is False
    tracemalloc.start()
    for number in range(2000):
        with hajer.tool("t"):
            span = trace.get_current_span()
            span.set_attribute("db.rows", [f"{number}" * 2000])
            span.add_event("read", {"text": [f"{number}" * 2000]})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    released.set()
    assert held < 4_000_000
    assert hajer.flush(10_000) is False
    assert caplog.messages == ["hajer: spans are ending faster than they can be exported, so some are dropped"]
    assert emit() or hajer.flush(10_000)


def test_a_flush_does_not_wait_for_the_apps_stuck_exporter(platform):
    released = threading.Event()

    class Stuck(SpanProcessor):
        def force_flush(self, timeout_millis):
            return released.wait(60)

    own_tracer()
    trace.get_tracer_provider().add_span_processor(Stuck())
    assert hajer.flush(100) is False
    released.set()


def test_nothing_sensitive_leaves_in_any_part_of_a_span(platform, monkeypatch):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", "1")
    resource = Resource({"service.name": "shop", "deployment.owner": EMAIL, "process.command_line": "private"})
    tracer, ended = own_tracer(resource=resource)
    caller = trace.SpanContext(1, 2, True, trace.TraceFlags(1), trace.TraceState([("vendor", "private")]))
    attributes = {"user.id": EMAIL, "hajer.key": API_KEY, "hajer.list": [{"to": EMAIL}], "db.statement": "private"}
    context, links = trace.set_span_in_context(trace.NonRecordingSpan(caller)), [trace.Link(caller, attributes)]
    with pytest.raises(KeyError), tracer.start_as_current_span(f"to {EMAIL}", context, links=links) as span:
        span.set_attributes(attributes)
        span.add_event(f"sent to {EMAIL}", attributes)
        hajer.tool("t")(lambda to: {}[to])(EMAIL)
    assert hajer.flush()

    body = b"".join(request.body for request in platform.requests)
    assert not [secret for secret in (EMAIL, API_KEY, "private") if secret.encode() in body]
    _, tool, outer = received(platform)
    assert tool.attributes["gen_ai.tool.call.arguments"] == '{"to": "[redacted:EMAIL]"}'
    assert (outer.name, outer.status_message) == ("to [redacted:EMAIL]", "KeyError: '[redacted:EMAIL]'")
    assert (outer.attributes["service.name"], outer.attributes["user.id"]) == ("shop", "[redacted:EMAIL]")
    assert ended()[-1].attributes["user.id"] == EMAIL


@pytest.mark.parametrize("captured", [False, True])
def test_content_is_sent_only_when_asked_for_whoever_recorded_it(platform, monkeypatch, captured):
    monkeypatch.setenv("HAJER_CAPTURE_CONTENT", str(int(captured)))
    facts = {"gen_ai.request.model": "small", "gen_ai.usage.input_tokens": 3, "tool.name": "track"}
    span = own_tracer()[0].start_span("chat", attributes=facts | dict.fromkeys(CONTENT, "parcel"))
    span.add_event("prompt", dict.fromkeys(CONTENT, "parcel"))
    span.end()
    assert hajer.flush()
    assert facts.items() <= received(platform)[-1].attributes.items()
    assert sum(request.body.count(b"parcel") for request in platform.requests) == captured * 2 * len(CONTENT)


def test_a_length_limit_does_not_cut_a_value_before_it_is_redacted(platform, monkeypatch):
    monkeypatch.setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "14")
    with hajer.user("4111 1111 1111 1111"):
        emit()
    assert hajer.flush()
    assert received(platform)[0].attributes["user.id"] == "[redacted:CARD]"


def test_a_value_larger_than_the_queue_is_clipped_and_sent(platform):
    with hajer.user("long words " * 7_000_000):
        emit()
    assert hajer.flush(10_000)
    assert received(platform)[0].attributes["user.id"] == ("long words " * 2000)[:16_384]


def test_a_span_that_cannot_be_sent_does_not_take_its_batch_with_it(platform, monkeypatch):
    monkeypatch.setattr(outgoing, "_REQUEST_BYTES", 2000)
    tracer, _ = own_tracer()
    tracer.start_span("too large", attributes={"user.id": "word " * 1000}).end()
    tracer.start_span("before time", start_time=-1).end()
    with hajer.user("\ud800"):
        for _ in range(40):
            emit()
    assert hajer.flush() is False
    assert [span.name for span in received(platform)] == ["workflow w", *["execute_tool t"] * 40]
    assert max(len(request.body) for request in platform.requests) <= 2000


def test_export_goes_on_after_the_app_shuts_its_provider_down(platform):
    own_tracer()
    trace.get_tracer_provider().shutdown()
    assert len(received(platform)) == 1
    assert emit() or hajer.flush()
    assert len(received(platform)) == 2


def test_spans_from_many_threads_all_arrive_once(platform):
    threads = [threading.Thread(target=lambda: [emit() for _ in range(500)]) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert hajer.flush(30_000)
    ids = [span.span_id for span in received(platform)]
    assert len(ids) == len(set(ids)) == 4000
