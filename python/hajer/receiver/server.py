"""The loopback server: OTLP/HTTP from any exporter, and deliveries from the processes that Hajer watches."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from hajer.protocol import ACCEPTED, DELIVERY_REQUEST, ISOLATE, CallQuestion, CallReply
from hajer.receiver.ports import listen
from hajer.receiver.store import TraceStore
from hajer.spans.decode import OtlpError, decode_spans

MAX_BODY_BYTES = 64 * 1024 * 1024
# How HTTP/2 and TLS begin.
_NOT_HTTP = (b"PRI ", b"\x16\x03")
# OpenTelemetry sends a batch of this size at once, however long its delay is.
_FULL_BATCH = 512


class Receiver:
    def __init__(
        self,
        listener: socket.socket,
        traces: TraceStore,
        answer_call: Callable[[CallQuestion], CallReply] | None = None,
    ) -> None:
        self.traces, self._closed = traces, False
        self._answers: dict[str, Any] = {"stub": traces.stub_for, "call": answer_call}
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
        self._closed = True
        for listener in self._listeners.values():
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread in accept().
            listener.close()

    def _serve(self, listener: socket.socket) -> None:
        self._listeners[listener.getsockname()[1]] = listener
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        while not self._closed:
            try:
                threading.Thread(target=self._talk, args=listener.accept(), daemon=True).start()
            except OSError:
                time.sleep(0.01)  # The connection was given up, or waits in the backlog for a free descriptor.
            except RuntimeError:
                self.traces.lose_export("the receiver could not start a thread for an export; lower -j")

    def _talk(self, connection: socket.socket, address: Any) -> None:
        with connection, contextlib.suppress(OSError):
            start = connection.recv(len(DELIVERY_REQUEST), socket.MSG_PEEK)
            if start == DELIVERY_REQUEST:
                self._take_deliveries(connection)
            elif start.startswith(_NOT_HTTP):
                self.traces.heard_grpc = True
            else:
                _Handler(connection, address, self)  # type: ignore[arg-type]

    def _take_deliveries(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = None
        try:
            with connection.makefile("rb") as stream:
                stream.read(len(DELIVERY_REQUEST))
                while line := stream.readline(MAX_BODY_BYTES):
                    delivery = json.loads(line)
                    if kind := next((kind for kind in self._answers if kind in delivery), None):
                        connection.sendall(json.dumps(self._answers[kind](delivery[kind])).encode() + b"\n")
                        continue
                    self.traces.deliver(delivery)
                    process = delivery["process"]
                    connection.sendall(ISOLATE if self.traces.isolates else ACCEPTED)
        except (ValueError, KeyError, TypeError, AttributeError):
            self.traces.lose_export("a process's spans were too large or cut short; emit smaller spans")
        finally:
            if process:
                self.traces.lose_process(process)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Receiver  # type: ignore[assignment]
    # When this connection last sent a batch that neither its size nor a flush before a response can have forced.
    _exported_at = -1.0

    def do_POST(self) -> None:
        content_type = self.headers.get("Content-Type", "")
        # Any other path takes spans: an exporter that is given an endpoint in code adds nothing to it.
        has_spans = not self.path.partition("?")[0].endswith(("/v1/metrics", "/v1/logs"))
        try:
            body = self._read_body()
            if has_spans:
                spans = decode_spans(body, content_type, self.headers.get("Content-Encoding", ""), MAX_BODY_BYTES)
                now, is_ours = time.monotonic(), self.headers.get("User-Agent", "").startswith("hajer/")
                is_unforced = len(spans) < _FULL_BATCH and self.server.traces.calls_have_ended(spans)
                is_prompt = is_ours or (is_unforced and now - self._exported_at < 1)
                self.server.traces.add_exported(spans, is_prompt=is_prompt)
                self._exported_at = now if is_unforced else -1.0
        except OtlpError as error:
            if has_spans:
                self.server.traces.lose_export(f"an export was refused while it was open: {error}")
            self.close_connection = True
            self._answer(error.status, "application/json", json.dumps({"message": str(error)}).encode())
        else:
            is_json = "json" in content_type.lower()
            self._answer(200, "application/json" if is_json else "application/x-protobuf", b"{}" * is_json)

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
