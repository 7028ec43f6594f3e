"""Requests to the platform: its addresses, the key, and what to say when one fails."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode, urlsplit

from hajer._version import __version__
from hajer.errors import HajerError
from hajer.redaction import Redactor
from hajer.settings import Settings, why_misdirected
from hajer.text import one_line

if TYPE_CHECKING:
    from hajer.client.transport import Answer

_MOST_BYTES = 65_536
_CHECK_ALL = "check HAJER_API_KEY, HAJER_TEAM_ID and HAJER_BASE_URL"
_ADVICE = {
    400: "check that this release of Hajer and the platform read the same payload version",
    401: "check HAJER_API_KEY, and that HAJER_BASE_URL is the platform that issued it",
    403: "check that HAJER_API_KEY belongs to the team in HAJER_TEAM_ID",
    404: "check HAJER_BASE_URL and HAJER_TEAM_ID",
    413: "lower HAJER_EVAL_SPANS_MAX or HAJER_EVAL_OUTPUT_MAX_CHARS, or set HAJER_EVAL_UPLOAD_MAX_BYTES to its limit",
    429: "try again later",
}
_ADVICE[422] = _ADVICE[400]


class NoAnswerError(HajerError):
    """The platform could not be reached, or did not finish its answer. The message is one safe line."""

    def __init__(self, message: str, *, timed_out: bool) -> None:
        super().__init__(message)
        self.timed_out = timed_out


def why_inert(settings: Settings) -> str | None:
    """Why nothing may be sent, or None when it may."""
    if settings.disabled:
        return "HAJER_DISABLED is set"
    values = {"HAJER_API_KEY": settings.api_key, "HAJER_TEAM_ID": settings.team_id}
    missing = [name for name, value in values.items() if not value]
    if missing:
        return f"{' and '.join(missing)} {'is' if len(missing) == 1 else 'are'} not set"
    return why_misdirected(settings)


def team_path(settings: Settings, *parts: str) -> str:
    """`/api/teams/{team}/{parts}`, each part escaped."""
    segments = (quote(part, safe="", errors="replace") for part in (settings.team_id or "", *parts))
    return "/api/teams/" + "/".join(each if each.strip(".") else each.replace(".", "%2E") for each in segments)


def page_url(settings: Settings, path: str) -> str:
    """Safe to print."""
    return one_line(_without_userinfo(settings.base_url) + path, 2000)


def get(
    settings: Settings,
    path: str,
    query: Mapping[str, str | int] | None = None,
    *,
    authenticated: bool = True,
    most_bytes: int = _MOST_BYTES,
) -> "Answer":
    """The answer, whatever its status. Raises NoAnswerError."""
    target = f"{path}?{urlencode(query, errors='replace')}" if query else path
    return _request(settings, "GET", target, _bearer(settings) if authenticated else {}, None, most_bytes)


def post(settings: Settings, path: str, body: bytes, idempotency_key: str) -> "Answer":
    """The answer, whatever its status. Raises NoAnswerError."""
    headers = {**_bearer(settings), "Content-Type": "application/json", "Idempotency-Key": idempotency_key}
    return _request(settings, "POST", path, headers, body, _MOST_BYTES)


def explain(settings: Settings, answer: "Answer") -> str:
    """One safe line for an unwanted answer: its status, the platform's message and what to check."""
    if 300 <= answer.status < 400:
        target = _without_userinfo(answer.headers.get("location", "")).partition("?")[0]
        message = f"a redirect to {target or 'nowhere'}"
        advice = "the key is not sent on, so set HAJER_BASE_URL to the platform's own address"
    else:
        message = _message(answer)
        advice = _ADVICE.get(answer.status, _CHECK_ALL if answer.status < 500 else "check the platform's health")
    said = _safe(settings, message).rstrip(".")
    return f"{_address(settings)} answered {answer.status}{f' ({said})' if said else ''}; {advice}"


def _request(
    settings: Settings, method: str, path: str, headers: Mapping[str, str], body: bytes | None, most_bytes: int
) -> "Answer":
    from hajer.client.transport import exchange

    # A compressed answer could not be bounded as it is read.
    common = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": f"hajer/{__version__}"}
    # httpx would turn a user and password in the URL into a header that replaces the key.
    url = _without_userinfo(settings.base_url) + path
    deadline = settings.eval_upload_deadline_ms
    try:
        return exchange(method, url, {**common, **headers}, body, deadline / 1000, most_bytes)
    except TimeoutError:
        problem = (
            f"gave no full answer within {deadline:,} ms; check the network, or raise HAJER_EVAL_UPLOAD_DEADLINE_MS"
        )
        raise NoAnswerError(f"{_address(settings)} {problem}", timed_out=True) from None
    except ConnectionError as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        advice = "name its certificate authority in SSL_CERT_FILE" if untrusted else "the network and any proxy"
        problem = f"could not be reached ({_safe(settings, str(error))}); check HAJER_BASE_URL, then {advice}"
        raise NoAnswerError(f"{_address(settings)} {problem}", timed_out=False) from None


def _bearer(settings: Settings) -> dict[str, str]:
    return {"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}


def _without_userinfo(url: str) -> str:
    return re.sub("(?<=//)[^/]*@", "", url, count=1)


def _address(settings: Settings) -> str:
    parts = urlsplit(_without_userinfo(settings.base_url))
    return one_line(f"{parts.scheme}://{parts.netloc}")


def _message(answer: "Answer") -> str:
    text = answer.body.decode(errors="replace")
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        if text.lstrip().startswith("<"):  # A proxy's error page.
            title = re.search("(?i)<title>([^<]{1,200})", text)
            return title[1] if title else ""
        return text
    while isinstance(said, dict):
        said = said.get("message") or said.get("detail") or said.get("error")
    return said if isinstance(said, str) else text


def _safe(settings: Settings, text: str) -> str:
    """Whatever HAJER_REDACT_CLIENT says, since this goes to CI logs and may echo the request."""
    return one_line(Redactor(api_key=settings.api_key).text(text, 1000), 300)
