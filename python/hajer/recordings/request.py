"""A request to a model: whether it is one, what it is matched by, and how it differs from another."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from hajer.protocol import MODEL_SDK, OLLAMA_PATH, PLACEHOLDER_KEY, SURE_MODEL_PATH, UNSURE_MODEL_PATH, CallQuestion
from hajer.redaction import Redactor

_HOLDS_A_KEY = re.compile(r"(?i)(?<!idempotency-)key$|token$|secret$|^authorization$")
# Some clients cannot be made without their key, even if they are never called.
USUAL_KEYS = ("ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY")
_SHOWN_CHARS, _SHOWN_DIFFERENCES, _EXCERPT_CHARS = 200_000, 3, 100
_ABSENT = object()


class ModelRequest:
    """The host is left out: a recording made through a gateway or a local server replays anywhere."""

    def __init__(self, question: CallQuestion, ignored: Sequence[re.Pattern[str]]) -> None:
        url, headers, self._ignored = urlsplit(question["url"]), question["headers"], ignored
        query = sorted(parse_qsl(url.query))
        named = (*headers.items(), *query)
        self.keys = {value.rpartition(" ")[2] for name, value in named if value and _HOLDS_A_KEY.search(name)}
        self.has_placeholder = PLACEHOLDER_KEY in f"{url}{headers}"
        self._path, self._has_tls = unquote(url.path), url.scheme == "https"
        self.is_readable = question["body"] is not None and not url.path.startswith("/upload/")
        body = _parsed(base64.b64decode(question["body"] or ""), headers.get("content-type", ""))
        fields = body if isinstance(body, dict) else {}
        self.names_a_model = isinstance(fields.get("model"), str)
        agent = headers.get("user-agent", "")
        # Web apps have Ollama's paths too.
        is_ollama = re.search(OLLAMA_PATH, url.path) and (url.netloc.endswith(":11434") or "litellm" in agent)
        is_inference = bool(
            re.search(SURE_MODEL_PATH, url.path)
            or (self.names_a_model and (is_ollama or re.search(UNSURE_MODEL_PATH, url.path)))
        )
        self.is_model_call = is_inference or bool(re.search(MODEL_SDK, agent))
        # Whether its answer depends on what earlier requests left on the server.
        self.is_stateful = bool(
            fields.get("conversation") or fields.get("thread") or not (is_inference or self.names_a_model)
        )
        parameters = "&".join(f"{name}={value}" for name, value in query if not _HOLDS_A_KEY.search(name))
        self.endpoint: str = self._masked(f"{question['method']} {self._path}{'?' * bool(parameters)}{parameters}")
        self._body = self._masked(body)
        # Below the top, the order of keys is part of what the model reads, as in a schema.
        self.digest = _digest(self.endpoint, sorted(self._body.items()) if fields else self._body)

    def follow(self, earlier: str) -> None:
        """Makes it match only after the same requests. `earlier` is the last one's digest."""
        self.earlier, self.digest = earlier, _digest(earlier, self.digest)

    def shown(self, redactor: Redactor) -> dict[str, Any]:
        return {"endpoint": redactor.text(self.endpoint, 1024), "body": redactor.value(self._body, _SHOWN_CHARS)}

    def key_variables(self, environment: Mapping[str, str]) -> set[str]:
        """Those that need a value in a replay, so that the app and the engine choose and make the same clients."""
        names = {name for name, value in environment.items() if value and (name in USUAL_KEYS or value in self.keys)}
        if self._path.startswith("/model/"):
            # Bedrock's own key leaves the app's other AWS clients alone, but boto3 sends it only over TLS.
            names |= {"AWS_BEARER_TOKEN_BEDROCK"} if self._has_tls else {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}
        return set(filter(is_key_variable, names))

    def _masked(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            # Gemini gives a call no id, so frameworks make one up.
            left_out = "id" if name in ("functionCall", "functionResponse") else None
            return {key: self._masked(item, key) for key, item in value.items() if key != left_out}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        for pattern in self._ignored if isinstance(value, str) else ():
            value = pattern.sub("[ignored]", value)
        return value


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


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
        return (
            "It differs from the nearest recorded request in the order of its keys, in a value that is redacted,"
            " clipped or newly ignored, or in what was sent to the server before it"
        )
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
