"""One POST of spans, within one deadline. No redirect is followed."""

import base64
import calendar
import email.utils
import encodings.idna  # noqa: F401  A thread that is importing when the process forks would block the child's import.
import http.client
import io
import ipaddress
import json
import os
import socket
import ssl
import time
import urllib.request
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import certifi
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from hajer._version import __version__
from hajer.redaction import Redactor
from hajer.settings import Settings
from hajer.text import one_line
from hajer.tracing.guard import warn_once

_REQUEST_SECONDS = 10.0
_ANSWER_BYTES = 2**20


class Failure(NamedTuple):
    """`retry_after` is the least wait before another attempt, or None when none would help.

    `unreachable` means that the request could not even be sent.
    """

    reason: str
    retry_after: float | None
    unreachable: bool = False


class Destination:
    def __init__(self, settings: Settings) -> None:
        self._headers = {"Content-Type": "application/x-protobuf", "User-Agent": f"hajer/{__version__}"}
        if settings.otlp_endpoint:
            self._address = self._credentials = "HAJER_OTLP_ENDPOINT"
            parts = urlsplit(settings.otlp_endpoint.removesuffix("/v1/traces") + "/v1/traces")
            if parts.username is not None:
                login = unquote(f"{parts.username}:{parts.password or ''}").encode()
                self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        else:
            self._address, self._credentials = "HAJER_BASE_URL", "HAJER_API_KEY and HAJER_TEAM_ID"
            parts = urlsplit(f"{settings.base_url}/api/teams/{quote(settings.team_id or '', safe='')}/otel/v1/traces")
            self._headers["Authorization"] = f"Bearer {settings.api_key}"
        self._redactor = Redactor(api_key=settings.api_key)
        self._opener: urllib.request.OpenerDirector | None = None
        self._host = parts.hostname or ""
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{quote(parts.path, safe='/%:@')}"

    def post(self, body: bytes) -> Failure | None:
        request = urllib.request.Request(self._url, body, self._headers)
        try:
            self._opener = self._opener or self._new_opener()
            with self._opener.open(request, timeout=_REQUEST_SECONDS) as answer:
                status, wait = answer.status, answer.headers.get("Retry-After", "").strip()
                if 200 <= status < 300:
                    return self._rejection(answer)
        except (OSError, http.client.HTTPException, ValueError) as error:
            # Only the type is shown: the text may quote a proxy's URL, password included.
            cause = getattr(error, "reason", None)
            kind = type(cause if isinstance(cause, Exception) else error).__name__
            return Failure(f"{kind}; check {self._address} and the network", 0, unreachable=isinstance(cause, OSError))
        if status in (408, 429) or status >= 500:
            return Failure(f"HTTP {status}; check the server", _seconds(wait))
        return Failure(f"HTTP {status}; check {self._credentials if status in (401, 403) else self._address}", None)

    def _rejection(self, answer: http.client.HTTPResponse) -> Failure | None:
        """OTLP's partial success. The rest was taken, so the request must not be sent again."""
        try:
            rejected, message = _partial_success(answer)
        except (OSError, http.client.HTTPException):
            return Failure("the server's answer broke off, so it may have rejected some; check the server", None)
        said = one_line(self._redactor.text(message, 1000))
        if rejected > 0:
            return Failure(f"the server rejected some ({said or 'it gave no reason'}); check the server", None)
        if said:
            warn_once(f"the server took the spans, with a warning: {said}")
        return None

    def _new_opener(self) -> urllib.request.OpenerDirector:
        opener = urllib.request.OpenerDirector()
        opener.add_handler(_Handler(_certificates() if self._url.startswith("https:") else None))
        # A proxy could not reach this machine, and would be shown the key.
        if not is_loopback(self._host):
            opener.add_handler(urllib.request.ProxyHandler(urllib.request.getproxies_environment()))
        return opener


def _partial_success(answer: http.client.HTTPResponse) -> tuple[int, str]:
    """How many spans were rejected, and why. An answer that is no OTLP, such as a proxy's "OK", rejects none."""
    body = answer.read(_ANSWER_BYTES)
    if answer.length:
        raise http.client.IncompleteRead(body)
    try:
        if answer.headers.get_content_type() == "application/json":
            partial = json.loads(body)["partialSuccess"]
            return int(partial.get("rejectedSpans") or 0), str(partial.get("errorMessage") or "")
        partial = ExportTraceServiceResponse.FromString(body).partial_success
        return partial.rejected_spans, partial.error_message
    except (DecodeError, ValueError, LookupError, TypeError, AttributeError):
        return 0, ""


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds, or a date in GMT."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0, calendar.timegm(email.utils.parsedate_to_datetime(retry_after).utctimetuple()) - time.time())
    except (ValueError, OverflowError):
        return 0


class _Handler(urllib.request.AbstractHTTPHandler):
    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, certificates: ssl.SSLContext | None) -> None:
        super().__init__()
        self._certificates = certificates

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(_Connection, request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(_SecureConnection, request, context=self._certificates)


class _Answer(http.client.HTTPResponse):
    def __init__(self, connection: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(connection, *args, **kwargs)
        self.fp = io.BufferedReader(_Timed(connection, self.fp))


class _Timed(socket.SocketIO):
    """A socket's timeout applies to each read alone, so a server that drips bytes would never meet it."""

    def __init__(self, connection: socket.socket, holder: io.BufferedReader) -> None:
        """urllib closes the socket after the headers. `holder`, a file of the socket's own, keeps it open."""
        super().__init__(connection, "rb")
        self._connection, self._holder = connection, holder
        self._deadline = time.monotonic() + _REQUEST_SECONDS

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
        return super().readinto(buffer)

    def close(self) -> None:
        io.RawIOBase.close(self)
        self._holder.close()


class _Connection(http.client.HTTPConnection):
    response_class = _Answer


class _SecureConnection(http.client.HTTPSConnection):
    response_class = _Answer


def _certificates() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        context.load_verify_locations(certifi.where())  # Slim images and macOS builds have none of their own.
    return context


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
