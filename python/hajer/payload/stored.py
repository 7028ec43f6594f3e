"""A stored span, read back as it was received, as far as it was kept."""

from hajer.conventions import ECHO_OF, SKIPPED, TOOL_NAME
from hajer.payload.model import Span
from hajer.spans.model import ReceivedSpan


def received_span(trace_id: str, span: Span) -> ReceivedSpan:
    attributes = dict(span["attributes"])
    # Whether it is a tool call was decided on arrival, from attributes that are not all kept.
    if TOOL_NAME not in attributes:
        attributes |= (
            {TOOL_NAME: span["name"].removeprefix("execute_tool ")} if SKIPPED in attributes else {ECHO_OF: ""}
        )
    return ReceivedSpan(
        trace_id,
        span["spanId"],
        span["parentSpanId"],
        span["name"],
        span["startTime"] * 1_000_000,
        (span["endTime"] or 0) * 1_000_000,
        2 if span["status"] == "error" else 0,
        str(attributes.get("error.message", "")),
        attributes,
    )
