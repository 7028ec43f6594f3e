"""A model's response as a recording holds it: exactly as it came, or not at all."""

import base64
import binascii
import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hajer.protocol import HttpResponse
from hajer.redaction import Redactor

# These say that the request itself is at fault, and an app may be tested on how it takes that.
_REFUSALS = (400, 404, 413, 422)
# A stream can fail after its status was sent.
_FAILED_STREAM = re.compile(
    rb'^(event: ?(error|response\.failed)\s*$|data: ?\{\s*"(error"\s*:\s*[{"]|type"\s*:\s*"error"))'
    rb"|\x0f:exception-type",
    re.MULTILINE,
)
# The start of a JSON document on a line of its own, or in a frame of an AWS event stream.
_DOCUMENT = re.compile(r"(?:\A\s*|^(?:data: ?)?|\x05event)(?=[\[{])", re.MULTILINE)


def body_of(response: HttpResponse) -> bytes:
    return base64.b64decode(response["body"] or "")


def has_failed(response: HttpResponse) -> bool:
    is_answer = response["status"] // 100 in (0, 2) or response["status"] in _REFUSALS
    return not is_answer or bool(_FAILED_STREAM.search(body_of(response)))


def stored(response: HttpResponse) -> dict[str, Any]:
    head = {"status": response["status"], "type": response["type"]}
    try:
        return head | {"lines": re.findall(r"[^\n]*\n+|[^\n]+", body_of(response).decode())}
    except UnicodeDecodeError:
        return head | {"base64": response["body"]}


def restored(kept: dict[str, Any]) -> HttpResponse:
    body = kept["base64"] if "base64" in kept else base64.b64encode("".join(kept["lines"]).encode()).decode()
    return {"status": int(kept["status"]), "type": str(kept["type"]), "body": body}


def refusal(status: int, message: str) -> HttpResponse:
    error = {"type": "invalid_request_error", "code": status, "status": "INVALID_ARGUMENT", "message": message}
    body = json.dumps({"type": "error", "error": error, "message": message}).encode()
    return {"status": status, "type": "application/json", "body": base64.b64encode(body).decode()}


def credential_in(response: HttpResponse, redactor: Redactor) -> str | None:
    """Its category. A stream cuts a key into pieces, so the strings at each place of its events are read joined too."""
    text = body_of(response).decode(errors="replace")
    pieces: defaultdict[str, list[str]] = defaultdict(list)
    for place, piece in _strings(list(_documents(text)), ""):
        pieces[place].append(piece)
    return next(filter(None, map(redactor.credential_in, [text, *map("".join, pieces.values())])), None)


def _documents(text: str) -> Iterator[object]:
    decoder, at = json.JSONDecoder(), 0
    while start := _DOCUMENT.search(text, at):
        try:
            document, at = decoder.raw_decode(text, start.end())
        except (ValueError, RecursionError):
            at = start.end() + 1
            continue
        # Bedrock wraps each of a vendor's own events.
        with contextlib.suppress(KeyError, TypeError, ValueError, binascii.Error):
            document = json.loads(base64.b64decode(document["bytes"]))
        yield document


def _strings(value: object, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, f"{place}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, place)
