"""Placing by time the spans of a worker, and of its children, that no test owns."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from hajer.protocol import Origin
from hajer.receiver.trace import Call, Trace
from hajer.spans.model import ReceivedSpan

_MOST_STRAYS = 200_000
_OVERLAP = (
    "`{}` ran with no test's context while several tests were watched in one process, and may be this one's;"
    " set HAJER_EVAL_ISOLATE=1"
)
_SHARED = (
    "`{}` ran in work that one test started and that has not ended, while another test was running or watched;"
    " if that work serves every test, start it inside `with hajer.service():`"
)


class _Stray(NamedTuple):
    span: ReceivedSpan
    origin: Origin


class Timeline:
    """One process's calls, and the spans that may belong to any that was open when they began."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._strays: list[_Stray] = []
        self._claims: dict[str, frozenset[Call]] = {}

    def add(self, span: ReceivedSpan, origin: Origin) -> None:
        """With an owner in its origin, the span is that test's, unless the work that made it proves to be a service."""
        if len(self._strays) >= _MOST_STRAYS:
            self._strays = [stray for stray in self._strays if stray.span.tool]
        bisect.insort(self._strays, _Stray(span, origin), key=_start)

    def place(self, trace: Trace, call: Call) -> None:
        """It may be asked again: a span is given once."""
        report, strays = call.report, list(self._during(call))
        trees = {span.trace_id for span, origin in strays if not origin.owner and span.tool}
        for span, origin in strays:
            if origin.owner:
                if (
                    call.survivors
                    and call.survivors & origin.lineage
                    and self._latest_at(span).report.trace != origin.owner
                ):
                    trace.contest(span, _SHARED.format(span.name))
                continue
            # A heartbeat's spans are no test's. Those around a tool call are, and those that only the call can explain.
            awaited = span.start_ns <= (report.end_ns or 0) and (report.began_quiet or origin.lineage & {*report.fed})
            if (awaited or span.trace_id in trees) and call in (claims := self._claimants(span, origin)):
                if len(claims) == 1:
                    trace.add(span)
                elif span.tool:
                    trace.contest(span, _OVERLAP.format(span.name))

    def _during(self, call: Call) -> Iterator[_Stray]:
        first = bisect.bisect_left(self._strays, call.report.start_ns, key=_start)
        yield from self._strays[first : bisect.bisect_right(self._strays, _end(call), key=_start)]

    def _latest_at(self, span: ReceivedSpan) -> Call:
        return self.calls[bisect.bisect_right(self.calls, span.start_ns, key=lambda call: call.report.start_ns) - 1]

    def _claimants(self, span: ReceivedSpan, origin: Origin) -> frozenset[Call]:
        """A child works for the tests that wrote to it, and a thread for those that woke it."""
        if span.span_id not in self._claims:
            watched = [call for call in self.calls if call.report.start_ns <= span.start_ns <= _end(call)]
            feeders = [call for call in watched if origin.lineage & {*call.report.fed}]
            self._claims[span.span_id] = frozenset(feeders or watched)
        return self._claims[span.span_id]


def _start(stray: _Stray) -> int:
    return stray.span.start_ns


def _end(call: Call) -> int:
    return call.report.closed_ns or 2**64
