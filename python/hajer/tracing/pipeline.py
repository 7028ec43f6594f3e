"""The tracer provider that Hajer emits through: the application's when it has one, else a private one."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor, TracerProvider

from hajer._version import __version__
from hajer.settings import Settings
from hajer.tracing.ambient import AMBIENT
from hajer.tracing.scope import Scope

if TYPE_CHECKING:
    from hajer.tracing.export import Exporter


class Pipeline:
    def __init__(self, settings: Settings, *, exports: bool) -> None:
        self.settings = settings
        self.captures_content = settings.capture_content
        self._exporter: Exporter | None = None
        if exports:
            from hajer.tracing import export

            self._exporter = export.Exporter(settings)
        self._lock = threading.Lock()
        self._app_provider: TracerProvider | None = None
        # Never made global, so that the application can still set its own later.
        self.private_provider = self._new_provider()
        self._tracer = self._adopt(self.private_provider)

    def start(self, name: str, attributes: dict[str, str], arguments: Callable[[], object] | None) -> Scope:
        if self._app_provider is None:
            self.provider()
        return Scope(self._tracer, name, attributes, arguments if self.captures_content else None)

    def provider(self) -> TracerProvider:
        if self._app_provider is None and isinstance(found := trace._TRACER_PROVIDER, TracerProvider):
            with self._lock:
                if self._app_provider is None:
                    self._tracer = self._adopt(found)
                    self._app_provider = found
        return self._app_provider or self.private_provider

    @contextmanager
    def bound(self, parent: trace.SpanContext | None, attributes: Mapping[str, Any]) -> Iterator[None]:
        """Surrounds one test's work."""
        self.provider()
        try:
            yield
        finally:
            self.flush(None)

    def flush(self, timeout_ms: int | None) -> bool:
        seconds = (self.settings.trace_flush_timeout_ms if timeout_ms is None else timeout_ms) / 1000
        deadline = time.monotonic() + seconds
        app_flush = None
        if self._app_provider:
            # The SDK's force_flush ignores its timeout, so it runs where we can stop waiting for it.
            app_flush = threading.Thread(target=self._app_provider.force_flush, name="hajer-flush", daemon=True)
            app_flush.start()
        delivered = self._exporter.flush(seconds) if self._exporter else True
        if app_flush:
            app_flush.join(max(0, deadline - time.monotonic()))
        return delivered and not (app_flush and app_flush.is_alive())

    def _new_provider(self) -> TracerProvider:
        return TracerProvider(shutdown_on_exit=False)

    def _adopt(self, provider: TracerProvider) -> trace.Tracer:
        provider.add_span_processor(_Stamp())
        if self._exporter:
            provider.add_span_processor(self._exporter)
        return provider.get_tracer("hajer", __version__)


class _Stamp(SpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if attributes := AMBIENT.get():
            span.set_attributes(attributes)
