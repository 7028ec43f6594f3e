"""Work that a test starts and does not wait for: pool jobs, timers, threads, tasks and child processes."""

import asyncio
import functools
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ApplyResult
from typing import Any

from hajer.tracing.capture.activity import thread_work
from hajer.tracing.capture.loops import Loops
from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import CURRENT, Registry
from hajer.tracing.capture.source import is_application_code

# A timer set further ahead than this is housekeeping, such as a cache's expiry, not part of an answer.
_FARTHEST_TIMER_SECONDS = 20


class Leftovers:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        # Jobs that are bound to end: whether each has yet to, and what it is.
        self._pending: dict[Callable[[], object], str] = {}
        self._busy_before: set[object] = set()
        self._loops = Loops()
        around(ThreadPoolExecutor, "submit")(self._submit_to_threads)
        around(ProcessPoolExecutor, "submit")(self._submit)
        around(ApplyResult, "__init__")(self._apply)
        around(threading.Timer, "start")(self._start_timer)
        around(asyncio.BaseEventLoop, "call_at")(self._call_at)

    def begin_call(self) -> None:
        """What is busy already is not this call's."""
        self._pending, self._busy_before = {}, set(self._busy())

    def note(self, is_pending: Callable[[], object], what: str) -> None:
        if self._registry.call:
            self._pending[is_pending] = what

    def wait(self, seconds: float, has_open_span: Callable[[], object]) -> str | None:
        """Let the call's leftovers end. Returns one that has not."""
        deadline, pause = time.monotonic() + seconds, 0.0005
        # Work in passing from one thread to another shows in neither, so quiet has to be seen twice.
        needed, quiet = 1 if threading.active_count() == 1 else 2, 0
        while True:
            running = [place for work, place in self._busy().items() if work not in self._busy_before]
            running += [what for is_pending, what in self._pending.copy().items() if is_pending()]
            # An open span may be a library's task on its way to a tool.
            quiet = 0 if running or (has_open_span() and self._loops.have_tasks()) else quiet + 1
            if quiet >= needed or time.monotonic() > deadline:
                return next(iter(running), None)
            self._loops.sleep(pause := min(pause * 2, 0.02))

    def _busy(self) -> dict[object, str]:
        busy = self._loops.work()
        if threading.active_count() > 1:
            tops = sys._current_frames()
            del tops[threading.get_ident()]
            for thread in threading.enumerate():
                if thread.ident in tops and (place := thread_work(thread, tops[thread.ident])):
                    busy[thread] = place
        return busy

    def _submit(self, submit: Callable[..., Future[Any]], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = submit(*args, **kwargs)
        self.note(lambda: not future.done(), "a pool job")
        return future

    def _submit_to_threads(self, submit: Callable[..., Any], pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The job takes its binding along, for a process in which several tests are bound at once."""
        binding = self._registry.owner()

        def owned(*args: Any, **kwargs: Any) -> Any:
            token = CURRENT.set(binding)
            try:
                return job(*args, **kwargs)
            finally:
                CURRENT.reset(token)

        return self._submit(submit, pool, owned if binding else job, *args, **kwargs)

    def _apply(self, create: Callable[..., None], result: Any, pool: Any, *args: Any, **kwargs: Any) -> None:
        create(result, pool, *args, **kwargs)
        self.note(lambda: not result.ready() and pool._state != "TERMINATE", "a pool job")

    def _start_timer(self, start: Callable[..., None], timer: threading.Timer) -> None:
        start(timer)
        if timer.interval <= _FARTHEST_TIMER_SECONDS and (not timer.daemon or _is_applications(timer.function)):
            self.note(timer.is_alive, "a timer")

    def _call_at(
        self, call_at: Callable[..., Any], loop: Any, when: float, callback: Any, *args: Any, **kwargs: Any
    ) -> Any:
        handle = call_at(loop, when, callback, *args, **kwargs)
        if CURRENT.get() and when - loop.time() <= _FARTHEST_TIMER_SECONDS and _is_applications(callback):
            self.note(lambda: handle._scheduled and not handle.cancelled() and not loop.is_closed(), "a timer")
        return handle


def _is_applications(function: Any) -> bool:
    function = function.func if isinstance(function, functools.partial) else function
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code is not None and is_application_code(code.co_filename, getattr(function, "__module__", None) or "")
