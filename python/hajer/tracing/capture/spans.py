"""Seeing every span of the process, whichever tracer provider makes it and whatever its sampler says.

A span processor would miss providers that Hajer is never shown, so the SDK's classes are wrapped instead.
"""

import os
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanLimits, Tracer, TracerProvider, sampling

from hajer.tracing.ambient import AMBIENT
from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import Registry
from hajer.tracing.guard import swallow

# A tool's arguments, cut short, would no longer match an assertion.
NO_LIMITS = SpanLimits(
    max_attributes=SpanLimits.UNSET,
    max_span_attributes=SpanLimits.UNSET,
    max_attribute_length=SpanLimits.UNSET,
    max_span_attribute_length=SpanLimits.UNSET,
)
ENVIRONMENT = {"deployment.environment.name": "eval", "deployment.environment": "eval"}
_AMBIGUOUS = (
    "a span started with no context while several tests were bound in one process;"
    " start that work with contextvars.copy_context().run"
)


class _Recording(sampling.Sampler):
    """Records what the app's sampler drops, without sampling it, so the app's exporters still skip it."""

    def __init__(self, inner: sampling.Sampler) -> None:
        self._inner = inner

    def should_sample(self, *args: Any, **kwargs: Any) -> sampling.SamplingResult:
        result = self._inner.should_sample(*args, **kwargs)
        if result.decision is not sampling.Decision.DROP:
            return result
        return sampling.SamplingResult(sampling.Decision.RECORD_ONLY, None, result.trace_state)

    def get_description(self) -> str:
        return self._inner.get_description()


def muted_by_environment() -> bool:
    """Whether a process that inherits this environment would drop spans."""
    sampler = os.environ.get("OTEL_TRACES_SAMPLER", "").strip().lower()
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    return disabled or sampler in ("always_off", "traceidratio")


def watch_spans(registry: Registry, private: TracerProvider, on_unbound: Callable[[ReadableSpan], None]) -> None:
    @around(Tracer, "start_span")
    def start_span(start: Callable[..., trace.Span], tracer: Tracer, name: str, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(tracer.sampler, _Recording):
            tracer.sampler, tracer._span_limits = _Recording(tracer.sampler), NO_LIMITS
        context = args[0] if args else kwargs.pop("context", None)
        binding = registry.owner()
        if binding is None:
            registry.spoil_open(_AMBIGUOUS)
        elif trace.get_current_span(context).get_span_context().trace_id != binding.parent.trace_id:
            context = trace.set_span_in_context(trace.NonRecordingSpan(binding.parent), context)
        span = start(tracer, name, context, *args[1:], **kwargs)
        if isinstance(span, Span):
            span.set_attributes({**ENVIRONMENT, **(AMBIENT.get() or {}), **(binding.attributes if binding else {})})
            span._hajer_binding = binding  # type: ignore[attr-defined]
            if binding:
                binding.running[id(span)] = span
                binding.muted |= not span.get_span_context().trace_flags.sampled
        elif binding:
            binding.spoil(f"the tracer that starts `{name}` is switched off; enable it for evals")
        return span

    @around(Span, "end")
    def end(finish: Callable[..., None], span: Span, *args: Any, **kwargs: Any) -> None:
        running = span.end_time is None
        finish(span, *args, **kwargs)
        binding = getattr(span, "_hajer_binding", None)
        try:
            if running and binding and binding.parent.trace_id not in registry.inherited_traces:
                binding.add(span)
            elif running:
                on_unbound(span)
        except Exception as error:
            swallow(error, "keeping a span")
            registry.spoil_open(f"a span could not be kept ({type(error).__name__}); give it plain attribute values")

    @around(TracerProvider, "get_tracer")
    def get_tracer(get: Callable[..., trace.Tracer], provider: TracerProvider, *args: Any, **kwargs: Any) -> Any:
        # OTEL_SDK_DISABLED keeps the app's exporters quiet; the test still needs the spans.
        return get(private if provider._disabled else provider, *args, **kwargs)

    proxied: Any = trace.ProxyTracer.__dict__["_tracer"].fget

    def tracer_without_provider(proxy: trace.ProxyTracer) -> trace.Tracer:
        """An app that sets its provider in `main` has none when a test imports it."""
        tracer: trace.Tracer = proxied(proxy)
        if tracer is not proxy._noop_tracer:
            return tracer
        return private.get_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)

    trace.ProxyTracer._tracer = property(tracer_without_provider)  # type: ignore[method-assign,assignment]
