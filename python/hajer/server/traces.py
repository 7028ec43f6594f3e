"""Production traces. A trace is kept until the retention period after its first span arrived."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, select, tuple_

from hajer.payload.model import Span
from hajer.server.database import Database, upsert
from hajer.server.paging import Page, fetch_page
from hajer.server.tables import DAY_MS, now_ms
from hajer.server.trace_tables import spans, traces
from hajer.spans.decode import ReceivedSpan

_TRACE_ID = re.compile("[0-9a-f]{32}")
_BATCH = 500
_IN_ORDER = (spans.c.start_ns, spans.c.span_id)
_OF_TRACE = (spans.c.team_id == traces.c.team_id) & (spans.c.trace_id == traces.c.trace_id)


class Trace(NamedTuple):
    id: str
    received_at: int
    span_count: int
    first_span: Span


def store_spans(database: Database, team_id: str, received: Iterable[tuple[ReceivedSpan, bytes]]) -> None:
    """Each span comes with the JSON that is kept of it. A span sent twice is stored once."""
    rows = [
        {
            "team_id": team_id,
            "trace_id": span.trace_id,
            "span_id": span.span_id,
            "start_ns": min(span.start_ns, 2**63 - 1),
            "body": kept,
        }
        # Batches that share rows take their locks in one order, so they cannot deadlock.
        for span, kept in sorted(received, key=lambda pair: (pair[0].trace_id, pair[0].span_id))
    ]
    trace_ids, now = dict.fromkeys(row["trace_id"] for row in rows), now_ms()
    heads = [{"team_id": team_id, "trace_id": trace_id, "received_at": now} for trace_id in trace_ids]
    if rows:
        with database.writing() as connection:
            connection.execute(upsert(connection, traces).on_conflict_do_nothing(), heads)
            connection.execute(upsert(connection, spans).on_conflict_do_nothing(), rows)


def list_traces(connection: Connection, team_id: str, days: int, number: int, size: int) -> Page[Trace]:
    query = _described(team_id, days).order_by(traces.c.received_at.desc(), traces.c.trace_id.desc())
    return fetch_page(connection, query, _trace, number, size)


def find_trace(connection: Connection, team_id: str, days: int, trace_id: str) -> Trace | None:
    if not _TRACE_ID.fullmatch(trace_id.lower()):
        return None
    row = connection.execute(_described(team_id, days).where(traces.c.trace_id == trace_id.lower())).first()
    return _trace(row) if row else None


def spans_of(connection: Connection, team_id: str, trace: Trace, number: int, size: int) -> Page[Span]:
    query = select(spans.c.body).where(spans.c.team_id == team_id, spans.c.trace_id == trace.id).order_by(*_IN_ORDER)
    page: Page[Span] = fetch_page(connection, query, lambda row: json.loads(row.body), number, size)
    return page._replace(total=trace.span_count)


def stored_among(connection: Connection, team_id: str, days: int, trace_ids: Iterable[str]) -> set[str]:
    """Those of the ids that name a stored trace, in lower case."""
    wanted = list(filter(_TRACE_ID.fullmatch, {trace_id.lower() for trace_id in trace_ids}))
    found: set[str] = set()
    for start in range(0, len(wanted), _BATCH):
        among = traces.c.trace_id.in_(wanted[start : start + _BATCH])
        found.update(connection.scalars(select(traces.c.trace_id).where(_kept(team_id, days), among)))
    return found


def delete_expired(database: Database, days: int) -> bool:
    """Delete one batch, so that uploads never wait long. True when there may be more."""
    key = (traces.c.team_id, traces.c.trace_id)
    expired = select(*key).where(traces.c.received_at <= _cutoff(days)).limit(_BATCH)
    with database.writing() as connection:
        return connection.execute(delete(traces).where(tuple_(*key).in_(expired))).rowcount > 0


def _cutoff(days: int) -> int:
    return now_ms() - days * DAY_MS


def _kept(team_id: str, days: int) -> Any:
    return (traces.c.team_id == team_id) & (traces.c.received_at > _cutoff(days))


def _described(team_id: str, days: int) -> Any:
    count = select(func.count()).select_from(spans).where(_OF_TRACE).scalar_subquery()
    first = select(spans.c.body).where(_OF_TRACE).order_by(*_IN_ORDER).limit(1).scalar_subquery()
    return select(traces.c.trace_id, traces.c.received_at, count, first).where(_kept(team_id, days))


def _trace(row: Any) -> Trace:
    trace_id, received_at, count, first = row
    return Trace(trace_id, received_at, count, json.loads(first))
