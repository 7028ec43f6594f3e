"""What a trace is worth, from what is known of it now. docs/traces.md gives these rules in words."""

from typing import NamedTuple
from urllib.parse import urlsplit

from hajer.protocol import Grade, Report
from hajer.receiver.trace import Phase, State, Trace
from hajer.spans.model import ReceivedSpan
from hajer.spans.usage import is_model_call

# OpenTelemetry's default batch is sent every 5 s, so what a service does during the watch may come that much later.
_BATCH_SECONDS = 5.5
# For a child's last batch, which Hajer has it send every 50 ms.
_CHILD_SECONDS = 0.25
# A worker reports four times a second while it watches.
_SILENT_SECONDS = 60
_SERVER, _CLIENT, _PRODUCER, _CONSUMER = 2, 3, 4, 5
_REMOTE_PARENT = 0x200
_WATCHED = State(Phase.WATCHED)
_RAISE = "raise HAJER_TRACE_FLUSH_TIMEOUT_MS"


class Conditions(NamedTuple):
    """What holds for every trace of the run."""

    now: float
    flush_seconds: float
    # When an export was last refused, and why.
    refusal: tuple[float, str] | None
    heard_grpc: bool
    # When each process was last heard from.
    heard_at: dict[str, float]


def assess(trace: Trace, asked: Grade, conditions: Conditions) -> State:
    """For a trace whose call has ended."""
    assert trace.end
    reports, runner, now = trace.reports, trace.end["runner"], conditions.now
    if runner == "stopped":
        return State(Phase.BROKEN, "its call crashed or timed out, and its last spans may be lost; fix that first")
    if cause := next(filter(None, map(_reported_problem, reports)), None):
        return State(Phase.BROKEN, cause)
    if runner == "worker" and not reports:
        return State(Phase.BROKEN, f"its spans were not delivered in time; {_RAISE}")
    waited = now - trace.active_at
    unheard_seconds = conditions.flush_seconds + _BATCH_SECONDS
    for call in trace.calls.values():
        report = call.report
        if not report.end_ns and waited > unheard_seconds:
            if report.is_job:
                return State(Phase.BROKEN, _still_running("a job that a child process took from a queue"))
            return State(Phase.BROKEN, "its binding never closed; let the `hajer.evals.bind` block finish")
        if report.end_ns and not report.closed_ns and now - conditions.heard_at[call.process] > _SILENT_SECONDS:
            return State(Phase.BROKEN, "its worker stopped answering while the test was watched; find what blocks it")
        if not report.closed_ns or (_has_children(report) and now - call.reported_at < _CHILD_SECONDS):
            return _WATCHED

    propagated = any(report.propagations for report in reports)
    has_services = propagated or bool(trace.senders) or runner not in ("worker", "cache")
    if has_services:
        if waited < max(conditions.flush_seconds, asked["leastMs"] / 1000):
            return _WATCHED
        if waited < unheard_seconds and (propagated or asked["need"] == "surely") and _is_unheard(trace):
            return _WATCHED
    refusal = conditions.refusal
    has_children = any(map(_has_children, reports))
    if refusal and refusal[0] >= trace.began_at and (has_services or has_children):
        return State(Phase.BROKEN, refusal[1])
    # A worker's own gRPC exporter loses nothing, since the worker delivers its spans itself.
    if conditions.heard_grpc and (has_children or runner in ("service", "bare worker")):
        return State(
            Phase.BROKEN, "an exporter spoke gRPC or TLS to the receiver; use the OTLP/HTTP exporter for evals"
        )
    return _after_the_watch(trace)


def has_silent_service(trace: Trace) -> bool:
    """Whether something other than a model's API was called with the trace's context, and sent no span of it."""
    assert trace.end
    spans = trace.spans.values()
    models = {place for span in spans if is_model_call(span) for place in _places(span)}
    answered = {span.parent_span_id for span in spans}
    if any(
        _calls_a_service(span) and span.span_id not in answered and models.isdisjoint(_places(span)) for span in spans
    ):
        return True
    if peers := {peer for report in trace.reports for peer in report.peers}:
        return _answers(trace) < len(peers - models)
    reached_none = trace.end["runner"] == "engine" or any(report.propagations for report in trace.reports)
    return reached_none and not trace.senders


