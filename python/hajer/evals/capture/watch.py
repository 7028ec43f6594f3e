"""A worker's calls: each is watched from its return until the process is quiet, or for the flush timeout."""

import _thread
import itertools
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from hajer.evals.capture.activity import Activity
from hajer.evals.capture.children import has_children
from hajer.evals.capture.loops import turn_loops
from hajer.evals.capture.recorder import Recorder
from hajer.evals.capture.work import CHILD, RUNNERS, Call, Work, current_owner, monotonic, time_ns
from hajer.protocol import HAS_STUBS
from hajer.tracing import internals
from hajer.tracing.ownership import WORK

_PROCESS_EVENTS = frozenset({"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"})
_TICK_SECONDS = 0.25
# Taken before gevent or eventlet can replace them.
_start_thread, _ident, _sleep = _thread.start_new_thread, _thread.get_ident, time.sleep


class Watch:
    def __init__(self, recorder: Recorder, seconds: float) -> None:
        self._recorder, self._seconds, self._lock = recorder, seconds, threading.RLock()
        # The watched calls in order, then the running one.
        self.calls = recorder.open_calls
        self._own_threads = {_ident()}
        self._fed_before: set[str] = set()
        # The calls whose work is running, and those of them that are past their deadline.
        self._busy: set[Call | None] = set()
        self._overdue: set[Call | None] = set()
        # Work that stood in line behind a later call or another test's work gets its time from when that ended.
        self._last_progress = 0.0
        self._ticking = self._has_started_process = False
        # Python audits even `id()`, and calls a function ten times as fast as a method.
        sys.addaudithook(lambda event, arguments: self._note_process(arguments) if event in _PROCESS_EVENTS else None)

    def become_a_worker(self) -> None:
        """In a fork, which has none of its template's threads or children."""
        self.calls, self._has_started_process = self._recorder.open_calls, False
        for thread in [each for each in RUNNERS.copy() if isinstance(each, threading.Thread) and not each.is_alive()]:
            RUNNERS.pop(thread, None)
        WORK.set(None)

    def begin(self, call: Call) -> None:
        with self._lock:
            self._fed_before.update(self.calls[-1].report.fed if self.calls else ())
            call.report.start_ns, call.report.began_quiet = time_ns(), self._is_quiet(Activity())
            self.calls.append(call)
            if len(self.calls) > 1 or not call.report.began_quiet:
                self._recorder.send([call])
        WORK.set(Work(call=call))

    def end(self, call: Call) -> None:
        WORK.set(None)
        turn_loops(0)
        with self._lock:
            call.report.end_ns, self._last_progress = time_ns(), monotonic()
            call.deadline = self._last_progress + self._seconds
            self._check(between_calls=True)
            if not call.report.closed_ns:
                self._recorder.send([call])
                self._ticking = self._ticking or bool(self.in_own_thread(self._tick))

    def pass_time(self, seconds: float) -> None:
        turn_loops(seconds)
        with self._lock:
            self._check(between_calls=True)

    def must_wait(self) -> bool:
        """Whether what a new call does could not be told from what the watched ones set going."""
        with self._lock:
            if not self.calls or self._overdue or self._recorder.wire.told_to_isolate:
                return bool(self.calls)
            last = self.calls[-1].report
        # What a test left running may prove to serve the next, and must by then have given up its stubs.
        has_stubs = HAS_STUBS in os.environ
        first_fed = set(last.fed) - self._fed_before
        return any(
            first_fed & {work.id, *work.ancestors}
            or (last.began_quiet and not work.owner)
            or (has_stubs and work.owner)
            for work in Activity().running.values()
        )

    def in_own_thread(self, function: Callable[[], object]) -> int:
        def run() -> None:
            self._own_threads.add(_ident())
            function()
            self._own_threads.remove(_ident())

        return _start_thread(run, ())

    def _is_quiet(self, activity: Activity, until: float = math.inf) -> bool:
        # Tools with no owner may come from a process that a child left behind.
        may_have_daemon = self._has_started_process and self._recorder.wire.told_to_isolate
        return not may_have_daemon and activity.is_quiet(self._own_threads, until)

    def _check(self, *, between_calls: bool) -> None:
        """Only the thread that turns the loops, between calls, can see that the process is quiet."""
        activity, now = Activity(), monotonic()
        quiet = between_calls and self._is_quiet(activity)
        if between_calls and not quiet and self.calls:
            # What sleeps past the deadline, and would then become a service, is not worth waiting for.
            quiet = self._is_quiet(activity, self.calls[-1].deadline) and not activity.leftovers()
        was_busy, self._busy = self._busy, {work.owner for work in activity.running.values()}
        for call in filter(None, was_busy - self._busy):
            if not (call.work_has_ended or call.report.closed_ns):
                call.work_has_ended, self._last_progress = True, now
        if not self.calls or not (quiet or now >= self.calls[0].deadline):
            return
        # A child's own children cannot be seen, so a call that started one is watched to the end.
        due = [call for call in self.calls if now >= call.deadline or (quiet and not call.report.started_process)]
        leftovers = {} if quiet else activity.leftovers()
        waited_out = self.calls[-1].report.end_ns and now >= self._last_progress + self._seconds
        self._overdue = set() if waited_out else leftovers.keys() & due
        # In order, since a later test must know whether an earlier one's work proves to be a service.
        if over := list(itertools.takewhile(lambda call: call not in self._overdue, due)):
            self._close(over, leftovers, activity)

    def _close(self, calls: list[Call], leftovers: dict[Call | None, str], activity: Activity) -> None:
        children = has_children() or any(work.kind == CHILD for work in activity.running.values())
        for call in calls:
            report = call.report
            report.closed_ns, report.leftover, report.has_children = time_ns(), leftovers.get(call), children
            report.sdk_disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
            if internals.CAPTURE in internals.lost:
                report.problem = "Hajer cannot follow this version of Python or OpenTelemetry; upgrade Hajer"
            if not report.leftover:
                call.released_at = 0
        self._recorder.send([*calls, *{*self.calls[-1:]} - {*calls}], activity.survivors())
        self.calls[:] = [call for call in self.calls if not call.report.closed_ns]

    def _tick(self) -> None:
        """Ends watches during a later call, which may be long, and shows the receiver that the process lives."""
        while True:
            _sleep(_TICK_SECONDS)
            with self._lock:
                self._check(between_calls=False)
                self._recorder.send(self.calls[-1:])
                if not self.calls:
                    self._ticking = False
                    return

    def _note_process(self, arguments: tuple[Any, ...]) -> None:
        # The model SDKs run uname for their headers, through the platform module.
        if arguments[:1] != ("uname",):
            self._has_started_process = True
            if call := current_owner():
                call.report.started_process = call.report.reached_out = True
