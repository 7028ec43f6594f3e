"""A request to a model: whether it is one, what it is matched by, and how it differs from another."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from hajer.protocol import MODEL_SDK, PLACEHOLDER_KEY, SURE_MODEL_PATH, UNSURE_MODEL_PATH, CallQuestion
from hajer.redaction import Redactor

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# Some clients cannot be made without their key, even if they are never called.
USUAL_KEYS = ("ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY")
_SHOWN_CHARS, _SHOWN_DIFFERENCES, _EXCERPT_CHARS = 200_000, 3, 100
_ABSENT = object()


class ModelRequest:
    """The host is left out: a recording made through a gateway or a local server replays anywhere."""

    def __init__(self, question: CallQuestion, ignored: Sequence[re.Pattern[str]]) -> None:
        url, headers, self._ignored = urlsplit(question["url"]), question["headers"], ignored
        query = sorted(parse_qsl(url.query))
        values = [*(headers.get(name, "") for name in _KEY_HEADERS), dict(query).get("key", "")]
        self.keys = {value.rpartition(" ")[2] for value in values if value}
        self.has_placeholder = PLACEHOLDER_KEY in f"{url}{headers}"
        self._path, self._has_tls = unquote(url.path), url.scheme == "https"
        self.is_readable = question["body"] is not None
        body = _parsed(base64.b64decode(question["body"] or ""), headers.get("content-type", ""))
        self.names_a_model = isinstance(body, dict) and isinstance(body.get("model"), str)
        self.is_model_call = bool(
            re.search(MODEL_SDK, headers.get("user-agent", ""))
            or re.search(SURE_MODEL_PATH, url.path)
            or (self.names_a_model and re.search(UNSURE_MODEL_PATH, url.path))
        )
        parameters = "&".join(f"{name}={value}" for name, value in query if name != "key")
        self.endpoint: str = self._masked(f"{question['method']} {self._path}{'?' * bool(parameters)}{parameters}")
        self._body = self._masked(body) if ignored else body
        self.digest = hashlib.sha256(json.dumps([self.endpoint, self._body], sort_keys=True).encode()).hexdigest()

    def shown(self, redactor: Redactor) -> dict[str, Any]:
        return {"endpoint": redactor.text(self.endpoint, 1024), "body": redactor.value(self._body, _SHOWN_CHARS)}

    def key_variables(self, environment: Mapping[str, str]) -> set[str]:
        """Those that need a value in a replay, so that the app and the engine choose and make the same clients."""
        names = {name for name, value in environment.items() if value and (name in USUAL_KEYS or value in self.keys)}
        if self._path.startswith("/model/"):
            # Bedrock's own key leaves the app's other AWS clients alone, but boto3 sends it only over TLS.
            names |= {"AWS_BEARER_TOKEN_BEDROCK"} if self._has_tls else {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}
        return set(filter(is_key_variable, names))

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        for pattern in self._ignored if isinstance(value, str) else ():
            value = pattern.sub("[ignored]", value)
        return value


def is_key_variable(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)\w*(KEY|TOKEN|SECRET)\w*", name))


def _parsed(body: bytes, content_type: str) -> object:
    try:
        return json.loads(body) if body else None
    except (ValueError, RecursionError):
        # A form's boundary is new each time.
        boundary = content_type.partition("boundary=")[2].strip('"').encode()
        return {"sha256": hashlib.sha256(body.replace(boundary, b"") if boundary else body).hexdigest()}


def differences(now: object, recorded: Sequence[object]) -> str:
    """From the nearest of the recorded requests. All are as `shown` gives them."""
    ours = dict(_leaves(now, ""))

    def changes(other: object) -> list[tuple[str, Any, Any]]:
        theirs = dict(_leaves(other, ""))
        pairs = ((place, theirs.get(place, _ABSENT), ours.get(place, _ABSENT)) for place in ours | theirs)
        return [(place, before, after) for place, before, after in pairs if before != after]

    nearest = min(map(changes, recorded), key=len)
    if not nearest:
        return "It differs from the nearest recorded request in a value that is redacted, clipped or newly ignored"
    lines = [f"{place.removeprefix('.body').lstrip('.')}: {_change(*pair)}" for place, *pair in nearest]
    more = [f"and in {len(lines) - _SHOWN_DIFFERENCES} more places"] * (len(lines) > _SHOWN_DIFFERENCES)
    return "\n".join(["It differs from the nearest recorded request in", *lines[:_SHOWN_DIFFERENCES], *more])


def _leaves(value: object, place: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, f"{place}.{key}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(item, f"{place}[{index}]")
    else:
        yield place, value


def _change(before: object, after: object) -> str:
    texts = ["nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False) for value in (before, after)]
    start = max(0, len(os.path.commonprefix(texts)) - _EXCERPT_CHARS // 3)  # noqa: RUF071
    end = start + _EXCERPT_CHARS
    return " → ".join("…" * (start > 0) + text[start:end] + "…" * (len(text) > end) for text in texts)
