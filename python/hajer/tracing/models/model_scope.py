"""A framework's call of a model. It gets a span only if no traced client inside it makes one. No method raises."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import context, trace

from hajer.tracing.guard import guarded
from hajer.tracing.scope import Scope

_OPEN = "hajer.model_call"
_GUARD = guarded("recording a model call")


def cover_outer_call() -> None:
    """The call that is beginning has a span of its own."""
    if isinstance(outer := context.get_value(_OPEN), ModelScope):
        outer.is_covered = True


@dataclass
class Exchange:
    """What is known of a model call so far."""

    model: str
    provider: str | None = None
    url: str | None = None
    offered: Iterable[str] = ()
    asked: list[str] = field(default_factory=list)
    response_model: str | None = None
    response_id: str | None = None
    # The input includes the tokens that were read from the cache and written to it.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    # Set by a reader whose stream stays open while the framework runs the tools.
    is_complete: bool = False


class ModelScope(Scope):
    """`read` adds a response, or a piece of one, to the exchange."""

    def __init__(
        self, tracer: trace.Tracer, exchange: Exchange, read: Callable[[Exchange, Any], None], captures_content: bool
    ) -> None:
        super().__init__()
        cover_outer_call()
        self._tracer, self._exchange, self._read, self._captures = tracer, exchange, read, captures_content
        self._start_ns, self.is_covered = time.time_ns(), False
        self._written: dict[str, Any] = {}
        self._inner = context.set_value(_OPEN, self, self._outer)

    def returned(self, value: object) -> None:
        """The span is kept up to date, since a stream may be left before its end."""
        if self.is_covered:
            return
        with _GUARD:
            if value is not None:
                self._read(self._exchange, value)
        with _GUARD:
            attributes = self._attributes()
            if self.span is trace.INVALID_SPAN:
                name, kind = f"chat {self._exchange.model}", trace.SpanKind.CLIENT
                self.span = self._tracer.start_span(name, self._outer, kind, attributes, start_time=self._start_ns)
            elif attributes != self._written:
                self.span.set_attributes(attributes)
            self._written = attributes
            if self._exchange.is_complete:
                self.span.end()
                self.span, self.is_covered = trace.INVALID_SPAN, True

    def yielded(self, item: object) -> None:
        self.returned(item)

    def end(self, error: BaseException | None) -> None:
        if self.span is trace.INVALID_SPAN:
            self.returned(None)
        super().end(error)

    def _attributes(self) -> dict[str, Any]:
        exchange = self._exchange
        url = urlsplit(exchange.url or "")
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": exchange.provider,
            "gen_ai.request.model": exchange.model,
            "gen_ai.response.model": exchange.response_model,
            "gen_ai.response.id": exchange.response_id,
            "gen_ai.usage.input_tokens": exchange.input_tokens,
            "gen_ai.usage.output_tokens": exchange.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": exchange.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": exchange.cache_write_tokens,
            "server.address": url.hostname,
            "server.port": url.port,
        }
        if self._captures and exchange.asked:
            parts = [{"type": "tool_call", "name": name} for name in exchange.asked]
            attributes["gen_ai.output.messages"] = json.dumps([{"role": "assistant", "parts": parts}])
            if offered := [{"type": "function", "name": name} for name in exchange.offered]:
                attributes["gen_ai.tool.definitions"] = json.dumps(offered)
        return {key: value for key, value in attributes.items() if value is not None}
