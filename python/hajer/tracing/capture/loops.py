"""The process's event loops, of any implementation, and their tasks."""

import asyncio
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from hajer.tracing.capture.activity import first_outside_waiting, stack, task_work
from hajer.tracing.capture.patch import around
from hajer.tracing.capture.source import is_application


class Loops:
    def __init__(self) -> None:
        # Each loop, and the thread that ran it last.
        self._threads: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, int] = weakref.WeakKeyDictionary()
        self._started_by_application: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()
        # Every implementation announces itself through this function, under one name or the other.
        for module in (asyncio, asyncio.events):
            around(module, "_set_running_loop")(self._note_loop)
        around(asyncio.BaseEventLoop, "create_task")(self._note_task)

    def work(self) -> dict[object, str]:
        """Each busy task, and where it is."""
        return {
            task: place
            for loop, _ in self._open()
            for task in asyncio.all_tasks(loop)
            if (place := task_work(task, started_by_application=task in self._started_by_application))
        }

    def have_tasks(self) -> bool:
        return any(asyncio.all_tasks(loop) for loop, _ in self._open())

    def sleep(self, seconds: float) -> None:
        """Turns this thread's loops meanwhile: what is left on them would otherwise run during the next test."""
        mine = [loop for loop, thread in self._open() if thread == threading.get_ident() and not loop.is_running()]
        for loop in mine:
            loop.run_until_complete(asyncio.sleep(seconds / len(mine)))
        if not mine:
            time.sleep(seconds)

    def _open(self) -> list[tuple[asyncio.AbstractEventLoop, int]]:
        loops = [loop for reference in self._threads.keyrefs() if (loop := reference()) and not loop.is_closed()]
        return [(loop, self._threads[loop]) for loop in loops]

    def _note_loop(self, announce: Callable[..., None], loop: asyncio.AbstractEventLoop | None) -> None:
        announce(loop)
        if loop is not None and type(loop).__weakrefoffset__:
            self._threads[loop] = threading.get_ident()

    def _note_task(self, create: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """`create_task(agent.run())` is the app's work although its stack may hold only a library's frames."""
        task = create(*args, **kwargs)
        caller = first_outside_waiting(stack(sys._getframe(2)))
        if caller and is_application(caller):
            self._started_by_application.add(task)
        return task
