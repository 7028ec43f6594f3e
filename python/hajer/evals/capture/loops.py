"""The process's event loops, of any implementation, with their tasks and timers."""

import asyncio
import threading
import time
import weakref
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import Work
from hajer.tracing import internals
from hajer.tracing.ownership import WORK

# Each loop, and the thread that ran it last.
_threads: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, int] = weakref.WeakKeyDictionary()


def follow_loops() -> None:
    _follow(asyncio.BaseEventLoop)
    internals.when_a_loop_runs(_note)


def open_loops() -> dict[asyncio.AbstractEventLoop, int]:
    return {loop: _threads[loop] for reference in _threads.keyrefs() if (loop := reference()) and not loop.is_closed()}


def turn_loops(seconds: float) -> None:
    """Let time pass, with the loops running that only this thread would run."""
    mine = [loop for loop, thread in open_loops().items() if thread == threading.get_ident() and not loop.is_running()]
    for loop in mine:
        loop.call_later(seconds / len(mine), loop.stop)
        loop.run_forever()
    if seconds and not mine:
        time.sleep(seconds)


def _note(loop: asyncio.AbstractEventLoop) -> None:
    _threads[loop] = threading.get_ident()
    _follow(type(loop))


def _follow(kind: Any) -> None:
    if not hasattr(kind, "hajer_follows"):
        kind.hajer_follows = True
        around(kind, "create_task", _create_task)
        around(kind, "call_later call_at", _call_later)


def _create_task(create: Function, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    work = Work("a task", WORK.get())
    return work.start(lambda: create(loop, *args, **kwargs), lambda task: not (task.done() or loop.is_closed()))


def _call_later(call: Function, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    # One of the two methods is written on the other.
    if len(args) < 2 or hasattr(args[1], "is_pending") or args[1] == loop.stop:
        return call(loop, *args, **kwargs)
    work = Work("a timer", WORK.get())
    when, work.function, *rest = args

    def fire() -> None:
        try:
            args[1](*rest)
        finally:
            timer.is_pending = False

    timer: Any = fire
    timer.is_pending = True
    is_alive: Function = lambda handle: timer.is_pending and not (handle.cancelled() or loop.is_closed())  # noqa: E731
    return work.start(lambda: call(loop, when, timer, **kwargs), is_alive, timer)
