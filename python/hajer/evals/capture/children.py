"""Child processes: each is told where the receiver is and whose it is, whatever environment the app gives it."""

import contextlib
import inspect
import multiprocessing.connection
import os
import subprocess
import weakref
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import pool, process, queues
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import CHILD, POOL_JOB, Call, Work, current_owner
from hajer.protocol import CHILD_ORIGIN, Origin, exporter_variables
from hajer.tracing import emitter
from hajer.tracing.ownership import WORK, service

_RESOURCE = "OTEL_RESOURCE_ATTRIBUTES"
_POPEN = inspect.signature(subprocess.Popen.__init__)
_QUEUES = (queues.Queue, queues.JoinableQueue, queues.SimpleQueue)
_TERMINATED: Any = weakref.WeakSet()


class Children:
    def __init__(self, worker: str) -> None:
        self._worker, self._pid = worker, os.getpid()
        # Read now: the app may yet load a .env over them.
        self._ours = {name: os.environ[name] for name in ("HAJER_EVAL_RUN_ID", "HAJER_OTLP_ENDPOINT")}
        # By its descriptor, each pipe to a child's input, and that child's id.
        self._pipes: dict[int, tuple[Any, str]] = {}
        self.restore_environment()
        around(subprocess.Popen, "__init__", self._open)
        around(os, "write", lambda write, descriptor, data: self._feed(descriptor) or write(descriptor, data))
        around(process.BaseProcess, "start", _start)
        around(ProcessPoolExecutor, "submit", _submit)
        around(pool.Pool, "apply_async map map_async starmap starmap_async imap imap_unordered", _submit)
        around(pool.Pool, "__init__", _as_service)
        around(pool.Pool, "terminate", lambda terminate, own: _TERMINATED.add(own) or terminate(own))
        for kind in _QUEUES:
            around(kind, "put", self._put)

    def restore_environment(self) -> None:
        """For a child that is not started through `subprocess`."""
        os.environ.update(self._variables(os.environ, Origin(self._worker)))

    def _variables(self, given: Mapping[str, Any], origin: Origin) -> dict[str, str]:
        pairs = [pair for pair in os.fsdecode(given.get(_RESOURCE, "")).split(",") if pair and CHILD_ORIGIN not in pair]
        return self._ours | {_RESOURCE: ",".join([*pairs, f"{CHILD_ORIGIN}={':'.join(origin)}"])}

    def _open(self, start: Function, child: Any, /, *args: Any, **kwargs: Any) -> None:
        call, work = _POPEN.bind(child, *args, **kwargs), Work(CHILD, WORK.get())
        given = os.environ if call.arguments.get("env") is None else call.arguments["env"]
        env = {"PYTHONDONTWRITEBYTECODE": "1"} | {os.fsdecode(name): value for name, value in given.items()}
        env |= self._variables(env, work.origin(self._worker)) | exporter_variables(self._ours["HAJER_OTLP_ENDPOINT"])
        call.arguments["env"] = env
        work.start(lambda: start(*call.args, **call.kwargs), lambda _: _is_running(child), child)
        if pipe := child.stdin:
            self._pipes[descriptor := pipe.fileno()] = (pipe, work.id)
            around(pipe, "write writelines", lambda write, data: self._feed(descriptor) or write(data))

    def _feed(self, descriptor: int) -> Any:
        pipe, child = self._pipes.get(descriptor, (None, ""))
        if pipe and not pipe.closed and (call := current_owner()) and child not in call.report.fed:
            call.report.fed.append(child)

    def _put(self, put: Function, into: object, obj: object, *args: Any, **kwargs: Any) -> Any:
        carries = type(into) in _QUEUES and os.getpid() == self._pid
        return put(into, _Carried(obj, Work("a queued job", WORK.get())) if carries else obj, *args, **kwargs)


def has_children() -> bool:
    """Also those that a library started without the standard modules."""
    with contextlib.suppress(AttributeError, ChildProcessError):
        return not os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) or True
    return False


def _start(start: Function, child: Any) -> None:
    work = Work(CHILD, WORK.get())
    child.hajer_owner, work.function = _Carried(None, work), child.run
    work.start(lambda: start(child), lambda _: _is_running(child), child)


def _submit(submit: Function, own: Any, /, *args: Any, **kwargs: Any) -> Any:
    work = Work(POOL_JOB, WORK.get())
    (function,), args = args[:1] or [kwargs.pop("func")], args[1:]

    def is_alive(job: Any) -> bool:
        is_done = getattr(job, "done", None) or getattr(job, "ready", None)
        return bool(is_done and not is_done() and own not in _TERMINATED)

    if isinstance(own, pool.ThreadPool):
        return work.start(lambda: submit(own, function, *args, **kwargs), is_alive, work)
    return work.start(lambda: _as_service(submit, own, _Carried(function, work), *args, **kwargs), is_alive, work)


def _as_service(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A pool's own threads and processes serve every test."""
    with service():
        return function(*args, **kwargs)


class _Carried:
    """Unpickles as the value itself, and makes the thread of another process that unpickles it work for its test."""

    def __init__(self, value: object, work: Work) -> None:
        self._state = (value, os.getpid(), work.call and (work.call.parent, work.call.attributes), work.id, work.strand)

    def __reduce__(self) -> tuple[Any, ...]:
        return _resume, self._state


def _resume(value: object, sender: int, call: Any, *ids: str) -> object:
    if os.getpid() != sender and emitter.pipeline():
        WORK.set(work := Work(call=call and Call(*call)))
        work.id, work.strand = ids
    return value


def _is_running(child: Any) -> bool:
    """Without taking its exit status, for which asyncio or another thread may be waiting."""
    with contextlib.suppress(ValueError, OSError):
        if isinstance(child, process.BaseProcess):
            return not multiprocessing.connection.wait([child.sentinel], 0)
        if child.returncode is None and hasattr(os, "waitid"):
            return os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
        return child.poll() is None
    return False
