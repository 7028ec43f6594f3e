"""Work that a test starts and does not wait for: pool jobs, timers, threads, tasks and child processes."""

import asyncio
import functools
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

from hajer.tracing.capture.activity import is_application_code, is_task_busy, is_thread_busy
from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import CURRENT, Registry


class Leftovers:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        # Each says whether a job that is bound to end has yet to.
        self._pending: list[Callable[[], object]] = []
        self._tasks: list[weakref.ref[asyncio.Task[Any]]] = []
        self._busy_before: set[object] = set()
        around(ThreadPoolExecutor, "submit")(self._submit_to_threads)
        around(ProcessPoolExecutor, "submit")(self._submit)
        around(threading.Timer, "start")(self._start_timer)
        around(asyncio.BaseEventLoop, "create_task")(self._create_task)
        around(asyncio.BaseEventLoop, "call_at")(self._call_at)

    def begin_call(self) -> None:
        """What is busy already, such as a heartbeat, is not this call's."""
        self._pending, self._busy_before = [], set()
        self._busy_before = self._busy()

    def wait(self, seconds: float, sleep: Callable[[float], None], also: Callable[[], object]) -> bool:
        """Let the call's leftovers end, and wait while `also` holds. False when some are still running."""
        deadline, pause = time.monotonic() + seconds, 0.0005
        # Work in passing from one thread to another shows in neither, so quiet has to be seen twice.
        needed, quiet = 1 if threading.active_count() == 1 else 2, 0
        while True:
            fresh, self._pending = self._pending, []
            self._pending += [is_pending for is_pending in fresh if is_pending()]
            running = bool(self._pending or self._busy())
            quiet = 0 if running or also() else quiet + 1
            if quiet >= needed or time.monotonic() > deadline:
                return not running
            sleep(pause := min(pause * 2, 0.02))

    def _busy(self) -> set[object]:
        known, self._tasks = self._tasks, []
        tasks = [task for reference in known if (task := reference()) and not task.done()]
        self._tasks += map(weakref.ref, tasks)
        busy: set[object] = {task for task in tasks if is_task_busy(task)}
        if threading.active_count() > 1:
            tops = sys._current_frames()
            del tops[threading.get_ident()]
            threads = [thread for thread in threading.enumerate() if thread.ident in tops]
            busy.update(thread for thread in threads if is_thread_busy(thread, tops[thread.ident or 0]))
        return busy - self._busy_before

    def _note(self, is_pending: Callable[[], object]) -> None:
        if self._registry.call:
            self._pending.append(is_pending)

    def _submit(self, submit: Callable[..., Future[Any]], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = submit(*args, **kwargs)
        self._note(lambda: not future.done())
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

    def _start_timer(self, start: Callable[..., None], timer: threading.Timer) -> None:
        start(timer)
        if not timer.daemon or _is_applications(timer.function):
            self._note(timer.is_alive)

    def _create_task(self, create: Callable[..., Any], loop: Any, /, *args: Any, **kwargs: Any) -> Any:
        task = create(loop, *args, **kwargs)
        if self._registry.in_worker:
            self._tasks.append(weakref.ref(task))
        return task

    def _call_at(
        self, call_at: Callable[..., Any], loop: Any, when: float, callback: Any, *args: Any, **kwargs: Any
    ) -> Any:
        handle = call_at(loop, when, callback, *args, **kwargs)
        if CURRENT.get() and _is_applications(callback):
            self._note(lambda: handle._scheduled and not handle.cancelled() and not loop.is_closed())
        return handle


def _is_applications(function: Any) -> bool:
    function = function.func if isinstance(function, functools.partial) else function
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code is not None and is_application_code(code.co_filename, getattr(function, "__module__", None) or "")
