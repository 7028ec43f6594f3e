"""Flushing a multiprocessing.Pool's worker, which leaving the pool's `with` block ends by SIGTERM.

A Python signal handler waits for any long C call to return, so one that was always set could make `terminate()`
hang on a busy worker. This one is set only from a job's result until the next job.
"""

import contextlib
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

# A signal that lands just before a wait begins is handled only when that wait ends.
_WAIT_SECONDS = 0.5
_LONGEST_SENTINEL = 16


def flush_when_terminated(flush: Callable[[], None]) -> bool:
    """False when this process is not, or not yet, running a pool's jobs."""
    pool = sys.modules.get("multiprocessing.pool")
    if not pool or sys.platform == "win32" or not sys.modules["multiprocessing"].current_process().daemon:
        return False
    frame: FrameType | None = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame and frame.f_code is not pool.worker.__code__:
        frame = frame.f_back
    if frame is None:
        return False
    # Queues of another kind, or of a later Python, are left as they are.
    with contextlib.suppress(AttributeError, KeyError):
        _Idle(flush, frame.f_locals["inqueue"], frame.f_locals["outqueue"])
    return True


class _Idle:
    """Stands in for the lock of the worker's queue of jobs, and for its two pipes' methods."""

    def __init__(self, flush: Callable[[], None], jobs: Any, results: Any) -> None:
        self._flush, self._lock, self._reader = flush, jobs._rlock, jobs._reader
        self._receive, self._send = jobs._reader.recv_bytes, results._writer.send_bytes
        jobs._rlock, jobs._reader.recv_bytes, results._writer.send_bytes = self, self._next_job, self._send_result

    def __enter__(self) -> None:
        while not self._lock.acquire(timeout=_WAIT_SECONDS):
            pass

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _send_result(self, result: bytes) -> None:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._terminate)
        self._send(result)

    def _next_job(self) -> Any:
        while not self._reader.poll(_WAIT_SECONDS):
            pass
        job = self._receive()
        # None tells the worker to exit, and SIGTERM follows it.
        is_last = len(job) <= _LONGEST_SENTINEL and pickle.loads(job) is None
        if not is_last and signal.getsignal(signal.SIGTERM) == self._terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        return job

    def _terminate(self, number: int, _: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        try:
            self._flush()
        finally:
            signal.raise_signal(number)
