"""Noticing when a test's trace context is sent to another process."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import CALLS, Call, current_owner


def follow_propagation(latest_call: Callable[[], Call | None]) -> None:
    def inject(original: Function, propagator: object, carrier: Any, context: Any = None, *args: Any, **kw: Any) -> Any:
        span = trace.get_current_span(context)
        # MCP reaches its server through a child's pipe or a socket, and both are followed.
        is_mcp = getattr(getattr(span, "instrumentation_scope", None), "name", None) == "mcp-python-sdk"
        if not is_mcp and (call := CALLS.get(span.get_span_context().trace_id)):
            call.report.propagations += 1
        return original(propagator, carrier, context, *args, **kw)

    def send(original: Function, connection: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        """Finds a traceparent header on its way out, also one that was written by hand."""
        parts = data if isinstance(data, list) else [data]
        with suppress(OSError, AttributeError, TypeError, IndexError):
            if owner := current_owner():
                # An event loop wakes itself with a single byte.
                owner.report.reached_out |= len(parts[0]) > 1
            if (call := owner or latest_call()) and call.report.trace.encode() in b"".join(parts):
                call.report.propagations += 1
                address = getattr(connection, "server_hostname", None) or connection.getpeername()
                peer = f"{address[0]}:{address[1]}" if isinstance(address, tuple) else str(address)
                call.report.peers = list({*call.report.peers, peer})
        return original(connection, data, *args, **kwargs)

    around(TraceContextTextMapPropagator, "inject", inject)
    for kind in (socket.socket, ssl.SSLSocket, ssl.SSLObject):
        around(kind, "send sendall write", send)
    around(socket.socket, "sendmsg", lambda original, own, parts, *rest: send(original, own, list(parts), *rest))
