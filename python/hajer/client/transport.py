"""One HTTP exchange within one deadline. httpx's exceptions go no further than this file."""

import contextlib
import queue
import socket
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import httpx

from hajer.proxies import EnvironmentTransport


class Answer(NamedTuple):
    """`headers` has lower-case names. `whole` is false when the body was cut at the caller's limit."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    whole: bool


def exchange(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float, most_bytes: int
) -> Answer:
    """Raises TimeoutError or ConnectionError, and follows no redirect.

    httpx times each read alone and name lookup not at all, so the request runs in a thread that can be left behind.
    """
    line = _Line()
    outcome: queue.SimpleQueue[Answer | OSError] = queue.SimpleQueue()

    def work() -> None:
        try:
            with (
                httpx.Client(transport=EnvironmentTransport(), timeout=seconds, follow_redirects=False) as client,
                client.stream(method, url, headers=headers, content=body, extensions={"trace": line.watch}) as response,
            ):
                outcome.put(_read(response, most_bytes))
        except httpx.TimeoutException:
            outcome.put(TimeoutError())
        except Exception as error:  # A bad host name raises a type of its own.
            outcome.put(ConnectionError(str(error) or type(error).__name__))

    threading.Thread(target=work, name="hajer-request", daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError from None
    finally:
        line.hang_up()
    if isinstance(result, OSError):
        raise result
    return result


class _Line:
    """Lets the waiting thread end the connection, so that an abandoned request sends nothing more."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._over = False

    def watch(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            with self._lock:
                # A duplicate, because starting TLS detaches the original.
                self._sockets.append(info["return_value"].get_extra_info("socket").dup())
            if self._over:
                self.hang_up()

    def hang_up(self) -> None:
        with self._lock:
            self._over = True
            while self._sockets:
                with self._sockets.pop() as connection, contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


def _read(response: httpx.Response, most_bytes: int) -> Answer:
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > most_bytes:
            break
    return Answer(response.status_code, dict(response.headers), bytes(body[:most_bytes]), len(body) <= most_bytes)
