"""The engine's spans and rows, to and from Hajer's."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from hajer.payload.marks import Marks
from hajer.payload.model import Assertion, Result, TokenUsage
from hajer.protocol import EngineSpan, PlannedTest, Row, RowAssertion
from hajer.redaction import Redactor
from hajer.spans.model import ReceivedSpan
from hajer.spans.order import in_start_order
from hajer.spans.tools import arguments_key

_KINDS = dict(enumerate(("unspecified", "internal", "server", "client", "producer", "consumer")))
_MICROSECOND = 1000
_HIDDEN = "[REDACTED]"
_NAME_CHARS, _TEXT_CHARS, _CHECKED_CHARS = 1024, 4096, 300
# A clip drops a redaction marker whole, so it may stop this far short of its limit.
_MARKER_CHARS = 64


def to_engine_spans(spans: Iterable[ReceivedSpan]) -> list[EngineSpan]:
    """The engine breaks a tie of start times by the end, so here each span starts at least a microsecond later."""
    converted, start_ns = [], -_MICROSECOND
    for span in in_start_order(spans):
        start_ns = max(span.start_ns, start_ns + _MICROSECOND)
        converted.append(_to_engine_span(span, start_ns))
    return converted


def _to_engine_span(span: ReceivedSpan, start_ns: int) -> EngineSpan:
    """As the engine's own receiver stores it. Whole milliseconds would lose the order of nested tools."""
    added = {
        "otel.scope.name": span.scope,
        "otel.scope.version": span.scope_version,
        "otel.span.kind": _KINDS.get(span.kind, "unspecified"),
        "otel.span.kind_code": span.kind,
    }
    shape: EngineSpan = {
        "spanId": span.span_id,
        "name": span.name,
        "startTime": start_ns / 1e6,
        "attributes": span.attributes | added,
        "statusCode": span.status_code,
        "tool": span.tool,
    }
    if span.parent_span_id:
        shape["parentSpanId"] = span.parent_span_id
    if span.end_ns:
        shape["endTime"] = max(span.end_ns, start_ns) / 1e6
    if span.status_message:
        shape["statusMessage"] = span.status_message
    if shape["tool"] and (key := arguments_key(span.attributes)):
        shape["argumentsKey"] = key
    return shape


def from_engine_span(trace_id: str, span: EngineSpan) -> ReceivedSpan:
    attributes = span.get("attributes") or {}
    return ReceivedSpan(
        trace_id,
        span["spanId"],
        span.get("parentSpanId"),
        str(span["name"]),
        round((span.get("startTime") or 0) * 1e6),
        round((span.get("endTime") or 0) * 1e6),
        span.get("statusCode") or 0,
        str(span.get("statusMessage") or ""),
        attributes,
        next((code for code, kind in _KINDS.items() if kind == attributes.get("otel.span.kind")), 1),
    )


def hide_attributes(span: ReceivedSpan, patterns: Sequence[str]) -> ReceivedSpan:
    """A suite's `tracing.otlp.http.redactAttributes`: lower-case parts of keys. It applies before grading."""

    def is_hidden(key: str) -> bool:
        return any(pattern in key.lower() for pattern in patterns)

    def hide(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: _HIDDEN if is_hidden(key) else hide(item) for key, item in value.items()}
        return [hide(item) for item in value] if isinstance(value, list) else value

    echoes = [value for key, value in span.attributes.items() if value and is_hidden(key)]
    name, message = (_HIDDEN if text in echoes else text for text in (span.name, span.status_message))
    return span._replace(name=name, status_message=message, attributes=hide(span.attributes))


def to_result(row: Row, test: PlannedTest, eval_id: str, redactor: Redactor, output_chars: int) -> Result:
    """A redacted result that has no spans yet."""

    def text(value: object, limit: int = _NAME_CHARS) -> str | None:
        return None if value is None else redactor.serialized(value, limit)

    def assertion(each: RowAssertion) -> Assertion:
        return {
            "type": text(each.get("type")),
            "metric": text(each.get("metric")),
            "passed": each["passed"],
            "score": _number(each.get("score")) or 0,
            "reason": _reason(each, redactor),
            "weight": _number(each.get("weight")),
        }

    hajer = test["hajer"] or {}
    provenance: Any = redactor.value(hajer.get("provenance"), _TEXT_CHARS)
    return {
        "testCaseId": test["id"] or f"{row['testIdx']}-{row['promptIdx']}",
        "testIdx": row["testIdx"],
        "promptIdx": row["promptIdx"],
        "correlation": "platform" if hajer else "none",
        "workflowId": hajer.get("workflowId"),
        "obligationIds": hajer.get("obligationIds", []),
        "componentIds": hajer.get("componentIds", []),
        "sourceTraceIds": hajer.get("sourceTraceIds", []),
        "generatedBy": text(hajer.get("generatedBy")),
        "provenance": provenance,
        "description": text(test["description"]),
        "provider": {"id": redactor.text(row["provider"]["id"], _NAME_CHARS), "label": text(row["provider"]["label"])},
        "outcome": row["outcome"],
        "score": _number(row.get("score")) or 0,
        "error": text(row["error"], _TEXT_CHARS),
        "assertions": [assertion(each) for each in row["assertions"]],
        "latencyMs": _whole(row.get("latencyMs")),
        "tokenUsage": _usage(row.get("tokenUsage")),
        "cost": _number(row.get("cost")),
        "traceId": row["trace"],
        "evaluationId": eval_id,
        "output": text(row.get("output"), output_chars),
        "spans": [],
        "spanSummary": None,
    }


def marks_of(row: Row, result: Result, redactor: Redactor, output_chars: int) -> Marks:
    kept = result["output"]
    clipped = kept is not None and _is_clipped(row.get("output"), kept, redactor, output_chars)
    return Marks(clipped, tuple(place for place, each in enumerate(row["assertions"]) if each["isMember"]))


def _is_clipped(value: object, kept: str, redactor: Redactor, limit: int) -> bool:
    return len(kept) > limit - _MARKER_CHARS and redactor.serialized(value, limit + _MARKER_CHARS) != kept


def _reason(assertion: RowAssertion, redactor: Redactor) -> str:
    """A pass that gives no reason of its own says what was checked."""
    if (value := assertion.get("checked")) is None or assertion["reason"] not in ("", "Assertion passed"):
        return redactor.text(assertion["reason"], _TEXT_CHARS)
    kept = redactor.serialized(value, _CHECKED_CHARS)
    return f"Checked: {kept}{'…' * _is_clipped(value, kept, redactor, _CHECKED_CHARS)}"


def _number(value: object) -> float | None:
    """A provider may report anything."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if math.isfinite(value) and abs(value) < 2**53 else None


def _whole(value: object) -> int | None:
    return None if (number := _number(value)) is None else round(number)


def _usage(usage: object) -> TokenUsage | None:
    """None when the provider reported none, which the engine shows as zeros."""
    if not isinstance(usage, dict):
        return None
    prompt, completion, total, cached = (
        _whole(usage.get(key)) or 0 for key in ("prompt", "completion", "total", "cached")
    )
    if not (prompt or completion or total or cached):
        return None
    return {"prompt": prompt, "completion": completion, "total": total or prompt + completion, "cached": cached}
