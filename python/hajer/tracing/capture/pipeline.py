"""The pipeline under `hajer eval`. Nothing is redacted here: assertions see real values."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider, sampling

from hajer._version import __version__
from hajer.settings import Settings
from hajer.tracing.capture.binding import Binding
from hajer.tracing.capture.children import Children
from hajer.tracing.capture.escapes import watch_escapes
from hajer.tracing.capture.leftovers import Leftovers
from hajer.tracing.capture.registry import CURRENT, Call, Registry
from hajer.tracing.capture.spans import NO_LIMITS, muted_by_environment, watch_spans
from hajer.tracing.capture.wire import Wire
from hajer.tracing.guard import warn_once
from hajer.tracing.pipeline import Pipeline

_UNFINISHED = (
    "{} was still running after the provider returned; wait for it in the provider,"
    " start it at import if it is a service, or raise HAJER_TRACE_FLUSH_TIMEOUT_MS"
)


class EvalPipeline(Pipeline):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, exports=False)
        self.captures_content = True
        self.registry = Registry()
        self._wire = Wire(settings.otlp_endpoint or "")
        self._seconds = settings.trace_flush_timeout_ms / 1000
        self._leftovers = Leftovers(self.registry)
        self._children = Children(self.registry, self._leftovers)
        watch_spans(self.registry, self.private_provider, self._keep_unbound)
        watch_escapes(self.registry)

    def _new_provider(self) -> TracerProvider:
        provider = TracerProvider(sampling.ALWAYS_ON, shutdown_on_exit=False, span_limits=NO_LIMITS)
        provider._disabled = False
        return provider

    def _adopt(self, provider: TracerProvider) -> trace.Tracer:
        return provider.get_tracer("hajer", __version__)

    @contextmanager
    def bound(self, parent: trace.SpanContext | None, attributes: Mapping[str, Any]) -> Iterator[None]:
        if parent is None:
            yield
            return
        binding = Binding(parent, attributes, self._wire, self._seconds)
        binding.muted = muted_by_environment()
        outer = CURRENT.get()
        CURRENT.set(binding)
        self.registry.enter(binding)
        try:
            yield
        finally:
            CURRENT.set(outer)
            self.registry.leave(binding)
            binding.close()

    def begin_call(self) -> Call:
        self._leftovers.begin_call()
        self._children.restore_environment()
        return self.registry.begin_call()

    def end_call(self, call: Call, parent: trace.SpanContext | None, *, waits: bool) -> dict[str, Any]:
        """Wait for what the call left running, and say how complete its trace is."""

        def has_open_span() -> bool:
            return any(binding.running for binding in call.bindings)

        escaped_before = {binding for binding in call.bindings if binding.escaped}
        unfinished = self._leftovers.wait(self._seconds, has_open_span) if waits else None
        self.registry.call = None
        # A child that was there before, such as an MCP server, may have done some of the work.
        has_children = self._children.any_alive()
        for binding in call.bindings:
            binding.escaped |= has_children
            if binding.running or (binding.escaped and binding not in escaped_before):
                binding.flush()
        bindings = [binding for binding in call.bindings if parent and binding.parent.trace_id == parent.trace_id]
        problems = [binding.problem for binding in bindings] + [unfinished and _UNFINISHED.format(unfinished)]
        if parent and call.unbound_spans:
            # With no binding, as when the decorator was forgotten, all that the call did is the test's.
            spans = [span for span in call.unbound_spans if not bindings or _trace_id(span) == parent.trace_id]
            if spans:
                stand_in = Binding(parent, {}, self._wire, self._seconds)
                for span in spans:
                    stand_in.add(span)
                stand_in.close()
                problems.append(stand_in.problem)
        return {
            "bound": bool(bindings),
            "escaped": any(binding.escaped for binding in bindings),
            "propagated": any(binding.propagated for binding in bindings),
            # What is still running would act during this process's next test.
            "retire": bool(unfinished),
            "problem": next(filter(None, problems), None),
            **({"startNs": str(bindings[0].started_ns)} if bindings else {}),
            "endNs": str(time.time_ns()),
        }

    def _keep_unbound(self, span: ReadableSpan) -> None:
        if call := self.registry.call:
            call.unbound_spans.append(span)
        elif not self.registry.in_worker:
            # A child process or a second service. The receiver places the span by its trace id, else by its worker.
            inherited = _trace_id(span) in self.registry.inherited_traces
            trace_id = int.from_bytes(os.urandom(16)) if inherited else _trace_id(span)
            if problem := self._wire.send([(trace_id, span)], max(self._seconds, 30)):
                warn_once(f"a test may be graded without this process: {problem}")


def _trace_id(span: ReadableSpan) -> int:
    return span.context.trace_id if span.context else 0
