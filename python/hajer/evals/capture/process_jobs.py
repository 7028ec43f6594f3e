"""`multiprocessing` and process pools: a job's owner travels with it, in its pickle."""

import contextlib
import functools
import os
import weakref
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import connection, pool, process, queues
from typing import Any

from hajer.evals.capture.children import has_children
from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import CHILD, POOL_JOB, QUEUED_JOB, Call, Work, current_owner, time_ns
from hajer.tracing import emitter
from hajer.tracing.ownership import WORK, service

_QUEUES = (queues.Queue, queues.JoinableQueue, queues.SimpleQueue)
_terminated: Any = weakref.WeakSet()


def follow_process_jobs(is_worker: Callable[[], bool]) -> None:
    around(process.BaseProcess, "start", _start)
    around(ProcessPoolExecutor, "submit", _submit)
    around(pool.Pool, "apply_async map map_async starmap starmap_async imap imap_unordered", _submit)
    around(pool.Pool, "__init__", _as_service)
    around(pool.Pool, "terminate", lambda terminate, own: _terminated.add(own) or terminate(own))
    for kind in _QUEUES:
        around(kind, "put", functools.partial(_put, is_worker))


def _start(start: Function, child: Any) -> None:
    def is_running(_: None) -> bool:
        with contextlib.suppress(ValueError, OSError):
            return not connection.wait([child.sentinel], 0)
        return False

    work = Work(CHILD, WORK.get())
    child.hajer_owner, work.function = _Carried(None, work), child.run
    work.start(lambda: start(child), is_running)


def _submit(submit: Function, own: Any, /, *args: Any, **kwargs: Any) -> Any:
    def is_pending(job: Any) -> bool:
        is_done = getattr(job, "done", None) or getattr(job, "ready", None)
        return bool(is_done and not is_done() and own not in _terminated)

    work = Work(POOL_JOB, WORK.get())
    if isinstance(own, pool.ThreadPool):
        return work.start(lambda: submit(own, *args, **kwargs), is_pending)
    function = _Carried(args[0] if args else kwargs.pop("func"), work)
    return work.start(lambda: _as_service(submit, own, function, *args[1:], **kwargs), is_pending)


def _as_service(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A pool's own threads and processes serve every test."""
    with service():
        return function(*args, **kwargs)


def _put(is_worker: Callable[[], bool], put: Function, into: Any, obj: object, *args: Any, **kwargs: Any) -> Any:
    """The worker follows a job while it is in line. The child that takes it reports on it from then."""
    if type(into) not in _QUEUES or not is_worker():
        return put(into, obj, *args, **kwargs)
    place = into.hajer_puts = getattr(into, "hajer_puts", 0) + 1

    def is_in_line(_: None) -> bool:
        with contextlib.suppress(OSError, ValueError), contextlib.suppress(AttributeError, NotImplementedError):
            return has_children() and into.hajer_puts - into.qsize() < place
        return False

    work = Work(QUEUED_JOB, WORK.get())
    return work.start(lambda: _as_service(put, into, _Carried(obj, work), *args, **kwargs), is_in_line)


class _Carried:
    """Unpickles as the value itself, and makes the thread of another process that unpickles it work for its test."""

    def __init__(self, value: object, work: Work) -> None:
        test = work.call and (work.call.parent, work.call.attributes)
        self._state = (value, os.getpid(), test, work.kind, work.id, work.ancestors)

    def __reduce__(self) -> tuple[Any, ...]:
        return _resume, self._state


def _resume(value: object, sender: int, test: Any, kind: str, id: str, ancestors: tuple[str, ...]) -> object:
    pipeline: Any = os.getpid() != sender and emitter.pipeline()
    if pipeline:
        WORK.set(work := Work(call=test and Call(*test)))
        work.id, work.ancestors = id, ancestors
        if work.call and kind == QUEUED_JOB:
            _end_jobs_at_get(pipeline.recorder)
            work.call.report.is_job = True
            pipeline.recorder.send([work.call])
    return value


@functools.cache
def _end_jobs_at_get(recorder: Any) -> None:
    def get(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        if (call := current_owner()) and call.report.is_job and not call.report.end_ns:
            call.report.end_ns = call.report.closed_ns = time_ns()
            recorder.send([call])
        return original(*args, **kwargs)

    for kind in (queues.Queue, queues.SimpleQueue):
        around(kind, "get", get)
