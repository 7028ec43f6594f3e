"""Where each span's bar lies."""

from typing import Any

from hajer.payload.model import Span
from hajer.review.html.figures import duration
from hajer.review.steps import duration_ms, span_error, span_title, span_tree, tool_arguments, tool_result

# A bar's place is in thousandths of the trace; the shortest is still wide enough to see.
_SCALE = 1000
_THINNEST = 6
_DEEPEST = 8
# A span's kind is that of the first of these attributes that it has.
_KINDS = (
    ("gen_ai.tool.name", "tool"),
    ("gen_ai.request.model", "model"),
    ("hajer.component.id", "component"),
    ("hajer.workflow.id", "workflow"),
)

# Classes, name, arguments, result, error, left, width, duration and attributes. Templates unpack a tuple fastest.
Bar = tuple[str, str, str | None, str | None, str | None, int, int, str, dict[str, Any]]


def bars(spans: list[Span]) -> list[Bar]:
    """In tree order. A span that never ended runs to the end of the trace."""
    origin = min([span["startTime"] for span in spans])
    length = max([max(span["endTime"] or origin, span["startTime"]) for span in spans]) - origin
    found = []
    for depth, span in span_tree(spans):
        attributes, taken, error = span["attributes"], duration_ms(span), span_error(span)
        left = min((span["startTime"] - origin) * _SCALE // (length or 1), _SCALE - _THINNEST)
        width = _SCALE if taken is None else max(taken * _SCALE // (length or 1), _THINNEST)
        classes = f"d{min(depth, _DEEPEST)} {'failed' if error else _kind(attributes)}"
        shown = "not ended" if taken is None else duration(taken)
        call = tool_arguments(span), tool_result(span)
        found.append((classes, span_title(span), *call, error, left, min(width, _SCALE - left), shown, attributes))
    return found


def _kind(attributes: dict[str, Any]) -> str:
    for key, kind in _KINDS:
        if key in attributes:
            return kind
    return "other"
