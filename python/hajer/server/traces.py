"""Production traces. A trace is kept until the retention period after its first span arrived."""

import itertools
import json
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, tuple_, update

from hajer.payload.encode import encode
from hajer.payload.model import Span
from hajer.server.database import Database, upsert
from hajer.server.findings import Findings, count_findings, read_findings
from hajer.server.tables import DAY_MS, now_ms
from hajer.server.trace_queue import BATCH, SETTLE_MS, in_batches
from hajer.server.trace_summary import Summary, merge, read_summary, summarize, term
from hajer.server.trace_tables import cut_sessions, of_team, spans, trace_terms, traces
from hajer.server.trace_tests import TRACE_ID
from hajer.spans.decode import ReceivedSpan

LATEST_NS = 2**63 - 1
_CUT_SESSION_DAYS = 365


class Trace(NamedTuple):
    """`waiting` says that rules have yet to judge it as it now is."""

    id: str
    received_at: int
    summary: Summary
    findings: Findings
    waiting: bool
    revision: int
    grown: bool


class Arrival(NamedTuple):
    """A span, what is kept of it, and that as JSON."""

    span: ReceivedSpan
    kept: Span
    body: bytes


def store_spans(database: Database, team_id: str, arrivals: Iterable[Arrival]) -> None:
    """A span sent twice is stored once."""
    # Batches that share rows take their locks in one order, so they cannot deadlock.
    ordered, now = sorted(arrivals, key=lambda each: (each.span.trace_id, each.span.span_id)), now_ms()
    rows = [_span_row(team_id, span, body) for span, _, body in ordered]
    found = {
        trace_id: summarize(team_id, [(min(span.start_ns, LATEST_NS), kept) for span, kept, _ in group], now)
        for trace_id, group in itertools.groupby(ordered, lambda each: each.span.trace_id)
    }
    if not found:
        return
    waiting = {"due_at": now + SETTLE_MS, "grown": True}
    heads = {trace_id: _head(summary) for trace_id, (summary, _) in found.items()}
    fresh = {"team_id": team_id, "received_at": now, "revision": 0, **waiting}
    with database.writing() as connection:
        again = waiting | {"revision": traces.c.revision + 1}
        add = upsert(connection, traces).on_conflict_do_update(index_elements=traces.primary_key, set_=again)
        stored = connection.execute(
            add.returning(traces.c.trace_id, traces.c.summary),
            [fresh | head | {"trace_id": trace_id} for trace_id, head in heads.items()],
        )
        known = {trace_id: read_summary(was) for trace_id, was in stored if was != heads[trace_id]["summary"]}
        heads |= {trace_id: _head(merge(was, found[trace_id][0])) for trace_id, was in known.items()}
        moved = [trace_id for trace_id, was in known.items() if was.start_ns != heads[trace_id]["start_ns"]]
        update_each(connection, traces, team_id, {trace_id: heads[trace_id] for trace_id in known})
        update_each(connection, trace_terms, team_id, {id: {"start_ns": heads[id]["start_ns"]} for id in moved})
        connection.execute(upsert(connection, spans).on_conflict_do_nothing(), rows)
        terms = [
            {"team_id": team_id, "trace_id": trace_id, "term": key, "start_ns": heads[trace_id]["start_ns"]}
            for trace_id, (_, keys) in found.items()
            for key in keys
        ]
        if terms:
            connection.execute(upsert(connection, trace_terms).on_conflict_do_nothing(), terms)


def update_each(connection: Connection, table: Any, team_id: str, changes: dict[str, dict[str, Any]]) -> None:
    """`changes` are by trace id."""
    if changes:
        one = update(table).where(of_team(table, team_id), table.c.trace_id == bindparam("id"))
        connection.execute(one, [change | {"id": trace_id} for trace_id, change in changes.items()])


def read_trace(row: Any) -> Trace:
    summary, findings = read_summary(row.summary), read_findings(row.findings)
    return Trace(row.trace_id, row.received_at, summary, findings, row.due_at is not None, row.revision, row.grown)


def spans_of(connection: Connection, team_id: str, trace: Trace) -> list[Span]:
    query = select(spans.c.body).where(of_team(spans, team_id), spans.c.trace_id == trace.id)
    return list(map(json.loads, connection.scalars(query.order_by(spans.c.start_ns, spans.c.span_id))))


def count_spans(connection: Connection, team_id: str, trace_ids: Sequence[str]) -> dict[str, int]:
    query = select(spans.c.trace_id, func.count()).where(of_team(spans, team_id), spans.c.trace_id.in_(trace_ids))
    return {row[0]: row[1] for row in connection.execute(query.group_by(spans.c.trace_id))}


def stored_among(connection: Connection, team_id: str, days: int, trace_ids: Iterable[str]) -> set[str]:
    """Those of the ids that name a stored trace, in lower case."""
    found: set[str] = set()
    for some in in_batches(filter(TRACE_ID.fullmatch, map(str.lower, trace_ids))):
        among = traces.c.trace_id.in_(some)
        found.update(connection.scalars(select(traces.c.trace_id).where(kept(team_id, days), among)))
    return found


def delete_expired(database: Database, days: int) -> bool:
    """Delete one batch, so that uploads never wait long. True when there may be more."""
    key, now = (traces.c.team_id, traces.c.trace_id), now_ms()
    expired = select(*key).where(traces.c.received_at <= _cutoff(days)).limit(BATCH).with_for_update(skip_locked=True)
    with database.writing() as connection:
        gone = connection.execute(delete(traces).where(tuple_(*key).in_(expired)).returning(traces)).all()
        if not gone:
            connection.execute(delete(cut_sessions).where(cut_sessions.c.cut_at < _cutoff(_CUT_SESSION_DAYS)))
            return False
        count_findings(connection, [(read_findings(row.findings), {}) for row in gone])
        cut = {term(row.team_id, "session", name) for row in gone for name in read_summary(row.summary).sessions}
        if cut:
            add = upsert(connection, cut_sessions).on_conflict_do_update(index_elements=["term"], set_={"cut_at": now})
            connection.execute(add, [{"term": each, "cut_at": now} for each in sorted(cut)])
    return True


def kept(team_id: str, days: int) -> ColumnElement[bool]:
    return (of_team(traces, team_id)) & (traces.c.received_at > _cutoff(days))


def _cutoff(days: int) -> int:
    return now_ms() - days * DAY_MS


def _head(summary: Summary) -> dict[str, Any]:
    return {"start_ns": summary.start_ns, "summary": encode(summary)}


def _span_row(team_id: str, span: ReceivedSpan, body: bytes) -> dict[str, object]:
    return {
        "team_id": team_id,
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "start_ns": min(span.start_ns, LATEST_NS),
        "end_ns": min(span.end_ns, LATEST_NS),
        "tracer": zlib.crc32(span.scope.encode(errors="replace")),
        "body": body,
    }
