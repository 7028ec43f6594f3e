"""Reading the engine's context. A missing or mistyped field is absent."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opentelemetry.trace import SpanContext

_TRACEPARENT = re.compile("(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(?:-.*)?")


def parent_of(context: object) -> "SpanContext | None":
    from opentelemetry.trace import SpanContext, TraceFlags

    match = _TRACEPARENT.fullmatch(_text(_at(context, "traceparent")) or "")
    if not match:
        return None
    # Sampled whatever the engine's flag says: a test's trace is never optional.
    parent = SpanContext(int(match[1], 16), int(match[2], 16), True, TraceFlags(TraceFlags.SAMPLED))
    return parent if parent.is_valid else None


def attributes_of(context: object) -> dict[str, Any]:
    metadata = _at(context, "test", "metadata", "hajer")
    obligations = _at(metadata, "obligationIds")
    attributes = {
        "hajer.eval.run.id": os.environ.get("HAJER_EVAL_RUN_ID"),
        "hajer.eval.test_case.id": _text(_at(context, "testCaseId")),
        "hajer.eval.workflow.id": _text(_at(metadata, "workflowId")),
        "hajer.eval.obligation.ids": tuple(filter(_text, obligations)) if isinstance(obligations, list) else None,
    }
    return {key: value for key, value in attributes.items() if value}


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
