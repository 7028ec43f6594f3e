"""Which code is the application's, and not a library's."""

import asyncio
import functools
import inspect
import os
import subprocess
import threading
import traceback
from typing import Any

from hajer.evals.worker.libraries import LIBRARIES
from hajer.tracing import internals
from hajer.tracing.ownership import DECLARING_PACKAGES

# Their functions start work on their caller's behalf.
_PLUMBING = (os.path.dirname(asyncio.__file__), subprocess.__file__, threading.__file__, os.path.dirname(__file__))
_CALLBACKS = asyncio.events.__file__


def starter() -> tuple[str | None, bool | None]:
    """The application's nearest line, and whether the caller is the application. That is None with no caller."""
    direct, frame = None, inspect.currentframe()
    while frame:
        # Reading `f_code` calls every audit hook, and a framework's stack is deep.
        file = (names := frame.f_globals).get("__file__")
        if type(file) is not str or not _is_installed(file):
            file = frame.f_code.co_filename
        if file == _CALLBACKS:
            break  # Whoever runs the loop did not call it.
        if not _is_plumbing(file):
            if _is_application(file, names):
                return f"{os.path.basename(file)}:{frame.f_lineno}", direct is None
            direct = False
        frame = frame.f_back
    return None, direct


def runs_application(runner: Any, function: Any) -> bool:
    """Whether the thread or task is in the application's code now, or the function that a timer will call is."""
    top = (internals.thread_frames() or {}).get(getattr(runner, "ident", 0))
    frames = [frame for frame, _ in traceback.walk_stack(top)] if top else []
    coroutine = runner.get_coro() if isinstance(runner, asyncio.Task) else None
    while frame := getattr(coroutine, "cr_frame", None):
        frames, coroutine = [*frames, frame], getattr(coroutine, "cr_await", None)
    code = getattr(function := getattr(function, "func", function), "__code__", None)
    places = [(frame.f_code, frame.f_globals) for frame in frames] + ([(code, function.__globals__)] if code else [])
    return any(_is_application(code.co_filename, names) for code, names in places)


def _is_application(file: str, names: dict[str, Any]) -> bool:
    package = str(names.get("__name__")).partition(".")[0]
    return package != "hajer" and (not _is_installed(file) or package in DECLARING_PACKAGES or "hajer" in names)


@functools.lru_cache(maxsize=4096)
def _is_installed(file: str) -> bool:
    return file.startswith(LIBRARIES)


@functools.lru_cache(maxsize=4096)
def _is_plumbing(file: str) -> bool:
    return file.startswith(_PLUMBING)
