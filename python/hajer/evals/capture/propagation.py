"""Noticing when a test's trace context is sent to another process."""

import inspect
import socket
import ssl
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import CALLS, Call, current_owner

# These take the context only to a thread, a child's pipe or a socket, all of which are followed. Another library's use
# of it costs a watch, and no verdict.
_FOLLOWED = ("mcp.", "fastmcp.", "google.adk.tools.mcp_tool.", "pydantic_graph.", "logfire._internal.integrations.exec")


def _stays_in_sight() -> bool:
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(inspect.currentframe()))
    callers = (name for name in modules if not name.startswith(("hajer.", "opentelemetry.", "logfire.propagate")))
    return next(callers, "").startswith(_FOLLOWED)


def _holds(data: bytes, trace_id: bytes) -> bool:
    """Not as a span's origin, which the application's own exporter sends along with the span."""
    return trace_id in data and data.count(trace_id) > data.count(b":%b:" % trace_id)


def follow_propagation(latest_call: Callable[[], Call | None]) -> None:
    def inject(original: Function, propagator: object, carrier: Any, context: Any = None, *args: Any, **kw: Any) -> Any:
        if (call := CALLS.get(trace.get_current_span(context).get_span_context().trace_id)) and not _stays_in_sight():
            call.report.propagations += 1
        return original(propagator, carrier, context, *args, **kw)

    def send(original: Function, connection: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        """Finds a traceparent header on its way out, also one that was written by hand."""
        parts = data if isinstance(data, list) else [data]
        with suppress(OSError, AttributeError, TypeError, IndexError):
            if owner := current_owner():
                # An event loop wakes itself with a single byte.
                owner.report.reached_out |= len(parts[0]) > 1
            if (call := owner or latest_call()) and _holds(b"".join(parts), call.report.trace.encode()):
                call.report.propagations += 1
                address = getattr(connection, "server_hostname", None) or connection.getpeername()
                peer = f"{address[0]}:{address[1]}" if isinstance(address, tuple) else str(address)
                call.report.peers = list({*call.report.peers, peer})
        return original(connection, data, *args, **kwargs)

    around(TraceContextTextMapPropagator, "inject", inject)
    for kind in (socket.socket, ssl.SSLSocket, ssl.SSLObject):
        around(kind, "send sendall write", send)
    around(socket.socket, "sendmsg", lambda original, own, parts, *rest: send(original, own, list(parts), *rest))
