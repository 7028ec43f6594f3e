"""Spans to the loopback receiver, as OTLP/JSON.

The standard exporter is not used here: it takes longer to import than a small suite takes to run, follows the
user's proxy variables, and reports neither a missed deadline nor a dropped span.
"""

import base64
import json
import math
import os
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import ReadableSpan

REQUEST_LINE = b"POST /v1/traces HTTP/1.1\r\n"


class Wire:
    def __init__(self, endpoint: str) -> None:
        self._port = urlsplit(endpoint).port or 80
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._connection: socket.socket | None = None

    def send(self, spans: Iterable[tuple[int, ReadableSpan]], seconds: float, binding: object = None) -> str | None:
        """Post (trace id, span) pairs and a binding's state. Returns why that failed, or None."""
        deadline = time.monotonic() + seconds
        body = json.dumps(_request(spans), separators=(",", ":")).encode()
        head = f"Host: 127.0.0.1:{self._port}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n" + (
            f"Hajer-Binding: {json.dumps(binding)}\r\n" if binding else ""
        )
        timed_out = f"its spans were not delivered within {seconds * 1000:.0f} ms; raise HAJER_TRACE_FLUSH_TIMEOUT_MS"
        if not self._lock.acquire(timeout=seconds):
            return timed_out
        try:
            status = self._exchange(REQUEST_LINE + f"{head}\r\n".encode() + body, deadline)
        except (OSError, ValueError) as error:
            self._close()
            if isinstance(error, TimeoutError):
                return timed_out
            return f"its spans could not be sent ({error}); let the app connect to 127.0.0.1:{self._port}"
        finally:
            self._lock.release()
        return None if status == 200 else f"the receiver refused its spans (HTTP {status}); emit smaller spans"

    def _exchange(self, request: bytes, deadline: float) -> int:
        def connection() -> socket.socket:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            if self._connection is None:
                self._connection = socket.create_connection(("127.0.0.1", self._port), left)
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connection.settimeout(left)
            return self._connection

        connection().sendall(request)
        answer = b""
        while b"\r\n\r\n" not in answer:
            if not (part := connection().recv(65536)):
                raise ConnectionResetError("the receiver hung up")
            answer += part
        # Our receiver's success has no body. Any other answer may have one, so its connection is not used again.
        if not answer.startswith(b"HTTP/1.1 200") or b"content-length: 0\r\n" not in answer.lower():
            self._close()
        return int(answer[9:12])

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _request(spans: Iterable[tuple[int, ReadableSpan]]) -> dict[str, Any]:
    groups: dict[tuple[int, int], tuple[ReadableSpan, list[dict[str, Any]]]] = {}
    for trace_id, span in spans:
        source = (id(span.resource), id(span.instrumentation_scope))
        groups.setdefault(source, (span, []))[1].append(_span(trace_id, span))
    return {"resourceSpans": [_resource_spans(first, encoded) for first, encoded in groups.values()]}


def _resource_spans(first: ReadableSpan, spans: list[dict[str, Any]]) -> dict[str, Any]:
    scope = first.instrumentation_scope
    return {
        "resource": {"attributes": _pairs(first.resource.attributes)},
        "scopeSpans": [{"scope": {"name": scope.name, "version": scope.version} if scope else {}, "spans": spans}],
    }


def _span(trace_id: int, span: ReadableSpan) -> dict[str, Any]:
    assert span.context
    return {
        "traceId": f"{trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": str(span.name),
        "kind": span.kind.value + 1,
        "startTimeUnixNano": str(int(span.start_time or 0)),
        "endTimeUnixNano": str(int(span.end_time or 0)),
        "attributes": _pairs(span.attributes or {}),
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
    }


def _pairs(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(int(value))}
    if isinstance(value, float):
        return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _pairs(value)}}
    return {} if value is None else {"arrayValue": {"values": [_value(item) for item in value]}}
