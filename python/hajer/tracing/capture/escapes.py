"""Noticing when a test's trace may go on in another process."""

import os
import socket
import ssl
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import Registry

_PROCESS_EVENTS = frozenset({"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"})
_CHILD_VARIABLES = ("HAJER_EVAL_RUN_ID", "HAJER_OTLP_ENDPOINT", "OTEL_RESOURCE_ATTRIBUTES", "PYTHONDONTWRITEBYTECODE")
_SENDERS = (
    (socket.socket, ("send", "sendall", "sendmsg")),
    (ssl.SSLSocket, ("send", "write")),
    (ssl.SSLObject, ("write",)),
)


def watch_escapes(registry: Registry) -> None:
    def escape() -> None:
        owner = registry.owner()
        for binding in [owner] if owner else registry.open[:]:
            binding.escaped = True

    @around(TraceContextTextMapPropagator, "inject")
    def inject(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        escape()
        original(*args, **kwargs)

    def send(original: Callable[..., Any], connection: object, *args: Any, **kwargs: Any) -> Any:
        """Finds a traceparent header that was written by hand."""
        binding = registry.owner()
        if binding and args and not binding.escaped:
            if original.__name__ == "sendmsg":
                args = (list(args[0]), *args[1:])
            for part in args[0] if isinstance(args[0], list) else args[:1]:
                if isinstance(part, bytes | bytearray | memoryview) and binding.trace_id_text in bytes(part):
                    binding.escaped = True
        return original(connection, *args, **kwargs)

    for owner, names in _SENDERS:
        for name in names:
            if hasattr(owner, name):
                around(owner, name)(send)

    @around(subprocess.Popen, "__init__")
    def popen(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        # A child given its own environment, as MCP servers are, must still find the receiver.
        if kwargs.get("env") is not None:
            inherited = {name: os.environ[name] for name in _CHILD_VARIABLES if name in os.environ}
            kwargs["env"] = inherited | dict(kwargs["env"])
        original(*args, **kwargs)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        # The model SDKs run uname for their headers, through the platform module.
        if event in _PROCESS_EVENTS and arguments[:1] != ("uname",):
            escape()

    sys.addaudithook(audit)
