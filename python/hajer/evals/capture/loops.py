"""The process's event loops, of any implementation, with their tasks and timers."""

import asyncio
import functools
import threading
import time
import weakref
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import TASK, Work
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
        stop = loop.call_later(seconds / len(mine), loop.stop)
        try:
            loop.run_forever()
        except RuntimeError:
            time.sleep(seconds)  # Another loop holds this thread, as Playwright's does.
        stop.cancel()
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
    work = Work(TASK, WORK.get())
    return work.start(lambda: create(loop, *args, **kwargs), lambda task: not (task.done() or loop.is_closed()))


def _call_later(call: Function, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    # One of the two methods is written on the other.
    if len(args) < 2 or isinstance(args[1], _Timer) or args[1] == loop.stop:
        return call(loop, *args, **kwargs)
    work, timer = Work("a timer", WORK.get()), _Timer(*args[1:])
    work.function = args[1]
    return work.start(
        lambda: call(loop, args[0], timer, **kwargs),
        lambda handle: not (timer.has_fired or handle.cancelled() or loop.is_closed()),
    )


class _Timer(functools.partial[None]):
    has_fired = False

    def __call__(self) -> None:
        try:
            super().__call__()
        finally:
            self.has_fired = True
