"""The SDK under `hajer eval`. Nothing is redacted here: assertions see real values."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling

from hajer._version import __version__
from hajer.evals.capture.propagation import follow_propagation
from hajer.evals.capture.recorder import Recorder
from hajer.evals.capture.wire import Wire
from hajer.evals.capture.work import CALLS, Call, Work, current_owner, monotonic, time_ns
from hajer.evals.engine_context import parent_of
from hajer.evals.stubs import StubError, has_stubs, intercept
from hajer.protocol import Origin
from hajer.settings import Settings
from hajer.tracing import chosen, instrumentation, internals
from hajer.tracing.ownership import WORK
from hajer.tracing.pipeline import Pipeline
from hajer.tracing.scope import Scope
from hajer.tracing.tool_call import ToolCall
from hajer.tracing.tool_scope import ToolScope


class EvalPipeline(Pipeline):
    needs_sdk_spans = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, exports=False)
        self.captures_content, self.seconds = True, settings.trace_flush_timeout_ms / 1000
        inherited = Origin.inherited()
        wire = Wire(int(str(settings.otlp_endpoint).rpartition(":")[2]), 30 if inherited else self.seconds)
        self.recorder = Recorder(wire, inherited)
        if exchange := sys.modules.get("hajer.evals.replay.exchange"):
            vars(exchange)["whereabouts"] = self._whereabouts
        internals.replace_silent_tracers(self.private_provider)
        follow_propagation(lambda: next(iter(self.recorder.open_calls[-1:]), None))
        chosen.trace_the_rest_privately()
        instrumentation.patch_on_import()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    @contextmanager
    def bound(
        self, parent: trace.SpanContext | None, attributes: Mapping[str, Any]
    ) -> Iterator[trace.SpanContext | None]:
        outer, owner = WORK.get(), current_owner()
        call = owner if owner and not owner.report.end_ns else parent and CALLS.get(parent.trace_id)
        # Outside a worker, as in an `exec:` provider or a server, the block is the call.
        is_whole_call = not (call and (call.open_bindings or self.recorder.open_calls))
        if is_whole_call and parent:
            self.recorder.send([call := Call(parent, attributes)])
        if not (parent and call):
            yield None
            return
        call.report.bound, call.open_bindings = True, call.open_bindings + 1
        WORK.set(work := outer if call is owner else Work(call=call))
        call.binder = work
        try:
            yield call.parent
        finally:
            call.open_bindings -= 1
            WORK.set(outer)
            if is_whole_call:
                call.report.end_ns, call.released_at = time_ns(), monotonic() + self.seconds
                call.report.closed_ns = call.report.end_ns + int(self.seconds * 1e9)
                self.recorder.note_tools()
                self.recorder.send([call])

    def start_workflow(self, name: str, attributes: dict[str, str], arguments: Callable[[], object] | None) -> Scope:
        return super().start_workflow(name, attributes, arguments and (lambda: _without_the_engines(arguments())))

    def start_tool(self, call: ToolCall, *, is_private: bool = False) -> ToolScope:
        scope = super().start_tool(call, is_private=is_private)
        if has_stubs():
            intercept(self.recorder, scope)
        return scope

    def lose_tool_call(self) -> None:
        internals.lost.add(internals.CAPTURE)
        if has_stubs():
            raise StubError(
                "[E_STUB_UNKNOWN] Hajer cannot follow this framework's tools, so it runs none; upgrade Hajer"
            )

    def _whereabouts(self) -> tuple[Origin, bool]:
        origin = self.recorder.whereabouts()[0]
        return origin, origin.process != self.recorder.process

    def _after_fork(self) -> None:
        self.recorder.reset()
        WORK.set(WORK.get() or Work())

    def _new_provider(self) -> TracerProvider:
        return TracerProvider(sampling.ALWAYS_ON, shutdown_on_exit=False)

    def _adopt(self, provider: TracerProvider) -> trace.Tracer:
        return provider.get_tracer("hajer", __version__)


def _without_the_engines(arguments: object) -> object:
    """A provider that is itself the workflow gets its config and the whole test, which are not for a payload."""
    if isinstance(arguments, dict) and any(map(parent_of, arguments.values())):
        return {name: value for name, value in arguments.items() if isinstance(value, str)}
    return arguments
