"""Spans and reports to the loopback receiver.

The standard exporter is not used here: it takes longer to import than a small suite takes to run, follows the
user's proxy variables, and reports neither a missed deadline nor a dropped span.
"""

import base64
import contextlib
import json
import socket
from collections.abc import Mapping
from typing import Any

from hajer.protocol import DELIVERY_REQUEST, ISOLATE, Delivery

_ANSWER_SECONDS = 30


class Wire:
    """One connection for the life of the process, so that the receiver learns of its death."""

    def __init__(self, port: int, seconds: float) -> None:
        self._port, self._seconds, self.told_to_isolate = port, seconds, False
        self._connection: socket.SocketType | None = None

    def send(self, delivery: Delivery) -> str | None:
        """Returns why that failed, or None."""
        try:
            line = json.dumps(delivery, separators=(",", ":"), default=_plain).encode() + b"\n"
            if not self._connection:
                self._connection, line = self._connect(), DELIVERY_REQUEST + line
            self._connection.sendall(line)
            if not (answer := self._connection.recv(1)):
                raise ConnectionResetError("the receiver hung up")
            self.told_to_isolate = answer == ISOLATE
            return None
        except TimeoutError:
            problem = f"were not delivered within {self._seconds * 1000:.0f} ms; raise HAJER_TRACE_FLUSH_TIMEOUT_MS"
        except (OSError, ValueError, TypeError) as error:
            problem = f"could not be sent ({error}); emit smaller spans, and let the app reach 127.0.0.1:{self._port}"
        self.close()
        return f"its spans {problem}"

    def ask(self, question: object) -> object:
        """On a connection of its own, since any thread may ask."""
        with contextlib.closing(self._connect()) as connection:
            connection.settimeout(_ANSWER_SECONDS)
            connection.sendall(DELIVERY_REQUEST + json.dumps(question).encode() + b"\n")
            answer = bytearray()
            while not answer.endswith(b"\n") and (part := connection.recv(1 << 16)):
                answer += part
        return json.loads(answer)

    def _connect(self) -> socket.SocketType:
        # Beneath the class that gevent, a network blocker or our own watch on propagation would wrap.
        connection = socket.SocketType(socket.AF_INET, socket.SOCK_STREAM)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(self._seconds)
            connection.connect(("127.0.0.1", self._port))
        except OSError:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _plain(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else base64.b64encode(value).decode()
