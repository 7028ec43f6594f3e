"""One HTTP request that may be a model call, whichever client sends it."""

import base64
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

from hajer.evals.capture.wire import Wire
from hajer.protocol import MODEL_PATH, MODEL_SDK, PLACEHOLDER_KEY, ROW, CallQuestion, CallReply, Origin

_MOST_BYTES = 20 * 1024 * 1024
_CANCEL_SECONDS = 5
# They describe the bytes on the wire, and a response here is whole and decoded.
_FRAMING = ("content-encoding", "content-length", "transfer-encoding", "connection")
# Read now: the app may yet load a .env over it.
_WIRE = Wire(int(os.environ["HAJER_OTLP_ENDPOINT"].rpartition(":")[2]), 30)
_IMPORTED_IN = Origin.inherited()


def _whereabouts() -> tuple[Origin, bool]:
    return _IMPORTED_IN or Origin(""), bool(_IMPORTED_IN)


# Whose work is running, and whether this process is a worker's child. A process that traces knows better.
whereabouts: Callable[[], tuple[Origin, bool]] = _whereabouts


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def on_the_wire(self) -> bytes:
        lines = "".join(f"{name}: {value}\r\n" for name, value in self.headers)
        return f"HTTP/1.1 {self.status} -\r\n{lines}\r\n".encode("latin-1", "replace") + self.body


class Exchange:
    def __init__(self, method: str, url: object, headers: Mapping[Any, Any]) -> None:
        self._method, self._url = method.upper(), str(url)
        self._headers = {_text(name).lower(): _text(value) for name, value in headers.items()}
        # Only then is its body read, and the command asked.
        self.may_be_model_call = bool(
            re.search(MODEL_PATH, self._url.partition("?")[0])
            or re.search(MODEL_SDK, self._headers.get("user-agent", ""))
            or PLACEHOLDER_KEY in f"{self._url}{self._headers}"
        )
        self.is_recorded = False

    def recorded(self, body: object) -> Response | None:
        """None means that the request goes out. If it then `is_recorded`, its response goes through `keep`."""
        while (response := self._next(body)) and not response.status:
            continue
        return response

    async def recorded_later(self, body: object) -> Response | None:
        """A call that the app cancelled when it was recorded gives it time to do so again."""
        import asyncio

        while (response := self._next(body)) and not response.status:
            await asyncio.sleep(_CANCEL_SECONDS)
        return response

    @contextmanager
    def noting_cancellation(self) -> Iterator[None]:
        """Around the live call of an async client."""
        import asyncio

        try:
            yield
        except asyncio.CancelledError:
            if self.is_recorded:
                self.keep(0, {}, b"")
            raise

    def _next(self, body: object) -> Response | None:
        content = body.encode() if isinstance(body, str) else b"" if body is None else body
        origin, is_child = whereabouts()
        self._question: CallQuestion = {
            "method": self._method,
            "url": self._url,
            "headers": self._headers,
            "body": _encoded(content),
            "row": os.environ.get(ROW, ""),
            "owner": origin.owner,
            "parent": origin.process if is_child else "",
            "process": str(os.getpid()),
        }
        reply = self._ask()
        if "ticket" in reply:
            self.is_recorded, self._question["ticket"] = True, reply["ticket"]
        return _response(reply, {})

    def keep(self, status: int, headers: Mapping[str, str], body: bytes) -> Response:
        headers = {name.lower(): value for name, value in headers.items()}
        self._question["response"] = {"status": status, "type": headers.get("content-type", ""), "body": _encoded(body)}
        self._question["environment"] = dict(os.environ)
        return _response(self._ask(), headers) or _whole(status, headers, body)

    def _ask(self) -> CallReply:
        return cast(CallReply, _WIRE.ask({"call": self._question}))


def _response(reply: CallReply, headers: dict[str, str]) -> Response | None:
    if not (given := reply.get("response")):
        return None
    return _whole(given["status"], headers | {"content-type": given["type"]}, base64.b64decode(given["body"] or ""))


def _whole(status: int, headers: Mapping[str, str], body: bytes) -> Response:
    kept = [(name, value) for name, value in headers.items() if name not in _FRAMING]
    return Response(status, [*kept, ("content-length", str(len(body)))], body)


def _encoded(content: object) -> str | None:
    is_readable = isinstance(content, bytes | bytearray) and len(content) <= _MOST_BYTES
    return base64.b64encode(cast(bytes, content)).decode() if is_readable else None


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
