"""Who owns each thing that can run: a thread, a task, a timer, a job or a child process."""

import asyncio
import functools
import inspect
import itertools
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry import trace

from hajer.evals.capture.frames import starter
from hajer.protocol import Origin, Report
from hajer.tracing.ownership import WORK

# Bound now, out of the sight of a library that freezes time.
monotonic, time_ns = functools.partial(time.monotonic), functools.partial(time.time_ns)
# What a worker runs, by its thread or task, or else by itself.
RUNNERS: dict[Any, "Work"] = {}
CALLS: weakref.WeakValueDictionary[int, "Call"] = weakref.WeakValueDictionary()
TASK, POOL_JOB, QUEUED_JOB, CHILD = "a task", "a pool job", "a queued job", "a child process"
_latest_timers: weakref.WeakValueDictionary[object, "Work"] = weakref.WeakValueDictionary()
_GENERATIONS = 8
_ids = itertools.count()


class Call:
    """One call of a provider, or one `bind` block outside a worker."""

    def __init__(self, parent: trace.SpanContext, attributes: Mapping[str, Any]) -> None:
        self.parent, self.attributes = parent, attributes
        self.open_bindings, self.work_has_ended = 0, False
        # The work in which `bind` was entered.
        self.binder: Work | None = None
        self.report = Report(f"{parent.trace_id:032x}", time_ns())
        # When its watch may end, and when what it left behind becomes a service.
        self.deadline = self.released_at = math.inf
        CALLS[parent.trace_id] = self


class Work:
    """It inherits its test from `parent`. With no `kind`, it is the call's own code."""

    function: object = None
    is_alive: Callable[[], object] = staticmethod(lambda: True)
    # The queue or event on which it is blocked, and until when, in a new tuple for each wait.
    waits_for: tuple[Any, float] | None = None
    was_cancelled: Callable[[], object] = staticmethod(lambda: False)
    # For whoever takes from a queue: that queue's `Items`, and the work that a job interrupts.
    queue: Any = None
    consumer: "Work | None" = None
    open_spans = 0

    def __init__(self, kind: str = "", parent: "Work | None" = None, call: Call | None = None) -> None:
        self.kind, self.call = kind, parent.owner if parent else call
        self.id = kind and f"{os.getpid():x}-{next(_ids):x}"
        self.ancestors: tuple[str, ...] = (*parent.ancestors[-_GENERATIONS:], parent.id) if parent and parent.id else ()
        # A task's copy of the OpenTelemetry context names that test for ever.
        self.born_in = CALLS.get(trace.get_current_span().get_span_context().trace_id)
        line, direct = starter() if kind and self.call else (None, False)
        self.line: str | None = line or (parent.line if parent else None)
        self.by_application: bool = bool(parent and parent.by_application) if direct is None else direct

    @property
    def owner(self) -> Call | None:
        return self.call if self.call and monotonic() < self.call.released_at else None

    def origin(self, process: str) -> Origin:
        return Origin(process, self.owner.report.trace if self.owner else "", ".".join((*self.ancestors, self.id)))

    def start(self, begin: Callable[[], Any], is_alive: Callable[[Any], object]) -> Any:
        """What `begin` starts inherits from this work. `is_alive` is given what `begin` returned."""
        token = WORK.set(self)
        try:
            started = begin()
        finally:
            WORK.reset(token)
        self.is_alive, RUNNERS[started if self.kind == TASK else self] = lambda: is_alive(started), self
        return started


def timer_for(function: Any) -> Work:
    """A timer that replaces someone else's, as a scheduler's or a debouncer's does, serves both and has no owner."""
    work = Work("a timer", parent := WORK.get())
    work.function = function
    if parent and parent.function == function:
        work.id = parent.id  # A timer that sets itself again lives on.
    if inspect.isroutine(function) and not str(getattr(function, "__module__", "")).startswith("asyncio"):
        before, _latest_timers[function] = _latest_timers.get(function), work
        if before and before.was_cancelled() and before.owner is not work.owner:
            work.call = None
    return work


def current_owner() -> Call | None:
    return work.owner if (work := WORK.get()) else None


def note_input_to(work: Work) -> None:
    """The current test has given something to do to work that is not told whose it is."""
    if (call := current_owner()) and work.id not in call.report.fed:
        call.report.fed.append(work.id)


def current_runner() -> object:
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()


class blocked_on:
    """The current thread or task is provably idle in the block, until `signal.is_set()` or the timeout."""

    def __init__(self, signal: object, timeout: object = None) -> None:
        seconds = math.inf if timeout is None else timeout if isinstance(timeout, int | float) else 0
        self._work, self._wait = RUNNERS.get(current_runner()), (signal, monotonic() + seconds)

    def __enter__(self) -> None:
        if self._work:
            self._work.waits_for = self._wait

    def __exit__(self, *_: object) -> None:
        if self._work:
            self._work.waits_for = None
