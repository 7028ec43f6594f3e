"""Seeing every span of the process, whichever tracer provider makes it and whatever its sampler says.

A span processor would miss providers that Hajer is never shown, so the SDK's classes are wrapped instead.
"""

import itertools
import os
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import Span, SpanLimits, Tracer, sampling

from hajer.conventions import FRAMEWORK, TOOL_ID
from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.wire import Wire
from hajer.evals.capture.work import CALLS, Call, Work
from hajer.protocol import ORIGIN, UNBOUND, Delivery, Origin, TracedTool
from hajer.tracing import catalog, internals
from hajer.tracing.ambient import AMBIENT
from hajer.tracing.guard import warn_once
from hajer.tracing.ownership import WORK
from hajer.tracing.tool_scope import link_to_open_call

_ENVIRONMENT = {"deployment.environment.name": "eval", "deployment.environment": "eval"}
_LIMITED = ("max_attributes", "max_span_attributes", "max_attribute_length", "max_span_attribute_length")
# A tool's arguments, cut short, would no longer match an assertion.
_NO_LIMITS = SpanLimits(**dict.fromkeys(_LIMITED, SpanLimits.UNSET))
_BATCH_SPANS, _BATCH_CHARS = 500, 4_000_000


class _Recording(sampling.StaticSampler):
    """Records what the app's sampler drops, without sampling it, so the app's exporters still skip it."""

    def __init__(self, inner: sampling.Sampler) -> None:
        super().__init__(sampling.Decision.RECORD_ONLY)
        self._inner = inner

    def should_sample(self, *args: Any, **kwargs: Any) -> sampling.SamplingResult:
        result = self._inner.should_sample(*args, **kwargs)
        return super().should_sample(*args, **kwargs) if result.decision is sampling.Decision.DROP else result


class Recorder:
    def __init__(self, wire: Wire, inherited: Origin | None) -> None:
        """`inherited` is the origin that a worker gave this process, its child."""
        self.wire, self._sequence = wire, itertools.count(1)
        self.reset()
        self._origin = inherited or Origin(self.process)
        around(Tracer, "start_span", self._start)
        around(Span, "end", self._end)

    def reset(self) -> None:
        self.wire.close()
        self.process, self._lock, self._sending, self._chars = os.urandom(8).hex(), threading.RLock(), False, 0
        # A worker's calls that are running or watched. While there are any, spans wait for their reports.
        self.open_calls: list[Call] = []
        self._unsent: dict[int, Span] = {}
        self._outbox: deque[list[Any]] = deque()
        self._tools: deque[TracedTool] = deque()
        self._tools_noted = 0

    def become_a_worker(self) -> None:
        """A fork otherwise counts as its parent's child."""
        self._origin = Origin(self.process)

    def note_tools(self) -> None:
        """At the end of a call, in its own thread, since describing a tool runs its framework's code."""
        tools = catalog.all_tools()[self._tools_noted :]
        self._tools_noted += len(tools)
        self._tools += tools

    def whereabouts(self) -> tuple[Origin, list[str]]:
        """The origin of a span that began now, and the traces of the worker's open calls."""
        return self._place(None)[2], [call.report.trace for call in self.open_calls]

    def _start(self, start: Function, tracer: Tracer, name: str, context: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(tracer.sampler, _Recording):
            tracer.sampler = _Recording(tracer.sampler)
            internals.lift_limits(tracer, _NO_LIMITS)
        work, call, origin, context = self._place(context)
        span = start(tracer, name, context, *args, **kwargs)
        if not isinstance(span, Span):
            if call:
                call.report.problem = f"the tracer that starts `{name}` is switched off; enable it for evals"
            return span
        ids = {**(AMBIENT.get() or {}), **(call.attributes if call else {}), ORIGIN: ":".join(origin)}
        span.set_attributes(_ENVIRONMENT | ids | link_to_open_call(span))
        vars(span)["hajer"], self._unsent[id(span)] = (next(self._sequence), call and work), span
        if call:
            work.open_spans += 1
            call.report.unsampled |= not span.get_span_context().trace_flags.sampled
        if not self.open_calls and not {TOOL_ID, FRAMEWORK}.isdisjoint(internals.attributes_of(span)):
            self._keep(span)  # A tool that has started was used, even if its process is then killed.
        return span

    def _place(self, context: Any) -> tuple[Any, Call | None, Origin, Any]:
        """The work that a new span begins in, the call that it counts for, its origin, and its parent's context."""
        work, named = WORK.get(), CALLS.get(trace.get_current_span(context).get_span_context().trace_id)
        if named and not (work and named in (work.born_in, work.call)):
            work = Work(call=named)  # The app carried the context here itself.
        call, origin = (work.owner, work.origin(self._origin.process)) if work else (None, self._origin)
        between_bindings = call and self.open_calls and not (call.report.end_ns or call.open_bindings or named)
        if between_bindings and call and (work is call.binder or not (work.kind and call.binder)):
            return work, None, origin._replace(work=UNBOUND), context
        if named is not call:
            parent = trace.NonRecordingSpan(call.parent) if call else trace.INVALID_SPAN
            context = trace.set_span_in_context(parent, context)
        return work, call, origin, context

    def _end(self, end: Function, span: Span, *args: Any, **kwargs: Any) -> None:
        was_running = span.end_time is None
        end(span, *args, **kwargs)
        if was_running:
            if work := vars(span).setdefault("hajer", (0, None))[1]:
                work.open_spans -= 1
            self._keep(span)

    def _keep(self, span: Span) -> None:
        attributes = {**span.resource.attributes, **internals.attributes_of(span)}
        own, scope = span.get_span_context(), span.instrumentation_scope
        ids = [f"{own.trace_id:032x}", f"{own.span_id:016x}", span.parent and f"{span.parent.span_id:016x}"]
        outcome = [int(span.start_time or 0), int(span.end_time or 0), span.status.status_code.value]
        content = [span.status.description or "", attributes, span.kind.value + 1]
        source = [scope.name if scope else "", (scope and scope.version) or "", 0, vars(span)["hajer"][0]]
        self._outbox.append([*ids, str(span.name), *outcome, *content, *source])
        self._unsent.pop(id(span), None)
        self._chars += sum(len(value) for value in attributes.values() if type(value) is str)
        if not self.open_calls or len(self._outbox) >= _BATCH_SPANS or self._chars >= _BATCH_CHARS:
            self.send()

    def send(self, calls: Sequence[Call] = (), survivors: Sequence[str] = ()) -> None:
        """With the calls' reports go the spans that have not ended, each once."""
        with self._lock:
            if self._sending:
                return  # The garbage collector or a signal handler ended a span in the middle of this.
            try:
                self._sending, reports = True, [vars(call.report).copy() for call in calls]
                for span in self._unsent.copy().values() if calls else ():
                    self._keep(span)
                while self._outbox or reports:
                    spans, self._chars = [self._outbox.popleft() for _ in range(len(self._outbox))], 0
                    tools = [self._tools.popleft() for _ in range(len(self._tools))]
                    if problem := self.wire.send(
                        Delivery(
                            process=self.process, spans=spans, reports=reports, survivors=[*survivors], tools=tools
                        )
                    ):
                        warn_once(f"a test may be refused: {problem}")
                        for call in self.open_calls:
                            call.report.problem = problem
                    reports = []
            finally:
                self._sending = False
