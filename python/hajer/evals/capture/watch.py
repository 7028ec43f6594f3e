"""A worker's calls: each is watched from its return until the process is quiet, or for the flush timeout."""

import _thread
import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from hajer.evals.capture.children import Children, has_children
from hajer.evals.capture.frames import runs_application
from hajer.evals.capture.loops import follow_loops, open_loops, turn_loops
from hajer.evals.capture.queues import Items, follow_queues
from hajer.evals.capture.recorder import Recorder
from hajer.evals.capture.threads import follow_threads
from hajer.evals.capture.work import CHILD, POOL_JOB, Call, Work, current_owner, monotonic, survey, time_ns
from hajer.tracing import internals
from hajer.tracing.ownership import WORK

_PROCESS_EVENTS = frozenset({"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"})
# Taken before gevent or eventlet can replace them.
_start_thread, _ident, _sleep = _thread.start_new_thread, _thread.get_ident, time.sleep


class Watch:
    def __init__(self, recorder: Recorder, seconds: float) -> None:
        self._recorder, self._seconds, self.calls = recorder, seconds, recorder.open_calls
        self._lock, self._own_threads, self.children = threading.RLock(), {_ident()}, Children(recorder.process)
        self._fed_before: set[str] = set()
        # The calls whose work is running, those of them that are past their deadline, and when one's work last ended.
        self._busy: set[Call | None] = set()
        self._overdue: set[Call | None] = set()
        self._progress, self._ticking, self._has_started_process = 0.0, False, False
        for follow in (follow_threads, follow_queues, follow_loops):
            follow()
        sys.addaudithook(self._audit)

    def begin(self, call: Call) -> None:
        self.children.restore_environment()
        with self._lock:
            self._fed_before.update(self.calls[-1].report.fed if self.calls else ())
            call.report.start_ns, call.report.began_quiet = time_ns(), self._is_quiet(*survey())
            self.calls.append(call)
            if self.calls[1:] or not call.report.began_quiet:
                self._recorder.send([call])
        WORK.set(Work(call=call))

    def end(self, call: Call) -> None:
        WORK.set(None)
        turn_loops(0)
        with self._lock:
            call.report.end_ns, self._progress = time_ns(), monotonic()
            call.deadline = self._progress + self._seconds
            self._check(between_calls=True)
            if not call.report.closed_ns:
                self._recorder.send([call])
                self._ticking = self._ticking or bool(self.in_own_thread(self._tick))

    def pass_time(self, seconds: float) -> None:
        """Between calls. Only the thread that turns the loops can see that the process is quiet."""
        turn_loops(seconds)
        with self._lock:
            self._check(between_calls=True)

    def must_wait(self) -> bool:
        """Whether what a new call does could not be told from what the watched ones set going."""
        if not (last := self.calls[-1:]) or self._overdue or self._recorder.wire.told_to_isolate:
            return bool(last)
        first_fed, began_quiet = set(last[0].report.fed) - self._fed_before, last[0].report.began_quiet
        return any(work.id in first_fed or (began_quiet and not work.owner) for work in survey()[1].values())

    def in_own_thread(self, function: Callable[[], object]) -> int:
        def run() -> None:
            self._own_threads.add(_ident())
            function()
            self._own_threads.remove(_ident())

        return _start_thread(run, ())

    def _is_quiet(self, alive: dict[Any, Work], running: dict[Any, Work]) -> bool:
        threads = self._own_threads | {getattr(runner, "ident", None) for runner in alive}
        return not (
            running
            or (internals.thread_frames() or {}).keys() - threads
            or any(asyncio.all_tasks(loop) - alive.keys() for loop in open_loops())
            or has_children()
            or (self._has_started_process and self._recorder.wire.told_to_isolate)
            or "gevent.hub" in sys.modules
        )

    def _check(self, *, between_calls: bool) -> None:
        alive, running = survey()
        quiet, now = between_calls and self._is_quiet(alive, running), monotonic()
        # Work that stood in line behind a later call, or behind another test's work, gets its time once that has ended.
        was_busy, self._busy = self._busy, {work.owner for work in running.values()}
        for call in filter(None, was_busy - self._busy):
            if not (call.work_has_ended or call.report.closed_ns):
                call.work_has_ended, self._progress = True, now
        if not self.calls or not (quiet or now >= self.calls[0].deadline):
            return
        leftovers = {} if quiet else dict(_leftovers(alive, running))
        # A child's own children cannot be seen, so a call that started one is watched to the end.
        due = [call for call in self.calls if now >= call.deadline or (quiet and not call.report.started_process)]
        waited_out = self.calls[-1].report.end_ns and now >= self._progress + self._seconds
        self._overdue = set() if waited_out else leftovers.keys() & due
        over = [call for call in due if call not in self._overdue]
        for call in over:
            call.report.closed_ns, call.report.leftover = time_ns(), leftovers.get(call)
            call.report.has_children = has_children() or any(work.kind == CHILD for work in running.values())
            call.report.sdk_disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
            call.released_at = call.released_at if call.report.leftover else 0
            if internals.CAPTURE in internals.lost:
                call.report.problem = "Hajer cannot follow this version of Python or OpenTelemetry; upgrade Hajer"
        survivors = [work.id for work in alive.values() if work.call] + [w.strand for w in running.values() if w.call]
        self._recorder.send(over and [*over, *self.calls[-1:]], survivors)
        self.calls[:] = [call for call in self.calls if not call.report.closed_ns]

    def _tick(self) -> None:
        """Ends watches during a later call, which may be long, and shows the receiver that the process lives."""
        while True:
            _sleep(0.25)
            with self._lock:
                self._check(between_calls=False)
                self._recorder.send(self.calls[-1:])
                if not self.calls:
                    self._ticking = False
                    return

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # The model SDKs run uname for their headers, through the platform module.
        if event in _PROCESS_EVENTS and arguments[:1] != ("uname",):
            self._has_started_process = True
            if call := current_owner():
                call.report.started_process = True


def _leftovers(alive: dict[Any, Work], running: dict[Any, Work]) -> Iterator[tuple[Call | None, str]]:
    """Each test that owns work which is still the application's, and what that work is, the oldest last."""
    loop_threads = {thread for loop, thread in open_loops().items() if loop.is_running()}
    for runner, work in reversed(alive.items()):
        in_line = work.queue.owners() if work.queue and not work.queue.is_pool else set()
        # A loop's tasks and timers speak for its thread, and a consumer that waits for its next job has done the last.
        rests = runner not in running and isinstance((work.waits_for or (None,))[0], Items)
        if rests or not (work.owner or in_line) or getattr(runner, "ident", None) in loop_threads:
            continue
        by_application = work.by_application and not work.consumer
        if by_application or work.kind == POOL_JOB or work.open_spans or runs_application(runner, work.function):
            yield from ((call, "a queued job") for call in in_line)
            yield work.owner, f"{work.kind}, started at {work.line}," if work.line else work.kind
