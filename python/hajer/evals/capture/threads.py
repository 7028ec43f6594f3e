"""Threads, their events, and the jobs of a thread pool."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import POOL_JOB, RUNNERS, Work, blocked_on
from hajer.tracing.ownership import WORK


def follow_threads() -> None:
    around(threading.Thread, "start", _start)
    around(threading.Event, "wait", _wait)
    around(ThreadPoolExecutor, "submit", _submit)


def _start(start: Function, thread: Any) -> None:
    work, run = Work("a timer" if isinstance(thread, threading.Timer) else "a thread", WORK.get()), thread.run
    work.function = getattr(thread, "function", None)

    def run_as_work() -> None:
        del thread.run
        WORK.set(RUNNERS.setdefault(thread, work))
        try:
            run()
        finally:
            RUNNERS.pop(thread, None)

    thread.run, work.is_alive = run_as_work, thread.is_alive
    start(thread)


def _wait(wait: Function, event: threading.Event, timeout: float | None = None) -> Any:
    with blocked_on(event, for_ever=timeout is None):
        return wait(event, timeout)


def _submit(submit: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The job is left as it is: its owner reaches the pool's thread through the pool's queue."""
    return Work(POOL_JOB, WORK.get()).start(lambda: submit(*args, **kwargs), lambda future: not future.done())
