"""Storing runs, and finding them again."""

import json
import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, Table, delete, insert, select, tuple_

from hajer.errors import HajerError
from hajer.payload.encode import encode
from hajer.payload.model import Payload
from hajer.payload.read import parse_payload
from hajer.server.commits import place_run
from hajer.server.database import Database, upsert
from hajer.server.outline import Summary, mark_tests, may_stand, summarize, tally_obligations
from hajer.server.paging import Page, fetch_page
from hajer.server.repositories import Origin, lock_links, match_repository, origin_of
from hajer.server.sightings import sightings_in
from hajer.server.tables import now_ms, repositories, run_contents, runs, sightings, text_key
from hajer.server.trace_tests import store_sources
from hajer.text import one_line

Receipt = Literal["stored", "same", "different"]


class StoredRun(NamedTuple):
    id: int
    started_at: int
    commit_at: int
    commit_seen: int
    ci_name: str
    remote_name: str
    repository: str | None
    on_default_branch: bool
    representative: bool
    stands: bool
    suite_key: str
    summary: Summary

    @property
    def place(self) -> tuple[int, int]:
        """Its commit's, on its branch."""
        return self.commit_at, self.commit_seen

    @property
    def rank(self) -> tuple[int, ...]:
        """Its values of BY_COMMIT."""
        return *self.place, self.started_at, self.id


_BY_START = (runs.c.started_at, runs.c.id)
BY_COMMIT = (runs.c.commit_at, runs.c.commit_seen, *_BY_START)
_REPOSITORY_NAME = select(repositories.c.name).where(repositories.c.id == runs.c.repository_id).scalar_subquery()
_RUNS = select(*(_REPOSITORY_NAME if field == "repository" else runs.c[field] for field in StoredRun._fields))


def store_run(database: Database, team_id: str, body: bytes) -> tuple[Receipt, StoredRun]:
    """All of the run or none of it, and never over a run with the same id. Raises PayloadError."""
    payload = parse_payload(body)
    summary, tallies, git = summarize(payload), tally_obligations(payload), payload["git"]
    origin = origin_of(git["ci"] and git["ci"]["repository"], git["remoteUrl"]) if git else Origin("", "")
    branch_key = text_key(git["branch"]) if git and git["branch"] and not summary["pullRequest"] else None
    # A client whose clock is ahead must not stay the latest run.
    started_at = min(int(datetime.fromisoformat(payload["createdAt"]).timestamp() * 1000), now_ms())
    run = {
        "run_id": payload["runId"],
        "started_at": started_at,
        "commit_at": started_at,
        "commit_seen": 0,
        "stands": may_stand(payload, summary),
        "suite_key": text_key(summary["suite"]),
        "branch_key": branch_key,
        "representative": not summary["partial"] and not summary["uncommitted"],
        "summary": encode(summary),
    }
    # The marks keep the suite's order, which `encode` would sort away.
    contents = {"obligations": encode(tallies), "tests": json.dumps(mark_tests(payload)).encode(), "body": body}
    contents = {column: zlib.compress(content, 1) for column, content in contents.items()}
    seen, ordered = sightings_in(summary, tallies), bool(run["stands"] and branch_key)

    with database.writing() as connection:
        lock_links(connection, team_id, shared=not ordered)
        repository = match_repository(connection, team_id, origin)
        place = {"team_id": team_id, "repository_id": repository.id if repository else None, **origin._asdict()}
        is_default = repository is not None and branch_key == text_key(repository.default_branch)
        new_id = connection.scalar(
            upsert(connection, runs).on_conflict_do_nothing().returning(runs.c.id),
            run | place | {"on_default_branch": is_default},
        )
        if new_id is not None:
            connection.execute(insert(run_contents), {"id": new_id, **contents})
            store_sources(connection, new_id, payload)
            connection.execute(upsert(connection, sightings).on_conflict_do_nothing(), [row | place for row in seen])
            if ordered:
                place_run(connection, new_id, payload)
        stored = find_run(connection, team_id, payload["runId"])
    assert stored
    if new_id is not None:
        return "stored", stored
    with database.reading() as connection:
        first = body_of(connection, stored)
    return "same" if first == body or _canonical(parse_payload(first)) == _canonical(payload) else "different", stored


def find_run(connection: Connection, team_id: str, run_id: str) -> StoredRun | None:
    if not run_id.isprintable():
        return None
    return first_run(connection, runs.c.team_id == team_id, runs.c.run_id == run_id)


def first_run(connection: Connection, *conditions: ColumnElement[bool]) -> StoredRun | None:
    """The newest run that meets the conditions."""
    return next(iter(list_runs(connection, *conditions, number=1, size=1).rows), None)


def list_runs(
    connection: Connection,
    *conditions: ColumnElement[bool],
    number: int,
    size: int,
    order: Sequence[Column[Any]] = _BY_START,
) -> Page[StoredRun]:
    """Newest first."""
    query = _RUNS.where(*conditions).order_by(*(column.desc() for column in order))
    return fetch_page(connection, query, _stored_run, number, size)


def delete_run(connection: Connection, team_id: str, run_id: str) -> None:
    """With the suites and obligations that no other run has named."""
    lock_links(connection, team_id, shared=False)
    run = find_run(connection, team_id, run_id)
    if run is None:
        raise HajerError(f"the team has no run {one_line(run_id)}; give the whole id, as the run's page shows it")
    orphans = _named_by(connection, run)
    connection.execute(delete(run_contents).where(run_contents.c.id == run.id))
    connection.execute(delete(runs).where(runs.c.id == run.id))

    def alike(table: Table) -> ColumnElement[bool]:
        return (
            (table.c.team_id == team_id) & (table.c.ci_name == run.ci_name) & (table.c.remote_name == run.remote_name)
        )

    for other in map(_stored_run, connection.execute(_RUNS.where(alike(runs))).all()):
        if not (orphans := orphans - _named_by(connection, other)):
            return
    connection.execute(
        delete(sightings).where(alike(sightings), tuple_(sightings.c.kind, sightings.c.name_key).in_(orphans))
    )


def body_of(connection: Connection, run: StoredRun) -> bytes:
    """The bytes that were uploaded."""
    return contents_of(connection, "body", [run])[0]


def contents_of(connection: Connection, column: str, wanted: list[StoredRun]) -> list[bytes]:
    query = select(run_contents.c.id, run_contents.c[column]).where(run_contents.c.id.in_([run.id for run in wanted]))
    found = {row[0]: row[1] for row in connection.execute(query)}
    return [zlib.decompress(found[run.id]) for run in wanted]


def _named_by(connection: Connection, run: StoredRun) -> set[tuple[object, object]]:
    obligations = json.loads(contents_of(connection, "obligations", [run])[0])
    return {(row["kind"], row["name_key"]) for row in sightings_in(run.summary, obligations)}


def _stored_run(row: Any) -> StoredRun:
    return StoredRun._make((*row[:-1], json.loads(row.summary)))


def _canonical(payload: Payload) -> str:
    return json.dumps(payload, sort_keys=True)
