"""Every test's trace, and the way from a span to the right one."""

import math
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hajer.protocol import (
    CHILD_ORIGIN,
    ORIGIN,
    UNBOUND,
    Delivery,
    End,
    Grade,
    Origin,
    Report,
    Sight,
    StubQuestion,
    StubReply,
    TracedTool,
)
from hajer.receiver.placement import Timeline
from hajer.receiver.sight import Listed, sight_of
from hajer.receiver.state import Conditions, assess
from hajer.receiver.trace import Call, Phase, Sender, Trace
from hajer.spans.model import ReceivedSpan

_MOST_UNKNOWN_TRACES = 10_000
_SENDER_KEYS = ("service.name", "service.instance.id", "process.pid")
_UNOWNED = (
    "[E_STUB_UNKNOWN] {} was called by work that may serve several tests, and was not run; start what serves them all"
    " inside `with hajer.service():`, and set HAJER_EVAL_ISOLATE=1"
)


class Reading(NamedTuple):
    spans: list[ReceivedSpan]
    contested: list[tuple[ReceivedSpan, str]]
    problem: str | None


class TraceStore:
    """Safe from any thread."""

    def __init__(self, flush_seconds: float, *, isolates: bool = False) -> None:
        # Whether workers must serve no new test while one is watched. It is learnt from a tool span with no owner.
        self.isolates = isolates
        self.heard_grpc = False
        self._flush_seconds, self._lock = flush_seconds, threading.Lock()
        self._tests: dict[str, Trace] = {}
        # Spans may outrun the news that their test began.
        self._unknown: OrderedDict[str, Trace] = OrderedDict()
        self._timelines: defaultdict[str, Timeline] = defaultdict(Timeline)
        self._senders: defaultdict[object, Sender] = defaultdict(Sender)
        self._heard_at: dict[str, float] = {}
        self._tools: defaultdict[str, list[TracedTool]] = defaultdict(list)
        # The work that called a tool where a later test might have been the cause.
        self._tool_makers: set[str] = set()
        self._refusal: tuple[float, str] | None = None

    def begin(self, trace_id: str) -> Trace:
        with self._lock:
            return self._test(trace_id)

    def end(self, trace: Trace, message: End) -> None:
        with self._lock:
            trace.end, trace.active_at = message, time.monotonic()
            for id in message["parents"]:  # The engine may have exported them here too.
                trace.application_spans -= trace.spans.pop(id, None) is not None

    def add_from_engine(self, trace: Trace, spans: Iterable[ReceivedSpan], source: str) -> None:
        with self._lock:
            for span in spans:
                if source == "fetched":
                    _add_remote(trace, span, self._sender(source, is_prompt=True))
                else:
                    trace.add(span, by_application=source == "application" or span.tool is not None)

    def add_exported(self, spans: Iterable[ReceivedSpan], *, is_prompt: bool) -> None:
        """Spans that came over OTLP."""
        with self._lock:
            for span in spans:
                origin = _origin(span.attributes.pop(CHILD_ORIGIN, None))
                # The app's own exporter repeats what its process has delivered.
                if ORIGIN not in span.attributes:
                    key = repr([span.attributes.get(key) for key in _SENDER_KEYS])
                    self._route(span, origin, self._sender(key, is_prompt=is_prompt or bool(origin)), is_child=True)

    def deliver(self, delivery: Delivery) -> None:
        """Raises TypeError, KeyError or ValueError for one that is malformed."""
        process, survivors = delivery["process"], frozenset(delivery["survivors"])
        spans = [ReceivedSpan(*fields) for fields in delivery["spans"]]
        with self._lock:
            self._heard_at[process] = time.monotonic()
            self._tools[process] += delivery["tools"]
            for fields in delivery["reports"]:
                self._note_report(process, Report(**fields), survivors)
            for span in spans:
                span.attributes.pop(CHILD_ORIGIN, None)
                origin = _origin(span.attributes.pop(ORIGIN, None)) or Origin(process)
                is_child = origin.process != process
                continues_trace = is_child and not (origin.work and origin.owner == span.trace_id)
                self._route(span, origin, self._sender(process, is_prompt=True) if continues_trace else None, is_child)
            self.isolates |= not survivors.isdisjoint(self._tool_makers)

    def lose_process(self, process: str) -> None:
        with self._lock:
            for call in self._timelines[process].calls:
                if call.report.is_job:
                    call.report.end_ns = call.report.closed_ns = call.report.closed_ns or time.time_ns()
                elif not call.report.closed_ns:
                    self._tests[call.report.trace].refuse(
                        "its worker crashed, was stopped for a later test's time limit, or lost its connection while"
                        " this test was watched; fix the test that stopped it"
                    )

    def lose_export(self, cause: str) -> None:
        """Spans were dropped unread, so any open trace that involves another process may lack them."""
        self._refusal = (time.monotonic(), cause)

    def calls_have_ended(self, spans: Iterable[ReceivedSpan]) -> bool:
        with self._lock:
            return all(trace.end for span in spans if (trace := self._tests.get(span.trace_id)))

    def grade(self, trace: Trace, asked: Grade) -> Reading | None:
        """None while the trace is watched."""
        with self._lock:
            if trace.state.phase in (Phase.OPEN, Phase.WATCHED) and asked["need"] != "untraced":
                if all(report.closed_ns for report in trace.reports):
                    self._gather(trace)
                state = assess(
                    trace,
                    asked,
                    Conditions(time.monotonic(), self._flush_seconds, self._refusal, self.heard_grpc, self._heard_at),
                )
                trace.state = trace.state if trace.problem else state
                if trace.state.phase is Phase.WATCHED:
                    return None
            return Reading(list(trace.spans.values()), list(trace.contested.values()), trace.problem)

    def stub_for(self, question: StubQuestion) -> StubReply:
        with self._lock:
            owners = [self._tests[id] for id in (question["named"], question["owner"]) if id in self._tests]
            traces = [trace for trace in owners if not _is_over(trace)][:1]
            if not traces:
                # Work that outlived its test's watch is a service, or else may be either test's.
                left = [trace for trace in owners if any(report.leftover for report in trace.reports)]
                traces = list(dict.fromkeys([*self._claimants(question), *left]))
            stubs = [trace.stubs for trace in traces if trace.stubs]
            if len(traces) == 1 or not stubs:
                return stubs[0].reply(question) if stubs else {}
            if not any(each.stubs_any(question["names"]) for each in stubs):
                return {}
            # Any of them may have been the one to get the exception.
            problem = _UNOWNED.format(question["names"][0])
            for trace in traces:
                if trace.stubs:
                    trace.stubs.refuse(problem)
                else:
                    trace.refuse(problem)
            return {"refusal": problem}

    def whose(self, owner: str, parent: str) -> str:
        """The trace for which a process acts. A worker's child that outlives its test serves the one that runs."""
        with self._lock:
            if not parent or (owner in self._tests and not _is_over(self._tests[owner])):
                return owner
            running = [call.report.trace for call in self._timelines[parent].calls[-1:] if not call.report.closed_ns]
            return next(iter(running), owner)

    def stub_problems(self, trace: Trace, spans: Sequence[ReceivedSpan]) -> list[str]:
        with self._lock:
            if not trace.stubs:
                return []
            tools = [tool for process, _ in trace.calls for tool in self._tools[process]]
            trace.stubs.learn([name for tool in tools for name in (tool["name"], *tool["aliases"])])
            return list(trace.stubs.problems(spans))

    def _claimants(self, question: StubQuestion) -> list[Trace]:
        """For a call with no test's context: the tests that its worker runs or watches, or else the last."""
        reports = [call.report for call in self._timelines[question["worker"]].calls]
        ids = (
            question["open"]
            or [each.trace for each in reports if not each.closed_ns]
            or [each.trace for each in reports[-1:]]
        )
        return [self._tests[id] for id in dict.fromkeys(ids) if id in self._tests]

    def sight(self, trace: Trace, spans: Sequence[ReceivedSpan], listed: Listed) -> Sight:
        with self._lock:
            processes = dict.fromkeys(process for process, _ in trace.calls)
            return sight_of(trace, spans, (tool for process in processes for tool in self._tools[process]), listed)

    def read(self, trace: Trace) -> Reading:
        with self._lock:
            return Reading(list(trace.spans.values()), [], trace.problem)

    def take(self, trace: Trace, *, at_last: bool = False) -> list[ReceivedSpan]:
        """The spans that were not taken before. The store lets go of them."""
        with self._lock:
            if at_last or all(report.closed_ns for report in trace.reports):
                self._gather(trace)
            spans, trace.spans = trace.spans, {}
            trace.taken.update(spans)
            return list(spans.values())

    def _gather(self, trace: Trace) -> None:
        # With no binding, as when the decorator was forgotten, all that the call did is the test's.
        for span in () if any(report.bound for report in trace.reports) else trace.unbound:
            trace.add(span)
        trace.unbound = []
        for call in trace.calls.values():
            self._timelines[call.process].place(trace, call)

    def _note_report(self, process: str, report: Report, survivors: frozenset[str]) -> None:
        trace = self._test(report.trace)
        if not (call := trace.calls.get((process, report.start_ns))):
            call = trace.calls[process, report.start_ns] = Call(process, report)
            self._timelines[process].calls.append(call)
            trace.active_at = time.monotonic()
        if report.propagations > call.report.propagations:
            trace.active_at = time.monotonic()
        call.report, call.reported_at, call.survivors = report, time.monotonic(), survivors

    def _route(self, span: ReceivedSpan, origin: Origin | None, sender: Sender | None, is_child: bool) -> None:
        named = self._tests.get(span.trace_id)
        if origin and origin.work == UNBOUND:
            self._test(origin.owner).unbound.append(span)
        elif not origin or (named and (sender or span.trace_id != origin.owner)):
            _add_remote(named or self._unknown_trace(span.trace_id), span, sender)
        elif origin.owner and not _is_released(owner := self._test(origin.owner), span, origin):
            owner.add(span)
            is_deferred = any(span.start_ns > (report.end_ns or math.inf) for report in owner.reports)
            if (is_child or is_deferred) and span.tool:
                self._tool_makers |= origin.lineage
                self._timelines[origin.process].add(span, origin)
        else:
            self._timelines[origin.process].add(span, origin._replace(owner=""))
            self.isolates |= span.tool is not None

    def _sender(self, key: object, *, is_prompt: bool) -> Sender:
        self._senders[key].is_prompt |= is_prompt
        return self._senders[key]

    def _test(self, trace_id: str) -> Trace:
        if trace_id not in self._tests:
            self._tests[trace_id] = self._unknown.pop(trace_id, Trace(trace_id))
        return self._tests[trace_id]

    def _unknown_trace(self, trace_id: str) -> Trace:
        if trace_id not in self._unknown and len(self._unknown) >= _MOST_UNKNOWN_TRACES:
            self._unknown.popitem(last=False)
        return self._unknown.setdefault(trace_id, Trace(trace_id))


def _is_over(trace: Trace) -> bool:
    return bool(trace.end and trace.reports) and all(report.closed_ns for report in trace.reports)


def _origin(text: object) -> Origin | None:
    return Origin(*text.split(":")[:3]) if isinstance(text, str) else None


def _add_remote(trace: Trace, span: ReceivedSpan, sender: Sender | None) -> None:
    trace.add(span)
    if sender:
        trace.remote[span.span_id] = sender


def _is_released(owner: Trace, span: ReceivedSpan, origin: Origin) -> bool:
    """A child that a library started during a test, and that outlived its watch, has become a service."""
    return any(
        origin.lineage & call.survivors
        and not call.report.leftover
        and span.start_ns > (call.report.closed_ns or math.inf)
        for call in owner.calls.values()
    )
