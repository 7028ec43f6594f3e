"""Which traces wait to be judged. The queue is in the database, so it outlives a process, and several can share it."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, delete, select, tuple_, update

from hajer.server.database import Database, upsert
from hajer.server.tables import now_ms
from hajer.server.trace_tables import backlogs, of_team, traces

BATCH = 500
# Another service's spans may come with its next export, which OpenTelemetry makes every 5 s.
SETTLE_MS = 6000
# After this long, what a process took and never finished is another's to take.
_LEASE_MS = 15_000
_KEY = (traces.c.team_id, traces.c.trace_id)
_PLACE = (traces.c.start_ns, traces.c.trace_id)


def take_due(database: Database, now: int) -> "list[Row[*tuple[Any, ...]]]":
    """The traces that have waited longest."""
    due = select(*_KEY).where(traces.c.due_at <= now).order_by(traces.c.due_at).limit(BATCH)
    with database.reading() as connection:
        if connection.execute(due).first() is None:
            return []
    with database.writing() as connection:
        taken = update(traces).where(tuple_(*_KEY).in_(due.with_for_update(skip_locked=True)))
        return list(connection.execute(taken.values(due_at=now + _LEASE_MS).returning(traces)))


def lock(connection: Connection, team_id: str, trace_ids: Iterable[str]) -> dict[str, int]:
    """The revision of each that still waits. All writers lock traces in this order, so none deadlocks."""
    query = select(traces.c.trace_id, traces.c.revision, traces.c.due_at).where(of_team(traces, team_id))
    query = query.order_by(traces.c.trace_id).with_for_update(key_share=True)
    rows = (row for ids in in_batches(trace_ids) for row in connection.execute(query.where(traces.c.trace_id.in_(ids))))
    return {row.trace_id: row.revision for row in rows if row.due_at is not None}


def requeue(connection: Connection, team_id: str, trace_ids: Iterable[str]) -> None:
    """Lock them first."""
    for ids in in_batches(trace_ids):
        again = update(traces).where(of_team(traces, team_id), traces.c.trace_id.in_(ids))
        connection.execute(again.values(due_at=now_ms(), revision=traces.c.revision + 1))


def in_batches(trace_ids: Iterable[str]) -> list[list[str]]:
    """In order. A statement takes only so many parameters."""
    ordered = sorted(set(trace_ids))
    return [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]


def start_backlog(connection: Connection, team_id: str) -> None:
    """Have all of the team's traces judged again, newest first."""
    start = {"start_ns": 2**63 - 1, "trace_id": ""}
    connection.execute(
        upsert(connection, backlogs).on_conflict_do_update(index_elements=["team_id"], set_=start),
        {"team_id": team_id, **start},
    )


def has_backlog(connection: Connection, team_id: str) -> bool:
    return connection.scalar(select(backlogs.c.team_id).where(backlogs.c.team_id == team_id)) is not None


def queue_backlog(database: Database) -> bool:
    """Queue one batch of a backlog. False when there is none."""
    with database.reading() as connection:
        if connection.execute(select(backlogs)).first() is None:
            return False
    with database.writing() as connection:
        latest = select(backlogs).order_by(backlogs.c.start_ns.desc()).limit(1)
        if (backlog := connection.execute(latest.with_for_update(skip_locked=True)).first()) is None:
            return False
        team_id, *place = backlog
        earlier = select(*_PLACE).where(of_team(traces, team_id), tuple_(*_PLACE) < tuple(place))
        rows = connection.execute(earlier.order_by(*(column.desc() for column in _PLACE)).limit(BATCH)).all()
        lock(connection, team_id, trace_ids := [row.trace_id for row in rows])
        requeue(connection, team_id, trace_ids)
        rest = update(backlogs).values(rows[-1]._asdict()) if rows else delete(backlogs)
        connection.execute(rest.where(backlogs.c.team_id == team_id))
    return True
