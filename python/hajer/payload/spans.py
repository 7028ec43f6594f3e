"""Received spans as a payload keeps them: few attributes, redacted, the earliest only, all of them summed up."""

from collections.abc import Iterable
from typing import Any, Protocol

from hajer.payload.model import Span, SpanStatus, SpanSummary, TokenUsage
from hajer.payload.totals import add_usage
from hajer.redaction import Redactor
from hajer.redaction.prefixes import KEPT_PREFIXES

_STATUSES: dict[int, SpanStatus] = {1: "ok", 2: "error"}
_TOOL_NAME_KEYS = ("gen_ai.tool.name", "tool.name", "tool_name", "ai.toolCall.name")
_MAX_NAME_CHARS = 512
_MAX_ATTRIBUTES = 128


class RawSpan(Protocol):
    @property
    def span_id(self) -> str: ...
    @property
    def parent_span_id(self) -> str | None: ...
    @property
    def name(self) -> str: ...
    @property
    def start_ns(self) -> int: ...
    @property
    def end_ns(self) -> int: ...
    @property
    def status_code(self) -> int: ...
    @property
    def status_message(self) -> str: ...
    @property
    def attributes(self) -> dict[str, Any]: ...


def payload_span(span: RawSpan, redactor: Redactor, limit: int) -> Span:
    """`limit` bounds each attribute's value."""
    kept = {key: value for key, value in span.attributes.items() if key.startswith(KEPT_PREFIXES)}
    if len(kept) > _MAX_ATTRIBUTES:
        kept = dict(list(kept.items())[:_MAX_ATTRIBUTES])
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
        self.usage: TokenUsage | None = None

    def add(self, spans: Iterable[RawSpan]) -> None:
        ordered = sorted(spans, key=lambda span: span.start_ns)
        self._count += len(ordered)
        for span in ordered:
            self._errors += span.status_code == 2
            attributes = span.attributes
            self._note("workflowIds", attributes.get("hajer.workflow.id"))
            self._note("componentIds", attributes.get("hajer.component.id"))
            if not is_model_span(attributes):
                self._note("toolNames", next(filter(None, map(attributes.get, _TOOL_NAME_KEYS)), None))
        self.usage = add_usage(self.usage, _usage(ordered))
        kept = ordered[: self._most_spans]
        self._earliest += [(span.start_ns, payload_span(span, self._redactor, self._limit)) for span in kept]
        self._earliest.sort(key=lambda pair: pair[0])
        del self._earliest[self._most_spans :]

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


def is_model_span(attributes: dict[str, Any]) -> bool:
    return attributes.get("gen_ai.operation.name") in ("chat", "text_completion", "generate_content", "embeddings")


def _usage(spans: list[RawSpan]) -> TokenUsage | None:
    """Summed over the innermost spans that report usage: an agent's or a framework's span repeats its children's."""
    reporting = [span for span in spans if "gen_ai.usage.input_tokens" in span.attributes]
    if not reporting:
        return None
    parents = {span.span_id: span.parent_span_id for span in spans}
    outer: set[str] = set()
    for span in reporting:
        parent = span.parent_span_id
        while parent and parent not in outer:
            outer.add(parent)
            parent = parents.get(parent)
    innermost = [span.attributes for span in reporting if span.span_id not in outer]

    def total(key: str) -> int:
        return sum(value for each in innermost if type(value := each.get(f"gen_ai.usage.{key}")) is int)

    prompt, completion = total("input_tokens"), total("output_tokens")
    cached = total("cache_read.input_tokens")
    return {"prompt": prompt, "completion": completion, "total": prompt + completion, "cached": cached}
