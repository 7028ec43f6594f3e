"""Work that a test starts and does not wait for: pool jobs, threads, tasks and child processes."""

import asyncio
import functools
import inspect
import site
import subprocess
import sysconfig
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from hajer.tracing.capture.binding import Binding
from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import CURRENT, Registry


class _Work(NamedTuple):
    """`finite` work is bound to end. Other work may be a service that this test merely happened to start."""

    is_running: Callable[[], object]
    finite: bool


class Leftovers:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._work: list[_Work] = []
        around(ThreadPoolExecutor, "submit")(self._submit_to_threads)
        around(ProcessPoolExecutor, "submit")(self._submit)
        around(threading.Thread, "start")(self._start_thread)
        around(BaseProcess, "start")(self._start_process)
        around(subprocess.Popen, "__init__")(self._open_process)
        around(asyncio.BaseEventLoop, "create_task")(self._create_task)

    def wait(self, seconds: float, sleep: Callable[[float], None], bindings: list[Binding]) -> bool:
        """Let the call's leftovers end. False when work that is bound to end is still running."""
        deadline = time.monotonic() + seconds
        work: list[_Work] = []
        pause = 0.0005
        while True:
            fresh, self._work = self._work, []
            work = [each for each in work + fresh if each.is_running()]
            if not (work or any(binding.running for binding in bindings)) or time.monotonic() > deadline:
                return not any(each.finite for each in work)
            sleep(pause := min(pause * 2, 0.02))

    def _note(self, is_running: Callable[[], object], *, finite: bool) -> None:
        if self._registry.call:
            self._work.append(_Work(is_running, finite))

    def _submit(self, submit: Callable[..., Future[Any]], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = submit(*args, **kwargs)
        self._note(lambda: not future.done(), finite=True)
        return future

    def _submit_to_threads(self, submit: Callable[..., Any], pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._submit(submit, pool, self._owned(job), *args, **kwargs)

    def _start_thread(self, start: Callable[..., None], thread: threading.Thread) -> None:
        timer = isinstance(thread, threading.Timer)
        ours = timer or _is_application(getattr(thread, "_target", None) or thread.run)
        finite = ours and not thread.daemon
        if finite or timer:
            thread.run = self._owned(thread.run)  # type: ignore[method-assign]
        start(thread)
        if ours:
            self._note(thread.is_alive, finite=finite)

    def _start_process(self, start: Callable[..., None], process: BaseProcess) -> None:
        ours = _is_application(getattr(process, "_target", None) or process.run)
        start(process)
        if ours:
            self._note(lambda: not getattr(process, "_closed", False) and process.is_alive(), finite=False)

    def _open_process(self, start: Callable[..., None], process: Any, /, *args: Any, **kwargs: Any) -> None:
        start(process, *args, **kwargs)
        self._note(lambda: process.poll() is None, finite=False)

    def _create_task(self, create: Callable[..., Any], loop: Any, /, *args: Any, **kwargs: Any) -> Any:
        task = create(loop, *args, **kwargs)
        coroutine = task.get_coro()
        # A declared function's coroutine is Hajer's wrapper, and asyncio.to_thread only starts a pool job.
        name = getattr(getattr(coroutine, "cr_code", None), "co_name", "")
        if name in ("wrapper", "to_thread") or _is_application(coroutine):
            self._note(lambda: not task.done() and not loop.is_closed(), finite=False)
        return task

    def _owned(self, job: Callable[..., Any]) -> Callable[..., Any]:
        binding = self._registry.owner()
        if binding is None:
            return job

        def owned(*args: Any, **kwargs: Any) -> Any:
            token = CURRENT.set((binding, True))
            try:
                return job(*args, **kwargs)
            finally:
                CURRENT.reset(token)

        return owned


def _is_application(target: Any) -> bool:
    """Libraries start threads and tasks that never end, such as exporters and connection pools."""
    target = inspect.unwrap(target.func if isinstance(target, functools.partial) else target)
    code = getattr(target, "__code__", None) or getattr(target, "cr_code", None)
    return code is not None and not code.co_filename.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), "<frozen")
