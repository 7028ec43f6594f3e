"""Threads, their events, and the jobs of a thread pool."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import POOL_JOB, RUNNERS, Work, blocked_on, note_input_to, timer_for
from hajer.tracing.ownership import WORK


def follow_threads() -> None:
    around(threading.Thread, "start", _start)
    around(threading.Event, "wait", _wait)
    around(threading.Event, "set", _set)
    around(ThreadPoolExecutor, "submit", _submit)


def _start(start: Function, thread: Any) -> None:
    is_timer, run = isinstance(thread, threading.Timer), thread.run
    work = timer_for(thread.function) if is_timer else Work("a thread", WORK.get())
    if is_timer:
        work.was_cancelled = lambda: thread.finished.is_set() and thread.is_alive()

    def run_as_work() -> None:
        del thread.run
        WORK.set(work)
        try:
            run()
        finally:
            RUNNERS.pop(thread, None)

    if thread.ident is None:
        # Known before it starts, since the thread that starts it waits on an event meanwhile, and so looks idle.
        thread.run, RUNNERS[thread] = run_as_work, work
    try:
        start(thread)
    finally:
        if thread.ident is None:
            RUNNERS.pop(thread, None)


class _Signal:
    """An event that is set and cleared at once has still woken its waiters."""

    def __init__(self, event: threading.Event) -> None:
        self._event, self._latest = event, vars(event).get("hajer_set")

    def is_set(self) -> bool:
        return self._event.is_set() or vars(self._event).get("hajer_set") is not self._latest


def _wait(wait: Function, event: threading.Event, timeout: float | None = None) -> Any:
    vars(event)["hajer_waiter"] = WORK.get()
    with blocked_on(_Signal(event), timeout):
        return wait(event, timeout)


def _set(set_: Function, event: threading.Event) -> None:
    if (waiter := vars(event).get("hajer_waiter")) and waiter.id and not waiter.owner:
        note_input_to(waiter)
    vars(event)["hajer_set"] = object()
    set_(event)


def _submit(submit: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The job is left as it is: its owner reaches the pool's thread through the pool's queue."""
    return Work(POOL_JOB, WORK.get()).start(lambda: submit(*args, **kwargs), lambda future: not future.done())
