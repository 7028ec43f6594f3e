"""The process's event loops, of any implementation, with their tasks, timers and callbacks."""

import asyncio
import functools
import threading
import time
import weakref
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import TASK, Work, timer_for
from hajer.tracing import internals
from hajer.tracing.ownership import WORK

# Each loop, and the thread that ran it last.
_threads: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, int] = weakref.WeakKeyDictionary()
# Held while the worker turns a loop, so that an app's thread that wants to run it waits instead of failing.
_turning = threading.RLock()
# Whether a callback was scheduled since the loops last began a turn.
callback_is_due = False


def follow_loops() -> None:
    _follow(asyncio.BaseEventLoop)
    internals.when_a_loop_runs(_note)
    around(asyncio, "run_coroutine_threadsafe", _hand_over)


def open_loops() -> dict[asyncio.AbstractEventLoop, int]:
    return {loop: _threads[loop] for reference in _threads.keyrefs() if (loop := reference()) and not loop.is_closed()}


def turn_loops(seconds: float) -> None:
    """Let time pass, with the loops running that only this thread would run. Then let their callbacks die down."""
    global callback_is_due
    for pause in (seconds, *[0] * 9):
        callback_is_due = False
        with _turning:
            mine = [loop for loop, thread in open_loops().items() if thread == threading.get_ident()]
            turned = [_turn(loop, pause / len(mine)) for loop in mine]
        if pause and not any(turned):
            time.sleep(pause)
        if not (callback_is_due and any(turned)):
            return


def _turn(loop: asyncio.AbstractEventLoop, seconds: float) -> bool:
    if loop.is_running():
        return False
    stop = loop.call_later(seconds, loop.stop)
    try:
        loop.run_forever()
    except RuntimeError:
        return False  # Another loop holds this thread, as Playwright's does.
    finally:
        stop.cancel()
    return True


def _note(loop: asyncio.AbstractEventLoop) -> None:
    with _turning:
        _threads[loop] = threading.get_ident()
    _follow(type(loop))


def _follow(kind: Any) -> None:
    if not hasattr(kind, "hajer_follows"):
        kind.hajer_follows = True
        around(kind, "create_task", _create_task)
        around(kind, "call_later call_at", _call_later)
        around(kind, "run_until_complete run_forever", _run)
        for name in ("call_soon", "call_soon_threadsafe"):
            setattr(kind, name, _noting_callbacks(getattr(kind, name)))


def _run(run: Function, loop: asyncio.AbstractEventLoop, /, *args: Any, **kwargs: Any) -> Any:
    _note(loop)
    return run(loop, *args, **kwargs)


def _noting_callbacks(call_soon: Function) -> Function:
    """Lighter than `around`, since every step of every task comes this way."""

    def wrapper(loop: Any, callback: Any, *args: Any, **kwargs: Any) -> Any:
        global callback_is_due
        handle = call_soon(loop, callback, *args, **kwargs)
        callback_is_due |= callback != loop.stop
        return handle

    return wrapper


def _create_task(create: Function, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    work = Work(TASK, WORK.get())
    return work.start(lambda: create(loop, *args, **kwargs), lambda task: not (task.done() or loop.is_closed()))


def _hand_over(run: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The task is made in another thread, and learns from this work who started it."""
    return Work(TASK, WORK.get()).start(lambda: run(*args, **kwargs), lambda _: False)


def _call_later(call: Function, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    # One of the two methods is written on the other.
    if len(args) < 2 or isinstance(args[1], _Timer) or args[1] == loop.stop:
        return call(loop, *args, **kwargs)
    if internals.closes_idle_connections(args[1]):
        return call(loop, *args, **kwargs)
    work, timer = timer_for(args[1]), _Timer(*args[1:])
    handle = work.start(
        lambda: call(loop, args[0], timer, **kwargs),
        lambda handle: not (timer.has_fired or handle.cancelled() or loop.is_closed()),
    )
    work.was_cancelled = lambda: handle.cancelled() and not timer.has_fired
    return handle


class _Timer(functools.partial[None]):
    has_fired = False

    def __call__(self) -> None:
        try:
            super().__call__()
        finally:
            self.has_fired = True
