"""Noticing when a test's trace context is sent to another process."""

import socket
import ssl
from collections.abc import Callable
from typing import Any

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import Registry
from hajer.tracing.capture.wire import REQUEST_LINE

_SENDERS = (
    (socket.socket, ("send", "sendall", "sendmsg")),
    (ssl.SSLSocket, ("send", "write")),
    (ssl.SSLObject, ("write",)),
)


def watch_escapes(registry: Registry) -> None:
    @around(TraceContextTextMapPropagator, "inject")
    def inject(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        for binding in registry.concerned():
            binding.escaped = True
        original(*args, **kwargs)

    def send(original: Callable[..., Any], connection: object, *args: Any, **kwargs: Any) -> Any:
        """Finds a traceparent header on its way out, also one that was written by hand."""
        binding = registry.owner()
        if binding and args and not binding.propagated:
            if original.__name__ == "sendmsg":
                args = (list(args[0]), *args[1:])
            for part in args[0] if isinstance(args[0], list) else args[:1]:
                data = bytes(part) if isinstance(part, bytes | bytearray | memoryview) else b""
                if not data.startswith(REQUEST_LINE) and binding.trace_id_text in data:
                    binding.escaped = binding.propagated = True
        return original(connection, *args, **kwargs)

    for owner, names in _SENDERS:
        for name in names:
            if hasattr(owner, name):
                around(owner, name)(send)
