"""What the worker asks of the SDK around each provider call, and between calls."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry.trace import SpanContext, TraceFlags

# Loaded now, before the app's folder can shadow what they import.
import hajer.tracing.declared_tools
import hajer.tracing.models.model_scope
import hajer.tracing.parameters  # noqa: F401
from hajer.evals.capture.children import Children
from hajer.evals.capture.eval_pipeline import EvalPipeline
from hajer.evals.capture.loops import follow_loops
from hajer.evals.capture.process_jobs import follow_process_jobs
from hajer.evals.capture.queues import follow_queues
from hajer.evals.capture.threads import follow_threads
from hajer.evals.capture.watch import Watch
from hajer.evals.capture.work import Call
from hajer.evals.engine_context import attributes_of, parent_of
from hajer.evals.stubs import refusal_before_the_call
from hajer.protocol import Invoke
from hajer.tracing import emitter
from hajer.tracing.guard import guarded

# Taken before gevent can replace it.
_Lock = threading.Lock
_GUARD = guarded("watching a test's work")


class WatchedCalls:
    def __init__(self, pipeline: EvalPipeline) -> None:
        self._watch, self.children = Watch(pipeline.recorder, pipeline.seconds), Children(pipeline.recorder.process)
        self._recorder = pipeline.recorder
        follow_threads()
        follow_queues()
        follow_loops()
        follow_process_jobs(lambda: self._recorder.process == self.children.worker)

    def prepare_to_fork(self) -> None:
        """The app's import may have sent spans, and a fork must not share the connection."""
        self._recorder.wire.close()

    def become_a_worker(self) -> None:
        self._recorder.become_a_worker()
        self._watch.become_a_worker()
        self.children.worker = self._recorder.process
        self.children.restore_environment()

    @contextmanager
    def call(self, request: Invoke, still_waiting: Callable[[], None]) -> Iterator[None]:
        """If watching fails, the call goes on, and its test is refused for want of a report."""
        context = request["args"][2] if request["isTest"] else None
        # What a grader does goes to a trace that nobody reads.
        unread = SpanContext(int.from_bytes(os.urandom(16)), 1, True, TraceFlags(TraceFlags.SAMPLED))
        call = Call(parent_of(context) or unread, attributes_of(context))
        with _GUARD:
            for pause in _pauses(lambda: request["readsTraces"] and self._watch.must_wait()):
                still_waiting()
                self._watch.pass_time(pause)
            self.children.restore_environment()
            self._watch.begin(call)
        yield
        with _GUARD:
            self._recorder.note_tools()
            self._watch.end(call)

    def why_unstubbable(self, request: Invoke) -> str | None:
        parent = parent_of(request["args"][2])
        return refusal_before_the_call(self._recorder, f"{parent.trace_id:032x}" if parent else "")

    def meanwhile(self, read: Callable[[], bytes]) -> bytes:
        """Keep watching, with the event loops running, until `read` returns."""
        if not self._watch.calls:
            return read()
        lines, reading = list[bytes](), _Lock()

        def read_one() -> None:
            lines.append(read())
            reading.release()

        reading.acquire()
        self._watch.in_own_thread(read_one)
        with _GUARD:
            for pause in _pauses(lambda: self._watch.calls and not lines):
                self._watch.pass_time(pause)
        with reading:
            return lines[0]


def watch_calls() -> WatchedCalls | None:
    """Start capturing, before the application is imported."""
    pipeline = emitter.pipeline()
    return WatchedCalls(pipeline) if isinstance(pipeline, EvalPipeline) else None


def _pauses(condition: Callable[[], object]) -> Iterator[float]:
    pause = 0.0002
    while condition():
        yield (pause := min(pause * 1.3, 0.01))
