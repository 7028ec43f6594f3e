"""The JSON encoding of an OTLP trace request.

Read directly: protobuf's own JSON parser is ten times slower, takes hex ids for base64, and refuses lone surrogates.
"""

import base64
import json
from typing import Any

from hajer.spans.model import Allowance, ReceivedSpan

_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
_ENUMS = {f"SPAN_KIND_{name}": number for number, name in enumerate(_KINDS)} | {
    f"STATUS_CODE_{name}": number for number, name in enumerate(("UNSET", "OK", "ERROR"))
}


def read_spans(body: bytes, allowance: Allowance) -> list[ReceivedSpan]:
    document = json.loads(body)
    if document and "resourceSpans" not in document:
        raise ValueError("it has no resourceSpans")
    spans = []
    for resource_spans in document.get("resourceSpans") or ():
        resource = _attributes((resource_spans.get("resource") or {}).get("attributes"))
        scopes = resource_spans.get("scopeSpans") or ()
        allowance.spend(resource, sum(len(scope_spans.get("spans") or ()) for scope_spans in scopes))
        for scope_spans in scopes:
            scope = scope_spans.get("scope") or {}
            name, version = _text(scope.get("name")), _text(scope.get("version"))
            spans += [_span(span, resource, name, version) for span in scope_spans.get("spans") or ()]
    return spans


def _span(span: dict[str, Any], resource: dict[str, Any], scope: str, scope_version: str) -> ReceivedSpan:
    status = span.get("status") or {}
    parent = _id(span["parentSpanId"], 8) if span.get("parentSpanId") else ""
    return ReceivedSpan(
        _id(span["traceId"], 16),
        _id(span["spanId"], 8),
        parent if parent.strip("0") else None,
        _text(span.get("name")),
        _time(span.get("startTimeUnixNano")),
        _time(span.get("endTimeUnixNano")),
        _enum(status.get("code")),
        _text(status.get("message")),
        resource | _attributes(span.get("attributes")),
        _enum(span.get("kind")),
        scope,
        scope_version,
        int(span.get("flags") or 0),
    )


def _id(text: str, size: int) -> str:
    """Hex, as OTLP says, or the base64 that a generic protobuf encoder writes."""
    raw = bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text, validate=True)
    if len(raw) != size:
        raise ValueError("a span needs a 16-byte traceId and an 8-byte spanId")
    return raw.hex()


def _time(value: Any) -> int:
    if not 0 <= (nanoseconds := int(value or 0)) < 2**64:
        raise ValueError("a time must fit 64 bits")
    return nanoseconds


def _enum(value: Any) -> int:
    return _ENUMS[value] if value in _ENUMS else int(value or 0)


def _text(value: Any) -> str:
    if not isinstance(text := value or "", str):
        raise TypeError("a name or message must be a string")
    return text


def _attributes(pairs: Any) -> dict[str, Any]:
    return {_text(pair["key"]): _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(value: dict[str, Any]) -> Any:
    for kind, content in value.items():
        if kind in ("stringValue", "bytesValue"):
            return _text(content)
        if kind == "intValue":
            return int(content)
        if kind == "doubleValue":
            return float(content)
        if kind == "boolValue":
            return bool(content)
        if kind == "arrayValue":
            return [_value(item) for item in content.get("values") or ()]
        if kind == "kvlistValue":
            return _attributes(content.get("values"))
    return None
