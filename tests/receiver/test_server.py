"""Real exporters against the real receiver."""

import errno
import gzip
import http.client
import json
import os
import socket
from types import SimpleNamespace

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from hajer.evals.capture.wire import Wire
from hajer.protocol import Report
from hajer.receiver import server, state
from hajer.receiver import trace as trace_module
from hajer.receiver.ports import listen, listen_anywhere
from hajer.receiver.server import MAX_BODY_BYTES, Receiver
from hajer.receiver.store import TraceStore
from hajer.receiver.trace import Phase
from projects import wait_until

TRACE = "ab" * 16
ATTRIBUTES = {"text": "é", "number": 2**40, "share": 0.5, "flag": True, "list": ["a", "b"]}


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(state, "_BATCH_SECONDS", 0)
    listener = listen(0)
    receiver = Receiver(listener, TraceStore(0))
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
    return receiver.traces.read(receiver.traces.begin(trace_id))


def grade(receiver, runner="service"):
    """The trace's state, or None while it is watched."""
    trace = receiver.traces.begin(TRACE)
    receiver.traces.end(trace, {"runner": runner, "tools": [], "fetches": False, "parents": []})
    return receiver.traces.grade(trace, {"need": "surely", "leastMs": 0}) and trace.state


def deliver(wire, **fields):
    reports = [vars(Report(TRACE, 1, bound=True, **fields))]
    return wire.send({"process": "worker", "spans": [], "reports": reports, "survivors": [], "tools": []})


@pytest.mark.parametrize("compression", list(Compression))
@pytest.mark.parametrize("path", ["/v1/traces", ""])
def test_the_standard_exporter_delivers_to_the_endpoint_with_or_without_its_path(receiver, compression, path):
    span = TracerProvider().get_tracer("app", "1").start_span("tool", attributes=ATTRIBUTES)
    span.end()
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{receiver.port}{path}", compression=compression)
    assert exporter.export([span]) is SpanExportResult.SUCCESS
    (received,) = read(receiver, f"{span.context.trace_id:032x}").spans
    assert (received.start_ns, received.attributes.items() >= ATTRIBUTES.items()) == (span.start_time, True)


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
        (document(), {"Content-Type": "text/plain"}, 415),
    ],
    ids=range(6),
)
def test_a_bad_request_is_refused_stores_nothing_and_breaks_the_open_traces(receiver, body, options, status):
    receiver.traces.begin(TRACE)
    assert post(receiver, body, **options)[0] == status
    assert read(receiver)[0] == []
    assert "an export was refused" in grade(receiver).cause


def test_a_body_over_the_limit_is_refused_unread_and_breaks_the_traces_in_flight(receiver):
    receiver.traces.begin(TRACE)
    post(receiver, document())
    assert post(receiver, b"", **{"Content-Length": str(MAX_BODY_BYTES + 1)})[0] == 413
    assert post(receiver, gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), **{"Content-Encoding": "gzip"})[0] == 413
    assert "smaller batches" in grade(receiver).cause


def test_a_refused_export_spares_a_trace_that_never_left_its_worker(receiver):
    deliver(Wire(receiver.port, 30), end_ns=2, closed_ns=3)
    post(receiver, b"{")
    assert grade(receiver, "worker").phase is Phase.WHOLE


@pytest.mark.parametrize("after_the_call", [False, True])
def test_a_service_is_prompt_only_if_it_exports_twice_in_a_second_after_answering(
    receiver, monkeypatch, after_the_call
):
    """Before it answers, a service may be flushing a batch that would otherwise wait five seconds."""
    monkeypatch.setattr(state, "_BATCH_SECONDS", 600)
    monkeypatch.setattr(server, "time", SimpleNamespace(monotonic=lambda: 5.0, sleep=server.time.sleep))
    receiver.traces.begin(TRACE)
    if after_the_call:
        assert grade(receiver) is None
    connection = http.client.HTTPConnection("127.0.0.1", receiver.port)
    for _ in range(2):
        connection.request("POST", "/v1/traces", document(), {"Content-Type": "application/json"})
        connection.getresponse().read()
    assert (grade(receiver) is not None) == after_the_call


def test_too_many_spans_break_the_trace(receiver, monkeypatch):
    monkeypatch.setattr(trace_module, "MAX_SPANS", 2)
    post(receiver, document(3))
    assert "over 2 spans" in grade(receiver).cause


def test_a_binding_that_never_closes_breaks_the_trace(receiver):
    deliver(wire := Wire(receiver.port, 30))
    assert "never closed" in grade(receiver).cause
    wire.close()


def test_a_worker_that_dies_while_it_watches_breaks_the_trace(receiver):
    deliver(wire := Wire(receiver.port, 30), end_ns=2)
    assert grade(receiver, "worker") is None
    wire.close()
    assert "its worker crashed" in wait_until(lambda: grade(receiver, "worker")).cause


def test_a_failed_accept_does_not_end_the_receiver():
    class Failing(socket.socket):
        failures = iter([errno.EMFILE, errno.ECONNABORTED])

        def accept(self):
            if number := next(self.failures, None):
                raise OSError(number, os.strerror(number))
            return super().accept()

    receiver = Receiver(listener := Failing(fileno=listen(0).detach()), TraceStore(0))
    receiver.port = listener.getsockname()[1]
    assert (post(receiver, document())[0], len(read(receiver).spans)) == (200, 1)
    receiver.close()


@pytest.mark.parametrize(
    ("keys", "broken"), [({"kind": "SPAN_KIND_CLIENT"}, True), ({"kind": 2}, False), ({"flags": 0x301}, False)]
)
def test_a_missing_parent_breaks_the_trace_unless_it_may_be_a_gateways(receiver, keys, broken):
    post(receiver, document(parentSpanId="f" * 16, **keys))
    assert grade(receiver).phase is (Phase.BROKEN if broken else Phase.INCOMPLETE)


def test_it_listens_on_loopback_only_and_leaves_a_busy_port_alone(receiver):
    with listen_anywhere(receiver.port) as other:
        host, port = other.getsockname()
        assert (host, port != receiver.port) == ("127.0.0.1", True)
        assert "cannot listen" in receiver.also_listen(port)


def test_the_flush_deadline_holds_against_a_receiver_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "within 50 ms" in deliver(Wire(silent.getsockname()[1], 0.05))
