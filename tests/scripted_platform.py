"""A real loopback server that records requests and answers from a script."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

API_KEY = "plain-words-for-a-key"


def reply(status, body=b"{}", **headers):
    def answer(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return answer


def hang_up(handler):
    pass


def stall(handler):
    handler.rfile.read(1)  # Returns when the client gives up.


def drip(head):
    """Sends `head`, then a byte at a time until the client hangs up."""

    def answer(handler):
        handler.wfile.write(head)
        with contextlib.suppress(OSError):
            for _ in range(2000):
                handler.wfile.write(b"x")
                time.sleep(0.01)
        handler.server.hung_up.set()

    return answer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server = self.server
        server.requests.append(
            SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body, at=time.monotonic())
        )
        answer = server.script[min(len(server.requests), len(server.script)) - 1]
        with contextlib.suppress(OSError):
            (reply(answer) if isinstance(answer, int) else answer)(self)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def scripted_platform(*script, tls=None):
    """Each entry is a status or a function of the handler. The last one repeats."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.script, server.requests, server.hung_up = script, [], threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.env = {"HAJER_BASE_URL": server.url, "HAJER_API_KEY": API_KEY, "HAJER_TEAM_ID": "team_1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
