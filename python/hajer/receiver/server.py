"""OTLP/HTTP on loopback."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from hajer.receiver.ports import listen
from hajer.receiver.store import TraceStore
from hajer.spans.decode import OtlpError, decode_spans

MAX_BODY_BYTES = 64 * 1024 * 1024


class Receiver:
    def __init__(self, listener: socket.socket) -> None:
        self.traces = TraceStore()
        self._listeners: dict[int, socket.socket] = {}
        self._serve(listener)

    def also_listen(self, port: int) -> str | None:
        """Returns why that is not possible, or None."""
        try:
            if port not in self._listeners:
                self._serve(listen(port))
        except (OSError, OverflowError, TypeError) as error:
            return f"cannot listen for traces on port {port} ({error}); free it, or change tracing.otlp.http.port"
        return None

    def close(self) -> None:
        for listener in self._listeners.values():
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread in accept().
            listener.close()

    def _serve(self, listener: socket.socket) -> None:
        def accept() -> None:
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=self._talk, args=listener.accept(), daemon=True).start()

        self._listeners[listener.getsockname()[1]] = listener
        threading.Thread(target=accept, daemon=True).start()

    def _talk(self, connection: socket.socket, address: Any) -> None:
        with connection, contextlib.suppress(OSError):
            _Handler(connection, address, self)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Receiver  # type: ignore[assignment]

    def do_POST(self) -> None:
        content_type = self.headers.get("Content-Type", "")
        path = self.path.partition("?")[0]
        try:
            body = self._read_body()
            if path == "/v1/traces":
                spans = decode_spans(body, content_type, self.headers.get("Content-Encoding", ""), MAX_BODY_BYTES)
                self.server.traces.add(spans, self._binding())
            elif path not in ("/v1/metrics", "/v1/logs"):  # Accepted and dropped, so that exporters do not retry.
                raise OtlpError("post spans to /v1/traces", 404)
        except OtlpError as error:
            if error.status == 413:
                self.server.traces.lose_spans("an export was refused as too large")
            self.close_connection = True
            self._answer(error.status, "application/json", json.dumps({"message": str(error)}).encode())
        else:
            is_json = "json" in content_type.lower()
            body = b"{}" if is_json and "Hajer-Binding" not in self.headers else b""
            self._answer(200, "application/json" if is_json else "application/x-protobuf", body)

    def _binding(self) -> dict[str, Any] | None:
        try:
            binding = json.loads(self.headers.get("Hajer-Binding", "null"))
            return binding and {key: binding[key] and str(binding[key]) for key in ("id", "trace", "closed", "problem")}
        except (ValueError, KeyError, TypeError) as error:
            raise OtlpError("the Hajer-Binding header is malformed") from error

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._read(self.headers.get("Content-Length", "0"), 10, MAX_BODY_BYTES)
        body = bytearray()
        while chunk := self._read(self.rfile.readline(256).partition(b";")[0], 16, MAX_BODY_BYTES - len(body)):
            body += chunk
            self.rfile.readline(2)
        while self.rfile.readline(8192).strip():
            continue
        return bytes(body)

    def _read(self, size_text: str | bytes, base: int, room: int) -> bytes:
        try:
            size = int(size_text, base)
        except ValueError:
            size = -1
        if size > room:
            raise OtlpError(f"the body is over {MAX_BODY_BYTES} bytes; export smaller batches", 413)
        if size < 0 or len(content := self.rfile.read(size)) != size:
            raise OtlpError("the body's length is not as stated")
        return content

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        head = f"HTTP/1.1 {status} {self.responses[status][0]}\r\nContent-Type: {content_type}\r\n"
        closing = "Connection: close\r\n" if self.close_connection else ""
        self.wfile.write(f"{head}{closing}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    def log_message(self, format: str, *args: Any) -> None:
        """The app's exporter reports its own failures."""
