"""One test's trace, and whether it is whole, open or broken."""

import time
from collections.abc import Iterable
from typing import Any

from hajer.spans.model import ReceivedSpan

MAX_SPANS = 100_000
# Server and consumer spans have their parent in another process, and so does any span with this flag.
_ENTRY_KINDS = (2, 5)
_REMOTE_PARENT = 0x200


class Trace:
    def __init__(self, id: str = "") -> None:
        self.id = id
        self.spans: dict[str, ReceivedSpan] = {}
        # Ids of the spans already handed to the payload, and of the engine's own.
        self.taken: set[str] = set()
        self.engine_ids: set[str] = set()
        # The parents that other processes' spans name, and whether the process that named one also made it.
        self.parents: dict[str, bool] = {}
        self.bindings: dict[str, bool] = {}
        # What the Python worker saw of each attempt at the call.
        self.reports: list[dict[str, Any]] = []
        self.loss: str | None = None
        self.has_application_span = False
        self.has_remote_span = False
        self.cached = False
        # Whether the suite fetches its spans from a `tracing.provider`.
        self.fetched = False
        self.ended_at: float | None = None
        self.graded = False
        self.doubted: str | None = None
        self.late = 0

    def add(self, spans: Iterable[ReceivedSpan], *, remote: bool, application: bool = True) -> None:
        for span in spans:
            known = self.spans.get(span.span_id)
            if known and not known.end_ns:
                self.spans[span.span_id] = span
            if known or span.span_id in self.taken or (remote and span.span_id in self.engine_ids):
                continue
            if len(self.spans) + len(self.taken) >= MAX_SPANS:
                self.loss = self.loss or f"it has over {MAX_SPANS:,} spans; emit fewer"
                return
            self.spans[span.span_id] = span
            self.has_application_span |= application
            self.has_remote_span |= remote
            if remote and span.parent_span_id and span.trace_id == self.id:
                self.parents[span.parent_span_id] = span.kind not in _ENTRY_KINDS and not span.flags & _REMOTE_PARENT
            self.late += self.graded

    def end(self, reports: list[dict[str, Any]], *, cached: bool, fetched: bool) -> None:
        self.fetched = fetched
        self.ended_at, self.reports, self.cached = time.monotonic(), reports, cached
        self.loss = self.loss or next(filter(None, (report.get("problem") for report in reports)), None)

    @property
    def is_whole(self) -> bool:
        """The binding closed, its spans arrived, and no trace context left the process."""
        return bool(self.reports) and all(report.get("bound") and not report["escaped"] for report in self.reports)

    @property
    def propagated(self) -> bool:
        return any(report.get("propagated") for report in self.reports)

    @property
    def has_evidence(self) -> bool:
        return self.has_application_span or any(self.bindings.values())

    @property
    def missing_parents(self) -> set[str]:
        """Spans end inside out, so one whose parent is missing means that more are coming."""
        return self.parents.keys() - self.spans.keys() - self.engine_ids

    @property
    def has_gaps(self) -> bool:
        return not all(self.bindings.values()) or bool(self.missing_parents)

    @property
    def lacks_a_known_span(self) -> bool:
        """A gateway may name a parent that it never exports. A service that exports its spans should not."""
        return any(self.parents[parent] for parent in self.missing_parents)

    def doubt(self) -> str | None:
        """What an open trace, which is graded all the same, may still lack."""
        if self.missing_parents:
            return "a span's parent never arrived"
        if not self.has_remote_span and self.propagated:
            return "the trace's context was sent to another process, and no span came back"
        return None

    def problem(self) -> str | None:
        """Why the trace may not be graded, with the fix. Asked once an open trace has had time to settle."""
        if self.loss:
            cause = self.loss
        elif not all(self.bindings.values()):
            cause = "its binding sent some spans and never closed; let the `hajer.evals.bind` block finish"
        elif self.lacks_a_known_span and not self.is_whole:
            cause = (
                "a service sent a span but not its parent; have it export sooner, or raise HAJER_TRACE_FLUSH_TIMEOUT_MS"
            )
        elif self.fetched and not self.has_remote_span and (self.propagated or not self.has_evidence):
            cause = (
                "the suite's tracing.provider returned no span of it; check its endpoint, or raise tracing.queryDelay"
            )
        elif self.has_evidence:
            return None
        elif self.cached:
            cause = "the response came from the cache, so the app did not run; leave out --cache"
        elif self.reports:
            cause = (
                "the provider bound no test and emitted no span; decorate it with @hajer.evals.provider,"
                " and install Hajer with its `evals` extra in the provider's Python"
            )
        else:
            cause = (
                "no span of the application arrived; have it continue the `traceparent` it is given and export OTLP"
                " to the receiver on 127.0.0.1 (HAJER_EVAL_OTLP_PORT), with tracing on and a short batch delay"
            )
        return f"[E_TRACE_BROKEN] the trace cannot be graded: {cause}"
