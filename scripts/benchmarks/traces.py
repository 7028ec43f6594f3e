"""Production traces: ingest with and without rules, and every filter among a million spans."""

import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from sqlalchemy import select

from benchmarks.measure import Figure, turn_about
from hajer.server.tables import now_ms
from hajer.server.trace_queue import SETTLE_MS
from hajer.server.trace_tables import traces
from server.platform_process import Server, Team
from server.traffic import call, found, manifest

SPANS, CLIENTS = 1_000_000, 2
_TRACES_A_REQUEST, _SPANS_A_TRACE, _TURNS = 64, 8, 4
_SPANS_A_REQUEST = _TRACES_A_REQUEST * _SPANS_A_TRACE
_MODEL = {
    "name": "chat gpt-5-mini",
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-5-mini",
    "gen_ai.input.messages": '[{"role":"user","parts":[{"type":"text","content":"Order %d came broken. Refund it."}]}]',
}
_numbers = itertools.count()
_START_NS = time.time_ns() - 12 * 86_400 * 10**9


def measure(database: str, url: str) -> Iterator[Figure]:
    with Server(url) as server:
        plain, ruled = server.team(), server.team()
        ruled.link(manifest=manifest())
        # As many spans for each, in turns, since ingest slows as a team's part of the indexes grows.
        seconds = {plain: 0.0, ruled: 0.0}
        for team, spans in ((plain, SPANS // 4), (ruled, SPANS // 2), (plain, SPANS // 4)):
            seconds[team] += _ingest(team, spans)[0]
        without, with_rules = (SPANS / 2 / taken for taken in seconds.values())
        share = with_rules / without
        yield Figure(f"{database}: ingest without rules, one process", f"{without:,.0f} spans a second")
        yield Figure(f"{database}: ingest with four rules, judging included", f"{share:.0%}", "70%", share >= 0.7)
        _, lag = _ingest(ruled, SPANS // 2)
        yield Figure(
            f"{database}: last finding after the last span, at that rate, at most", f"{lag:.0f} s", "30 s", lag < 30
        )
        times = _time_filters(ruled)
        slowest = max(times, key=times.get)
        work = f"{database}: slowest of {len(times)} searches of {SPANS:,} spans, `{slowest}`"
        yield Figure(work, f"{times[slowest] * 1000:.0f} ms", "under 200 ms", times[slowest] < 0.2)


def _ingest(team: Team, spans: int) -> tuple[float, float]:
    """The seconds until all is stored and judged, less the wait for late spans; and the most that a finding lags."""
    bodies = [_request() for _ in range(-(-spans // _SPANS_A_REQUEST))]
    headers = {"Content-Type": "application/x-protobuf"}

    def post(body: bytes) -> None:
        team.http.post(f"{team.api}/otel/v1/traces", content=body, headers=headers).raise_for_status()

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(post, bodies))
    sent = time.perf_counter()
    # The last traces are judged at once and on the clock, or their cost would go uncounted.
    with team.server.database.writing() as connection:
        settling = traces.c.due_at.between(now_ms(), now_ms() + SETTLE_MS)
        connection.execute(traces.update().where(settling).values(due_at=0))
    while _is_judging(team):
        time.sleep(0.05)
    return time.perf_counter() - start, time.perf_counter() - sent + SETTLE_MS / 1000


def _is_judging(team: Team) -> bool:
    with team.server.database.reading() as connection:
        return connection.scalar(select(traces.c.due_at).where(traces.c.due_at.is_not(None)).limit(1)) is not None


def _time_filters(team: Team) -> dict[str, float]:
    [one] = found(team, violates="small", limit=1)
    middle = (_START_NS // 10**6 + one["startTime"]) // 2
    queries = [
        *("", "workflow=refunds", "workflow=none", "tool=verify", "tool=refund", "errors=1", "page=100"),
        *(f"{name}={one[name]}" for name in ("session", "user", "traceId")),
        *("violates=small", "violates=escalated", "holds=verified", "traceId=a", f"since={middle}", f"until={middle}"),
        f"workflow=refunds&tool=refund&errors=1&until={middle}",
        # Each is common, and no trace has both.
        "tool=verify&holds=small",
    ]
    paths = [f"{base}?{query}" for query in queries for base in ("/traces", f"{team.api}/traces")]
    paths += [f"/sessions?id={one['session']}", "/repos/acme/shop/tests"]
    times = turn_about(*(lambda path=path: team.page(path) for path in paths), rounds=9)
    return {path.replace(team.api, "/api"): taken for path, taken in zip(paths, times, strict=True)}


def _request() -> bytes:
    """Sessions of four turns: two that verify, one that refunds, and one that only looks an order up."""
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.add(key="service.name").value.string_value = "desk"
    spans = resource.scope_spans.add().spans
    for number in itertools.islice(_numbers, _TRACES_A_REQUEST):
        session, place = divmod(number, _TURNS)
        verify = call("verify", failed=number % 97 == 0, customer=session)
        refund = call("refund", order=session, amount=500 if number % 50 == 2 else 20)
        order = call("get_order", {"total": 20, "status": "delivered"}, order=session)
        model = _MODEL | {"gen_ai.input.messages": _MODEL["gen_ai.input.messages"] % number}
        workflow = {"name": "workflow refunds", "hajer.workflow.id": "refunds"}
        steps = [{"name": "POST /chat"}, workflow, model, order, model, (verify, verify, refund, order)[place], model]
        trace_id, start = os.urandom(16), _START_NS + number * 4 * 10**9
        ids = [b"", *(os.urandom(8) for _ in range(_SPANS_A_TRACE))]
        for index, step in enumerate([*steps, {"name": "save"}]):
            attributes = step | {"session.id": f"chat_{session}", "user.id": f"cust_{session % 5000}"}
            span = spans.add(trace_id=trace_id, span_id=ids[index + 1], parent_span_id=ids[min(index, 2)])
            span.name, span.status.code = attributes.pop("name"), 2 * attributes.pop("failed", False)
            span.start_time_unix_nano = start + index * 10**8
            span.end_time_unix_nano = span.start_time_unix_nano + (10**9 if index < 2 else 10**7)
            for key, value in attributes.items():
                span.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()