def _places(span: ReceivedSpan) -> list[str]:
    """The peer that a client's span is about, as a report names it: over TLS by its host, else by its address."""
    url = urlsplit(str(span.attributes.get("http.url", "")))
    host, port = span.attributes.get("server.address", url.hostname), span.attributes.get("server.port")
    if host is None:
        return []
    host = "127.0.0.1" if host == "localhost" else str(host)
    return [f"{host}:{port or url.netloc.rpartition(':')[2]}", *([] if host == "127.0.0.1" else [host])]


def _has_children(report: Report) -> bool:
    return report.has_children or report.started_process


def _still_running(work: str) -> str:
    return (
        f"{work} was still running after the provider returned; wait for it in the provider, or {_RAISE}."
        " If it is meant never to end, start it inside `with hajer.service():`"
    )


def _reported_problem(report: Report) -> str | None:
    if report.leftover:
        return _still_running(report.leftover)
    if (report.unsampled and report.propagations) or (report.sdk_disabled and _has_children(report)):
        return "it reached another process while a sampler or OTEL_SDK_DISABLED dropped spans; turn that off for evals"
    return report.problem


def _is_unheard(trace: Trace) -> bool:
    """Whether a service may still hold spans of the trace."""
    assert trace.end
    if not all(sender.is_prompt for sender in trace.senders) or _orphans(trace):
        return True
    answered = {span.parent_span_id for span in trace.spans.values()}
    if any(_calls_a_service(span) and span.span_id not in answered for span in _remote(trace)):
        return True
    if any(report.propagations for report in trace.reports):
        return _answers(trace) < max(1, _peers(trace))
    return not _has_evidence(trace)


def _after_the_watch(trace: Trace) -> State:
    assert trace.end
    runner, orphans = trace.end["runner"], _orphans(trace)
    # A gateway may name a parent that it never exports. A service that made the parent itself should have sent it.
    if any(span.kind not in (_SERVER, _CONSUMER) and not span.flags & _REMOTE_PARENT for span in orphans):
        cause = f"a service sent a span but not its parent; have it export sooner, or {_RAISE}"
    elif trace.end["fetches"] and not trace.senders and (_peers(trace) or not _has_evidence(trace)):
        cause = "the suite's tracing.provider returned no span of it; check its endpoint, or raise tracing.queryDelay"
    elif _has_evidence(trace):
        if _answers(trace) < _peers(trace):
            return State(Phase.INCOMPLETE, "the trace's context was sent to another process, and no span came back")
        return State(Phase.INCOMPLETE, "a span's parent never arrived") if orphans else State(Phase.WHOLE)
    elif runner == "cache":
        cause = "the response came from the cache, so the app did not run; leave out --cache"
    elif runner in ("worker", "bare worker"):
        cause = (
            "the provider bound no test and emitted no span; decorate it with @hajer.evals.provider,"
            " and install Hajer with its `evals` extra in the provider's Python"
        )
    else:
        cause = (
            "no span of the application arrived; have it continue the `traceparent` it is given and export OTLP/HTTP"
            " to the receiver on 127.0.0.1 (HAJER_EVAL_OTLP_PORT), with tracing on"
        )
    return State(Phase.BROKEN, cause)


def _has_evidence(trace: Trace) -> bool:
    """Whether a tool call would have been seen."""
    in_engine = trace.end is not None and trace.end["runner"] == "engine"
    return in_engine or trace.application_spans > 0 or any(report.bound for report in trace.reports)


def _peers(trace: Trace) -> int:
    return len({peer for report in trace.reports for peer in report.peers})


def _answers(trace: Trace) -> int:
    """How many of the senders the application called itself."""
    return len({trace.remote[span.span_id] for span in _remote(trace) if span.parent_span_id not in trace.remote})


def _remote(trace: Trace) -> list[ReceivedSpan]:
    return [trace.spans[id] for id in trace.remote if id in trace.spans]


def _orphans(trace: Trace) -> list[ReceivedSpan]:
    """Spans end inside out, so one whose parent is missing means that more are coming."""
    known = {None, *(trace.end["parents"] if trace.end else ())}
    return [
        span for span in _remote(trace) if span.parent_span_id not in known and span.parent_span_id not in trace.spans
    ]


def _calls_a_service(span: ReceivedSpan) -> bool:
    is_model_or_database = any(key.startswith(("gen_ai.", "db.")) for key in span.attributes)
    return span.kind in (_CLIENT, _PRODUCER) and not is_model_or_database
