"""Telling, from its stack, whether a thread or task is in the middle of the application's work."""

import asyncio
import itertools
import os
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from hajer.tracing.capture.source import is_application, is_between_jobs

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
_WAITING_CODE = (os.path.dirname(asyncio.__file__), threading.__file__)


def thread_work(thread: threading.Thread, top: FrameType) -> str | None:
    """Where the thread is busy, or None. Libraries keep daemon threads, such as exporters, that never are."""
    frames = list(stack(top))
    ours = [frame for frame in frames if is_application(frame)]
    if thread.daemon and not ours:
        return None
    for frame in frames[:2]:
        if _place(frame) in _IDLE:
            # It may have been handed a job and not yet have woken.
            has_job = _place(frame)[0] == "queue.py" and frame.f_locals["self"]._qsize()
            return f"the thread {thread.name}" if has_job else None
    # Waiting on an event with a timeout is how the app's own code often sleeps.
    on_event = [_place(frame) for frame in frames[:2]] == [("threading.py", "wait")] * 2
    if (on_event and (not ours or frames[1].f_locals["timeout"] is None)) or _rests(frames):
        return None
    return f"a thread in {_describe((ours or frames)[0])}"


def task_work(task: "asyncio.Task[Any]", *, started_by_application: bool) -> str | None:
    """Where the task is busy, or None."""
    frames = list(_awaiting(task.get_coro()))[::-1]
    if task.done() or not frames:
        return None
    ours = [frame for frame in frames if is_application(frame)]
    awaited = getattr(task, "_fut_waiter", None)
    # One that is about to run will only then show what it is.
    waits = awaited is not None and not awaited.done()
    if waits and (not (ours or started_by_application) or _place(frames[0]) in _IDLE or _rests(frames)):
        return None
    return f"a task in {_describe(ours[0] if ours else frames[-1])}"


def first_outside_waiting(frames: Iterator[FrameType] | list[FrameType]) -> FrameType | None:
    """The innermost frame that is not asyncio's or threading's."""
    return next(itertools.dropwhile(lambda frame: frame.f_code.co_filename.startswith(_WAITING_CODE), frames), None)


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """Innermost first."""
    while frame:
        yield frame
        frame = frame.f_back


def _rests(frames: list[FrameType]) -> bool:
    frame = first_outside_waiting(frames)
    return frame is not None and is_between_jobs(frame)


def _place(frame: FrameType) -> tuple[str, str]:
    return os.path.basename(frame.f_code.co_filename), frame.f_code.co_name


def _describe(frame: FrameType) -> str:
    file, function = _place(frame)
    return f"{function} ({file}:{frame.f_lineno})"


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    """Outermost first."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
