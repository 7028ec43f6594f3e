"""One test's trace: its spans, what is known of the call that made it, and its state."""

import enum
import functools
import json
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from hajer.conventions import SERVICE_TOOLS
from hajer.protocol import End, Report, TracedTool
from hajer.receiver.stubs import Stubs
from hajer.spans.model import ReceivedSpan

MAX_SPANS = 100_000
REFUSAL = "[E_TRACE_BROKEN] the trace cannot be graded: "


class Phase(enum.Enum):
    OPEN = "the call is running, or nobody has asked for its trace"
    WATCHED = "more spans may come"
    WHOLE = "graded"
    INCOMPLETE = "graded, although a service that was given its context sent nothing"
    BROKEN = "it may not be graded"
    OVERTAKEN = "graded, and then a span came that the verdict should have seen"


class State(NamedTuple):
    phase: Phase
    cause: str = ""


@dataclass(eq=False)
class Sender:
    """A process, other than the test's worker, that sends spans."""

    # Whether it is known to send them within moments. OpenTelemetry's default is a batch every five seconds.
    is_prompt: bool = False


@dataclass(eq=False)
class Call:
    """One attempt at the provider's call, or one `bind` block, as its process last reported it."""

    process: str
    report: Report
    reported_at: float = field(default_factory=time.monotonic)
    # The ids of the process's surviving work when the watch was over.
    survivors: frozenset[str] = frozenset()


class Trace:
    def __init__(self, id: str = "") -> None:
        self.id, self.state = id, State(Phase.OPEN)
        self.spans: dict[str, ReceivedSpan] = {}
        # The ids of the spans already handed to the payload.
        self.taken: set[str] = set()
        # Tool calls that may be this test's or another's, each with the reason.
        self.contested: dict[str, tuple[ReceivedSpan, str]] = {}
        # Spans from outside the provider's `bind` block. They count if it turns out to have none.
        self.unbound: list[ReceivedSpan] = []
        self.calls: dict[tuple[str, int], Call] = {}
        # The spans that other processes gave it by its id, each with its sender.
        self.remote: dict[str, Sender] = {}
        # The tools that its services say they trace.
        self.service_tools: dict[str, TracedTool] = {}
        self.stubs: Stubs | None = None
        self.end: End | None = None
        self.began_at = time.monotonic()
        # When the call returned or its context was last passed on.
        self.active_at = self.began_at
        self.application_spans = self.late_spans = 0

    @property
    def reports(self) -> list[Report]:
        return [call.report for call in self.calls.values()]

    @property
    def senders(self) -> set[Sender]:
        return set(self.remote.values())

    @property
    def is_graded(self) -> bool:
        return self.state.phase in (Phase.WHOLE, Phase.INCOMPLETE, Phase.OVERTAKEN)

    @property
    def is_settled(self) -> bool:
        """Whether its process found itself quiet after the call, and nothing else can have spans."""
        return bool(self.calls) and all(
            report.closed_ns and not (report.propagations or report.started_process) for report in self.reports
        )

    @property
    def problem(self) -> str | None:
        """Why no pass may rest on it, with the fix."""
        return REFUSAL + self.state.cause if self.state.phase in (Phase.BROKEN, Phase.OVERTAKEN) else None

    def add(self, span: ReceivedSpan, *, by_application: bool = True) -> None:
        """A span that was sent while it ran is sent again when it has ended."""
        if isinstance(tools := span.attributes.pop(SERVICE_TOOLS, None), list):
            self.service_tools |= {text: tool for text in map(str, tools) if (tool := _traced_tool(text))}
        known = self.spans.get(span.span_id)
        if known or span.span_id in self.taken or (self.end and span.span_id in self.end["parents"]):
            if known and not known.end_ns:
                self.spans[span.span_id] = span
            return
        if len(self.spans) + len(self.taken) >= MAX_SPANS:
            self.refuse(f"it has over {MAX_SPANS:,} spans; emit fewer")
            return
        if "hajer.arguments.lost" in span.attributes:
            self.refuse(f"the arguments of `{span.name}` could not be read; pass the tool plain values")
        self.spans[span.span_id] = span
        self.application_spans += by_application
        self._note_if_late(span)

    def contest(self, span: ReceivedSpan, why: str) -> None:
        if not (self.spans.pop(span.span_id, None) or span.span_id in self.contested or span.span_id in self.taken):
            self._note_if_late(span)
        self.contested[span.span_id] = (span, why)

    def refuse(self, cause: str) -> None:
        if not self.problem:
            self.state = State(Phase.OVERTAKEN if self.is_graded else Phase.BROKEN, cause)

    def _note_if_late(self, span: ReceivedSpan) -> None:
        if self.is_graded:
            self.late_spans += 1
            if span.tool or span.failed:
                self.refuse(
                    f"`{span.name}` arrived after the test was graded; wait for it in the provider,"
                    " have its service export sooner, or raise HAJER_TRACE_FLUSH_TIMEOUT_MS"
                )


@functools.lru_cache(maxsize=4096)
def _traced_tool(text: str) -> TracedTool | None:
    try:
        tool = json.loads(text)
        return tool if tool.keys() >= TracedTool.__required_keys__ else None
    except (ValueError, AttributeError):
        return None
