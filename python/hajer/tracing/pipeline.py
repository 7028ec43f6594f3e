"""The tracer provider that Hajer emits through: the application's when it has one, else a private one."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanLimits, SpanProcessor, TracerProvider

from hajer._version import __version__
from hajer.conventions import SERVICE_TOOLS
from hajer.settings import Settings
from hajer.tracing import catalog
from hajer.tracing.ambient import AMBIENT, carrying
from hajer.tracing.content_scope import WorkflowScope
from hajer.tracing.guard import guarded
from hajer.tracing.internals import global_provider
from hajer.tracing.scope import Scope
from hajer.tracing.tool_call import ToolCall
from hajer.tracing.tool_scope import ToolScope, link_to_open_call

if TYPE_CHECKING:
    from hajer.tracing.export import Exporter


class Pipeline:
    needs_sdk_spans = False

    def __init__(self, settings: Settings, *, exports: bool) -> None:
        self.settings = settings
        self.captures_content = settings.capture_content
        self._exporter: Exporter | None = None
        if exports:
            from hajer.tracing import export

            self._exporter = export.Exporter(settings)
        self._lock = threading.RLock()
        self._global_provider: object = None
        self._app_provider: TracerProvider | None = None
        # By id, since a provider need not be hashable, as Logfire's is not. Holding it keeps the id its own.
        self._tracers: dict[int, trace.Tracer | None] = {}
        self._included: list[object] = []
        # Never made global, so that the application can still set its own later.
        self.private_provider = self._new_provider()
        self._tracer = self.private_tracer = self._adopt(self.private_provider)

    def tracer(self) -> trace.Tracer:
        if global_provider() is not self._global_provider:
            self.provider()
        return self._tracer

    def start(self, name: str, attributes: dict[str, str]) -> Scope:
        return Scope().start(self.tracer(), name, attributes)

    def start_workflow(self, name: str, attributes: dict[str, str], arguments: Callable[[], object] | None) -> Scope:
        if not self.captures_content:
            return self.start(name, attributes)
        scope = WorkflowScope(captures_content=True)
        scope.start(self.tracer(), name, attributes)
        if arguments:
            scope.given(arguments)
        return scope

    def start_tool(self, call: ToolCall, *, is_private: bool = False) -> ToolScope:
        return ToolScope(self.private_tracer if is_private else self.tracer(), call, self.captures_content, is_private)

    def lose_tool_call(self) -> None:
        """A framework is about to run a tool that could not be traced."""

    def provider(self) -> TracerProvider:
        found = global_provider()
        if found is not self._global_provider:
            if tracer := self.include(found):
                self._tracer, self._app_provider = tracer, found
            self._global_provider = found
        return self._app_provider or self.private_provider

    def include(self, provider: Any) -> trace.Tracer | None:
        """Have one of the application's providers send its spans here too. None when it cannot."""
        if tracer := self._tracers.get(id(provider)):
            return tracer
        with self._lock, guarded("using the application's tracer provider"):
            if id(provider) not in self._tracers:
                self._included.append(provider)
                self._tracers[id(provider)] = None
                # Not only the SDK's own class: Logfire's provider wraps one.
                if hasattr(provider, "add_span_processor"):
                    self._tracers[id(provider)] = self._adopt(provider)
                elif provider and not (self._exporter or self.needs_sdk_spans):
                    self._tracers[id(provider)] = provider.get_tracer("hajer", __version__)
            return self._tracers[id(provider)]
        return None

    @contextmanager
    def bound(
        self, parent: trace.SpanContext | None, attributes: Mapping[str, Any]
    ) -> Iterator[trace.SpanContext | None]:
        """Surrounds one test's work, and gives the parent for its spans."""
        self.provider()
        try:
            with carrying(attributes):
                yield parent
        finally:
            self.flush(None)

    def flush(self, timeout_ms: int | None) -> bool:
        seconds = (self.settings.trace_flush_timeout_ms if timeout_ms is None else timeout_ms) / 1000
        deadline = time.monotonic() + seconds
        app_flush, app_delivered = None, threading.Event()

        def flush_app(provider: TracerProvider) -> None:
            with guarded("flushing the application's tracer provider"):
                if provider.force_flush(int(seconds * 1000)) is not False:
                    app_delivered.set()

        if hasattr(self._app_provider, "force_flush"):
            # The SDK's force_flush ignores its timeout, so it runs where we can stop waiting for it.
            app_flush = threading.Thread(target=flush_app, args=[self._app_provider], name="hajer-flush", daemon=True)
            app_flush.start()
        delivered = self._exporter.flush(seconds) if self._exporter else True
        if app_flush:
            app_flush.join(max(0, deadline - time.monotonic()))
        return delivered and (app_flush is None or app_delivered.is_set())

    def _new_provider(self) -> TracerProvider:
        # A value cut short before it is redacted could show part of a secret.
        limits = SpanLimits(max_attribute_length=SpanLimits.UNSET, max_span_attribute_length=SpanLimits.UNSET)
        return TracerProvider(shutdown_on_exit=False, span_limits=limits)

    def _adopt(self, provider: TracerProvider) -> trace.Tracer:
        is_under_test = self.captures_content and not self.settings.redact_client
        provider.add_span_processor(
            _Stamp(lists_tools=is_under_test and bool(self._exporter and self._exporter.is_local))
        )
        if self._exporter:
            provider.add_span_processor(self._exporter)
        return provider.get_tracer("hajer", __version__)


class _Stamp(SpanProcessor):
    def __init__(self, *, lists_tools: bool) -> None:
        """A service that was started for evals tells the receiver which tools it traces."""
        self._lists_tools = lists_tools

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if attributes := AMBIENT.get():
            span.set_attributes(attributes)
        if link := link_to_open_call(span):
            span.set_attributes(link)
        if self._lists_tools and span.parent and span.parent.is_remote:
            with guarded("listing the service's tools"):
                span.set_attribute(SERVICE_TOOLS, [json.dumps(tool) for tool in catalog.all_tools()])
