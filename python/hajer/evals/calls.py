"""What the engine's Python worker asks of the SDK around each provider call."""

from collections.abc import Callable
from typing import Any

from hajer.evals.context import parent_of
from hajer.tracing import emitter
from hajer.tracing.capture.pipeline import EvalPipeline

# Ends a call: takes whether to wait for work that was left running, and reports on the trace.
EndCall = Callable[[bool], dict[str, Any]]


def start_worker() -> Callable[[object], EndCall] | None:
    """Start capturing before the application is imported. Returns what begins a call, given the engine's context."""
    pipeline = emitter.pipeline()
    if not isinstance(pipeline, EvalPipeline):
        return None
    pipeline.registry.in_worker = True

    def begin(context: object) -> EndCall:
        parent, call = parent_of(context), pipeline.begin_call()

        def end(waits: bool) -> dict[str, Any]:
            sending = sum(binding.sending_seconds for binding in call.bindings)
            return {"sendingSeconds": sending} | pipeline.end_call(call, parent, waits=waits)

        return end

    return begin
