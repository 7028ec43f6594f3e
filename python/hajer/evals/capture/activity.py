"""What can still run in a worker, and which of it a test must answer for."""

import asyncio
import math
import signal
import sys
from typing import Any

from hajer.evals.capture import loops
from hajer.evals.capture.children import has_children
from hajer.evals.capture.frames import runs_application
from hajer.evals.capture.queues import Items
from hajer.evals.capture.work import POOL_JOB, QUEUED_JOB, RUNNERS, Call, Work, monotonic
from hajer.tracing import internals


class Activity:
    """A snapshot. Work that hands over to other work while it is taken shows as one or the other."""

    def __init__(self) -> None:
        for runner, work in RUNNERS.copy().items():
            if not work.is_alive():
                RUNNERS.pop(runner, None)
        self.alive = RUNNERS.copy()
        waits = [(runner, work, work.waits_for) for runner, work in self.alive.items()]
        wakes_at = {
            runner: wait[1] if wait and not wait[0].is_set() and work.waits_for is wait else 0
            for runner, work, wait in waits
        }
        # All but what is provably idle for ever.
        self.running = {runner: work for runner, work in self.alive.items() if wakes_at[runner] < math.inf}
        self._wakes_at = min([_alarm_at(), *wakes_at.values()])

    def is_quiet(self, own_threads: set[int], until: float) -> bool:
        """A thread, task or child that was started unseen counts as running, and so does any greenlet."""
        if self._wakes_at < until or has_children() or "gevent.hub" in sys.modules:
            return False
        known_threads = own_threads | {getattr(runner, "ident", 0) for runner in self.alive}
        if (internals.thread_frames() or {}).keys() - known_threads:
            return False
        unseen_tasks = any(asyncio.all_tasks(loop) - self.alive.keys() for loop in loops.open_loops())
        return not (unseen_tasks or loops.callback_is_due)

    def survivors(self) -> list[str]:
        """The tests' work that has outlived its own test's watch, or that idles as a service does."""
        owned = ((runner, work, work.call.report) for runner, work in self.alive.items() if work.call)
        return [work.id for runner, work, report in owned if report.closed_ns or runner not in self.running]

    def leftovers(self) -> dict[Call | None, str]:
        """For each test that owns work which is still the application's, the oldest such work."""
        found: dict[Call | None, str] = {}
        loop_threads = {thread for loop, thread in loops.open_loops().items() if loop.is_running()}
        for runner, work in self.alive.items():
            in_line = work.queue.in_line() if work.queue else set()
            # A loop's tasks and timers speak for its thread.
            if (
                (work.owner or in_line)
                and getattr(runner, "ident", 0) not in loop_threads
                and self._counts(runner, work)
            ):
                found.setdefault(work.owner, f"{work.kind}, started at {work.line}," if work.line else work.kind)
                found = dict.fromkeys(in_line, QUEUED_JOB) | found
        return found

    def _counts(self, runner: Any, work: Work) -> bool:
        if runner not in self.running and isinstance((work.waits_for or [None])[0], Items):
            return False  # A consumer that waits for its next job has done the last.
        if work.by_application or work.kind == POOL_JOB or work.open_spans:
            return True
        return runs_application(runner, work.function)


def _alarm_at() -> float:
    seconds = signal.getitimer(signal.ITIMER_REAL)[0] if hasattr(signal, "getitimer") else 0
    return monotonic() + seconds if seconds else math.inf
