"""The part of a span that may leave the machine."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status

from hajer.conventions import EXPORTED_CHARS, SERVICE_TOOLS
from hajer.redaction import redactor_for
from hajer.redaction.prefixes import KEPT_PREFIXES
from hajer.settings import Settings
from hajer.tracing.guard import swallow, warn_once

_NAME_CHARS = 512
_MOST_ITEMS = 128
_REQUEST_BYTES = 4_000_000
# A collector files spans under their service.
_RESOURCE_PREFIXES = (*KEPT_PREFIXES, "service.name", "service.version")
# Each library has its own names for messages and arguments, so it is the names without content that are listed.
_MAY_HOLD_CONTENT = ("gen_ai.", "tool.")
_HOLDS_NO_CONTENT = re.compile(
    r"tool\.(name|id|type|call_id)|gen_ai\.(system|output\.type|usage\..+"
    r"|(operation|provider|agent|workflow|tool|conversation|data_source)\.(name|id|type|version)|tool\.call\.id"
    r"|request\.(model|max_tokens|temperature|top_[kp]|(frequency|presence)_penalty|seed|stream|choice\.count)"
    r"|response\.(id|model|finish_reasons|time_to_first_chunk))"
)


class Outgoing:
    def __init__(self, settings: Settings) -> None:
        self._redactor = redactor_for(settings)
        self._captures_content = settings.capture_content
        self._copies: dict[int, tuple[object, Any]] = {}

    def requests(self, spans: Sequence[ReadableSpan]) -> Iterator[bytes | None]:
        """OTLP request bodies, and None for each span that cannot be sent."""
        try:
            body = encode_spans([self.copy(span) for span in spans]).SerializeToString()
        except Exception as error:
            swallow(error, "encoding a span")
            body = None
        if body is not None and len(body) <= _REQUEST_BYTES:
            yield body
        elif len(spans) > 1:
            yield from self.requests(spans[: len(spans) // 2])
            yield from self.requests(spans[len(spans) // 2 :])
        else:
            if body:
                warn_once(f"a span of over {_REQUEST_BYTES:,} bytes was not exported; give it fewer long attributes")
            yield None

    def copy(self, span: ReadableSpan) -> ReadableSpan:
        """Filtered, redacted and clipped. The original is shared with the application's exporters, so it stays."""
        status = span.status
        if status.description:
            status = Status(status.status_code, self._redactor.text(status.description, EXPORTED_CHARS))
        scope = span.instrumentation_scope
        return ReadableSpan(
            name=self._name(span.name),
            context=_without_state(span.context),
            parent=span.parent,
            resource=self._shared(span.resource),
            attributes=self._attributes(span.attributes),
            events=[
                Event(self._name(event.name), self._attributes(event.attributes), event.timestamp)
                for event in span.events[:_MOST_ITEMS]
            ],
            links=[Link(link.context, self._attributes(link.attributes)) for link in span.links[:_MOST_ITEMS]],
            kind=span.kind,
            status=status,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=self._shared(scope) if scope else None,
        )

    def _name(self, name: object) -> str:
        return self._redactor.text(name if isinstance(name, str) else str(name), _NAME_CHARS)

    def _attributes(self, attributes: Mapping[str, Any] | None, prefixes: tuple[str, ...] = KEPT_PREFIXES) -> Any:
        if not attributes:
            return None
        names = (name for name in attributes if name.startswith(prefixes) and self._is_allowed(name))
        kept = {name: attributes[name] for name in itertools.islice(names, _MOST_ITEMS)}
        # Only a receiver on this machine gets this list, and needs it whole.
        whole = {SERVICE_TOOLS: kept.pop(SERVICE_TOOLS)} if SERVICE_TOOLS in kept else {}
        return self._redactor.attributes(kept, EXPORTED_CHARS) | whole

    def _is_allowed(self, name: str) -> bool:
        if self._captures_content or not name.startswith(_MAY_HOLD_CONTENT):
            return True
        return _HOLDS_NO_CONTENT.fullmatch(name) is not None

    def _shared(self, source: Resource | InstrumentationScope) -> Any:
        """The copy of what many spans share. The original is kept with it, so that its id stays its own."""
        if known := self._copies.get(id(source)):
            return known[1]
        copy: object
        if isinstance(source, Resource):
            copy = _Resource(self._attributes(source.attributes, _RESOURCE_PREFIXES) or {})
        else:
            copy = _Scope(self._name(source.name), self._name(source.version or ""))
        if len(self._copies) >= _MOST_ITEMS:
            self._copies.clear()
        self._copies[id(source)] = (source, copy)
        return copy


# The encoder groups each span by these two, whose own hashes cost as much as encoding it.
class _Resource(Resource):
    __hash__ = object.__hash__


class _Scope(InstrumentationScope):
    __hash__ = object.__hash__


def _without_state(context: SpanContext) -> SpanContext:
    """`tracestate` is free text from whoever called the application."""
    if not context.trace_state:
        return context
    return SpanContext(context.trace_id, context.span_id, context.is_remote, context.trace_flags)
