"""Received spans as a payload keeps them: few attributes, redacted, the earliest only, all of them summed up."""

from collections.abc import Iterable

from hajer.conventions import TOOL_ID, TOOL_NAME
from hajer.payload.model import Span, SpanStatus, SpanSummary, TokenUsage
from hajer.payload.totals import add_usage
from hajer.redaction import Redactor
from hajer.redaction.prefixes import KEPT_PREFIXES
from hajer.spans.model import ReceivedSpan
from hajer.spans.order import in_start_order
from hajer.spans.prices import Charge, UnknownCostError, charges_of, cost_of
from hajer.spans.tools import shown_tool_name
from hajer.spans.usage import model_calls

_STATUSES: dict[int, SpanStatus] = {1: "ok", 2: "error"}
_MAX_NAME_CHARS = 512
_MAX_ATTRIBUTES = 128


def payload_span(span: ReceivedSpan, redactor: Redactor, limit: int) -> Span:
    """`limit` bounds each attribute's value. The span has `gen_ai.tool.name` exactly if it is a tool call."""
    kept = {key: value for key, value in span.attributes.items() if key.startswith(KEPT_PREFIXES)}
    if len(kept) > _MAX_ATTRIBUTES:
        kept = dict(list(kept.items())[:_MAX_ATTRIBUTES])
    if tool := shown_tool_name(span.name, span.attributes):
        kept[TOOL_NAME] = tool if TOOL_ID in kept else redactor.text(tool, _MAX_NAME_CHARS)
    else:
        kept.pop(TOOL_NAME, None)
    if span.status_message:
        kept.setdefault("error.message", span.status_message)
    return {
        "spanId": span.span_id,
        "parentSpanId": span.parent_span_id,
        "name": redactor.text(span.name, _MAX_NAME_CHARS),
        "startTime": span.start_ns // 1_000_000,
        "endTime": span.end_ns // 1_000_000 or None,
        "status": _STATUSES.get(span.status_code, "unset"),
        "attributes": redactor.attributes(kept, limit),
    }


class TraceDigest:
    """What is left of a trace once its raw spans are let go. Spans may be added at any time, each once."""

    def __init__(self, redactor: Redactor, most_spans: int, limit: int) -> None:
        self._redactor, self._most_spans, self._limit = redactor, most_spans, limit
        self._earliest: list[tuple[int, Span]] = []
        self._names: dict[str, dict[str, None]] = {"toolNames": {}, "componentIds": {}, "workflowIds": {}}
        self._count = self._errors = 0
        self._charges: list[Charge] = []
        self.usage: TokenUsage | None = None

    def add(self, spans: Iterable[ReceivedSpan]) -> None:
        ordered = in_start_order(spans)
        self._count += len(ordered)
        for span in ordered:
            self._errors += span.failed
            attributes = span.attributes
            self._note("workflowIds", attributes.get("hajer.workflow.id"))
            self._note("componentIds", attributes.get("hajer.component.id"))
            self._note("toolNames", shown_tool_name(span.name, span.attributes))
        charges = charges_of(model_calls(ordered))
        self._charges += charges
        for tokens in filter(None, (charge.tokens for charge in charges)):
            usage: TokenUsage = {
                "prompt": tokens.input,
                "completion": tokens.output,
                "total": tokens.input + tokens.output,
                "cached": tokens.cached,
            }
            self.usage = add_usage(self.usage, usage)
        kept = ordered[: self._most_spans]
        self._earliest += [(span.start_ns, payload_span(span, self._redactor, self._limit)) for span in kept]
        self._earliest.sort(key=lambda pair: pair[0])
        del self._earliest[self._most_spans :]

    def cost(self) -> float | None:
        try:
            return cost_of(self._charges)
        except UnknownCostError:
            return None

    def spans(self) -> list[Span]:
        return [span for _, span in self._earliest]

    def summary(self) -> SpanSummary:
        """Names are in the order they first ran."""
        return {
            "count": self._count,
            "errorCount": self._errors,
            # Another library's tool name is free text, where Hajer's ids are declared.
            "toolNames": [self._redactor.text(name, _MAX_NAME_CHARS) for name in self._names["toolNames"]],
            "componentIds": list(self._names["componentIds"]),
            "workflowIds": list(self._names["workflowIds"]),
        }

    def _note(self, kind: str, name: object) -> None:
        if isinstance(name, str):
            self._names[kind][name if kind == "toolNames" else name[:_MAX_NAME_CHARS]] = None
