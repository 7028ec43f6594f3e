"""Real exporters against the real receiver."""

import gzip
import http.client
import json
import socket

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from hajer.receiver import trace as trace_module
from hajer.receiver.ports import listen, listen_anywhere
from hajer.receiver.server import MAX_BODY_BYTES, Receiver
from hajer.tracing.capture.wire import Wire

TRACE = "ab" * 16
ATTRIBUTES = {"text": "é", "number": 2**40, "share": 0.5, "flag": True, "list": ["a", "b"]}


@pytest.fixture
def receiver():
    listener = listen(0)
    receiver = Receiver(listener)
    receiver.port = listener.getsockname()[1]
    yield receiver
    receiver.close()


def post(receiver, body, path="/v1/traces", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", receiver.port)
    connection.request("POST", path, body, {"Content-Type": "application/json"} | headers)
    with connection.getresponse() as answer:
        return answer.status, answer.read()


def document(count=1, **keys):
    spans = [
        {"traceId": TRACE, "spanId": f"{number + 1:016x}", "name": "tool", "endTimeUnixNano": 5} | keys
        for number in range(count)
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def read(receiver, trace_id=TRACE):
    return receiver.traces.read(receiver.traces.begin(trace_id), grading=False)


@pytest.mark.parametrize("compression", list(Compression))
def test_the_standard_exporter_and_ours_deliver_the_same_span(receiver, compression):
    span = TracerProvider().get_tracer("app", "1").start_span("tool", attributes=ATTRIBUTES)
    span.end()
    endpoint = f"http://127.0.0.1:{receiver.port}"
    assert OTLPSpanExporter(f"{endpoint}/v1/traces", compression=compression).export([span]) is SpanExportResult.SUCCESS
    assert Wire(endpoint).send([(int(TRACE, 16), span)], 30) is None
    ((standard,), problem), ((ours,), _) = read(receiver, f"{span.context.trace_id:032x}"), read(receiver)
    assert (standard._replace(trace_id=TRACE, flags=0), problem) == (ours, None)
    assert (ours.start_ns, ours.attributes.items() >= ATTRIBUTES.items()) == (span.start_time, True)


def test_chunked_gzip_json_as_the_javascript_exporter_sends_it(receiver):
    body = gzip.compress(document(3))
    assert post(receiver, iter([body[:9], body[9:]]), **{"Content-Encoding": "gzip"}) == (200, b"{}")
    assert post(receiver, document(3))[0] == 200
    assert len(read(receiver)[0]) == 3


@pytest.mark.parametrize(
    ("body", "options", "status"),
    [
        (b"{", {}, 400),
        (b"[1]", {}, 400),
        (document(traceId="short"), {}, 400),
        (b"\xff\xff", {"Content-Type": "application/x-protobuf"}, 400),
        (gzip.compress(document())[:-9], {"Content-Encoding": "gzip"}, 400),
        (document(), {"Hajer-Binding": "[1]"}, 400),
        (document(), {"Content-Type": "text/plain"}, 415),
        (document(), {"path": "/other"}, 404),
    ],
    ids=range(8),
)
def test_a_bad_request_is_refused_and_stores_nothing(receiver, body, options, status):
    assert post(receiver, body, **options)[0] == status
    assert read(receiver)[0] == []


def test_a_body_over_the_limit_is_refused_unread_and_breaks_the_traces_in_flight(receiver):
    receiver.traces.begin(TRACE)
    post(receiver, document())
    assert post(receiver, b"", **{"Content-Length": str(MAX_BODY_BYTES + 1)})[0] == 413
    assert post(receiver, gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), **{"Content-Encoding": "gzip"})[0] == 413
    assert "too large" in read(receiver)[1]


def test_too_many_spans_or_a_binding_that_never_closes_break_the_trace(receiver, monkeypatch):
    state = {"id": "1", "trace": TRACE, "closed": False, "problem": None}
    post(receiver, document(), **{"Hajer-Binding": json.dumps(state)})
    assert "never closed" in read(receiver)[1]
    post(receiver, document(0), **{"Hajer-Binding": json.dumps(state | {"closed": True})})
    assert read(receiver)[1] is None
    monkeypatch.setattr(trace_module, "MAX_SPANS", 2)
    post(receiver, document(3))
    assert "over 2 spans" in read(receiver)[1]


@pytest.mark.parametrize(
    ("keys", "broken"), [({"kind": "SPAN_KIND_CLIENT"}, True), ({"kind": 2}, False), ({"flags": 0x301}, False)]
)
def test_a_missing_parent_breaks_the_trace_unless_it_may_be_a_gateways(receiver, keys, broken):
    post(receiver, document(parentSpanId="f" * 16, **keys))
    assert (read(receiver)[1] is not None, receiver.traces.begin(TRACE).doubt()) == (
        broken,
        "a span's parent never arrived",
    )
    post(receiver, document(spanId="f" * 16))
    assert (read(receiver)[1], receiver.traces.begin(TRACE).doubt()) == (None, None)


def test_it_listens_on_loopback_only_and_leaves_a_busy_port_alone(receiver):
    with listen_anywhere(receiver.port) as other:
        host, port = other.getsockname()
        assert (host, port != receiver.port) == ("127.0.0.1", True)
        assert "cannot listen" in receiver.also_listen(port)


def test_the_flush_deadline_holds_against_a_receiver_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "within 50 ms" in Wire(f"http://127.0.0.1:{silent.getsockname()[1]}").send([], 0.05)
