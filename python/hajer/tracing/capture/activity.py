"""Telling, from its stack, whether a thread or task is in the middle of the application's work."""

import asyncio
import functools
import linecache
import os
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

# Where a service waits for its next job, as (file, function).
_IDLE = {
    ("queue.py", "get"),
    ("queues.py", "get"),
    ("selectors.py", "select"),
    ("socket.py", "accept"),
    ("locks.py", "wait"),
    ("base_events.py", "serve_forever"),
    ("windows_events.py", "select"),
}
# SimpleQueue.get is written in C and has no frame, so only the calling line shows it.
_GETS = re.compile(r"\.get\((block=True)?\)")


def is_thread_busy(thread: threading.Thread, top: FrameType) -> bool:
    """Libraries keep daemon threads, such as exporters, that are never the test's work."""
    frames = list(_stack(top))
    if thread.daemon and not any(map(is_application, frames)):
        return False
    waits_for_event = frames[1:] and [frame.f_code.co_name for frame in frames[:2]] == ["wait", "wait"]
    if waits_for_event and frames[1].f_code.co_filename == threading.__file__:
        return False
    for frame in frames[:2]:
        if _place(frame) in _IDLE:
            # It may have been handed a job and not yet have woken.
            return bool(_place(frame)[0] == "queue.py" and frame.f_locals["self"]._qsize())
    return not _GETS.search(linecache.getline(top.f_code.co_filename, top.f_lineno or 0))


def is_task_busy(task: "asyncio.Task[Any]") -> bool:
    if task.done() or task.get_loop().is_closed():
        return False
    frames = list(_awaiting(task.get_coro()))
    awaited = getattr(task, "_fut_waiter", None)
    if awaited is None or awaited.done():
        return True  # About to run, and only then will its stack show what it is.
    return any(map(is_application, frames)) and _place(frames[-1]) not in _IDLE


def is_application(frame: FrameType) -> bool:
    return is_application_code(frame.f_code.co_filename, frame.f_globals.get("__name__") or "")


def is_application_code(file: str, module: str) -> bool:
    """Outside the libraries' folders, or in an installed package that declares things with Hajer."""
    package = module.partition(".")[0]
    if package == "hajer":
        return module == "hajer.tracing.wrappers"
    return not file.startswith(_library_folders()) or package in _declaring_packages(len(sys.modules))


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), "<frozen")


@functools.lru_cache(maxsize=1)
def _declaring_packages(_module_count: int) -> frozenset[str]:
    hajer = sys.modules["hajer"]
    ours = {"hajer": hajer} | {name: getattr(hajer, name) for name in ("workflow", "component", "tool")}
    return frozenset(
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if type(module) is type(sys) and any(vars(module).get(key) is value for key, value in ours.items())
    )


def _place(frame: FrameType) -> tuple[str, str]:
    return os.path.basename(frame.f_code.co_filename), frame.f_code.co_name


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    """Innermost first."""
    while frame:
        yield frame
        frame = frame.f_back


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    """Outermost first."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
