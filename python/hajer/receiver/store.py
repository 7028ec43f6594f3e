"""Every test's trace, and the spans that have found no test yet."""

import itertools
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from hajer.receiver.trace import Trace
from hajer.spans.model import ReceivedSpan

_WORKER = "hajer.eval.worker"
_MAX_STRAYS = 10_000
# How long an open trace waits to hear from the process that its context went to.
_ESCAPED_SECONDS = 0.5


class Patience(NamedTuple):
    """promptfoo's own polling, and how long a test that needs its trace waits for a span that must exist."""

    polls: int
    stable_polls: int
    poll_seconds: float
    missing_span_seconds: float | None


class TraceStore:
    """Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tests: dict[str, Trace] = {}
        # Traces of no known test. Spans may outrun the news that their test began.
        self._strays: OrderedDict[str, Trace] = OrderedDict()
        # Spans of a worker's child processes, until the worker says which test it was serving; and its recent calls.
        self._children: defaultdict[str, list[ReceivedSpan]] = defaultdict(list)
        self._calls: defaultdict[str, list[tuple[int, int, Trace]]] = defaultdict(list)
        self._silent_traces = 0

    def begin(self, trace_id: str) -> Trace:
        with self._lock:
            return self._tests.setdefault(trace_id, self._strays.pop(trace_id, Trace(trace_id)))

    def add(self, spans: Iterable[ReceivedSpan], binding: dict[str, Any] | None = None) -> None:
        with self._lock:
            if binding:
                trace = self._trace(binding["trace"])
                trace.bindings[binding["id"]] = bool(binding["closed"])
                trace.loss = trace.loss or binding["problem"]
            for (trace_id, worker), group in itertools.groupby(spans, _source):
                if worker and not binding and trace_id not in self._tests:
                    self._place(worker, group)
                else:
                    self._trace(trace_id).add(group, remote=not binding)

    def lose_spans(self, cause: str) -> None:
        """Spans were dropped unread, so any test that is not graded yet may lack them."""
        with self._lock:
            for trace in self._tests.values():
                if not trace.graded:
                    trace.loss = trace.loss or f"{cause} while it was open; export smaller batches"

    def end(self, trace: Trace, reports: list[dict[str, Any]], *, cached: bool, fetched: bool) -> None:
        with self._lock:
            trace.end(reports, cached=cached, fetched=fetched)
            for report in reports:
                self._calls[report["worker"]].append((int(report["startNs"]), int(report["endNs"]), trace))
                self._place(report["worker"], self._children.pop(report["worker"], []))

    def add_local(self, trace: Trace, span: ReceivedSpan, *, remote: bool, application: bool) -> None:
        """A span that the engine made or fetched."""
        with self._lock:
            trace.add([span], remote=remote, application=application)

    def settle(self, trace: Trace, patience: Patience) -> None:
        """Wait as promptfoo does, until the count stops changing, and longer while spans are plainly missing."""
        start, count, stable = time.monotonic(), len(trace.spans), 1
        for polls in itertools.count(1):
            with self._lock:
                waited = time.monotonic() - start
                settled = stable >= patience.stable_polls
                if patience.missing_span_seconds is not None:
                    # An app that has kept silent four times will not be waited for in every test.
                    if not trace.has_evidence and self._silent_traces < 4:
                        if waited < patience.missing_span_seconds:
                            settled, polls = False, 0
                        else:
                            self._silent_traces += 1
                    if trace.lacks_a_known_span and waited < patience.missing_span_seconds:
                        polls = 0
                    unheard = not trace.has_remote_span and waited < _ESCAPED_SECONDS
                    settled = settled and not unheard and not trace.has_gaps
                if trace.has_evidence:
                    self._silent_traces = 0
                if settled or polls >= patience.polls or trace.loss:
                    trace.doubted = trace.doubt() if patience.missing_span_seconds else None
                    return
            time.sleep(patience.poll_seconds)
            stable, count = (stable + 1 if len(trace.spans) == count else 1), len(trace.spans)

    def read(self, trace: Trace, *, grading: bool) -> tuple[list[ReceivedSpan], str | None]:
        """The spans so far, and why they may not be graded."""
        with self._lock:
            trace.graded |= grading
            return list(trace.spans.values()), trace.problem()

    def take(self, trace: Trace) -> list[ReceivedSpan]:
        """The spans that were not taken before. The store lets go of them."""
        with self._lock:
            spans, trace.spans = trace.spans, {}
            trace.taken.update(spans)
            return list(spans.values())

    def _trace(self, trace_id: str) -> Trace:
        if trace := self._tests.get(trace_id):
            return trace
        if trace_id not in self._strays and len(self._strays) >= _MAX_STRAYS:
            self._strays.popitem(last=False)
        return self._strays.setdefault(trace_id, Trace(trace_id))

    def _place(self, worker: str, spans: Iterable[ReceivedSpan]) -> None:
        """Give each span to its own trace if that is a test's, else to the call during which it started."""
        calls = self._calls[worker]
        for span in spans:
            start, end, trace = next((call for call in reversed(calls) if call[0] <= span.start_ns), (0, 0, None))
            if own := self._tests.get(span.trace_id):
                own.add([span], remote=True)
            elif trace and start <= span.start_ns <= end:
                trace.add([span], remote=True)
            elif not calls or span.start_ns > calls[-1][1]:
                self._children[worker].append(span)


def _source(span: ReceivedSpan) -> tuple[str, str | None]:
    worker = span.attributes.pop(_WORKER, None)
    return span.trace_id, worker if isinstance(worker, str) else None
