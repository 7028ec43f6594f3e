"""Storing runs, and finding them again."""

import json
import zlib
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, insert, select, true, tuple_

from hajer.payload.encode import encode
from hajer.payload.model import Payload
from hajer.payload.read import parse_payload
from hajer.server.database import Database, upsert
from hajer.server.outline import Summary, mark_tests, summarize, tally_obligations
from hajer.server.paging import Page, fetch_page
from hajer.server.repositories import Origin, lock_links, match_repository, origin_of
from hajer.server.tables import now_ms, repositories, run_contents, runs, sightings, text_key
from hajer.server.trace_tests import store_sources

Receipt = Literal["stored", "same", "different"]


class StoredRun(NamedTuple):
    id: int
    started_at: int
    repository_id: int | None
    repository: str | None
    on_default_branch: bool
    representative: bool
    suite_key: str
    summary: Summary

    @property
    def stands_for_default(self) -> bool:
        return self.on_default_branch and self.representative


STANDS_FOR_DEFAULT = (runs.c.on_default_branch == true()) & (runs.c.representative == true())
NEWEST_FIRST = (runs.c.started_at.desc(), runs.c.id.desc())
_REPOSITORY_NAME = select(repositories.c.name).where(repositories.c.id == runs.c.repository_id).scalar_subquery()
_RUNS = select(*(_REPOSITORY_NAME if field == "repository" else runs.c[field] for field in StoredRun._fields))


def store_run(database: Database, team_id: str, body: bytes) -> tuple[Receipt, StoredRun]:
    """All of the run or none of it, and never over a run with the same id. Raises PayloadError."""
    payload = parse_payload(body)
    summary, tallies, git = summarize(payload), tally_obligations(payload), payload["git"]
    origin = origin_of(git["ci"] and git["ci"]["repository"], git["remoteUrl"]) if git else Origin("", "")
    branch_key = text_key(git["branch"]) if git and git["branch"] and not summary["pullRequest"] else None
    run = {
        "run_id": payload["runId"],
        # A client whose clock is ahead must not stay the latest run.
        "started_at": min(int(datetime.fromisoformat(payload["createdAt"]).timestamp() * 1000), now_ms()),
        "suite_key": text_key(summary["suite"]),
        "branch_key": branch_key,
        "representative": not summary["partial"] and not summary["uncommitted"],
        "summary": encode(summary),
    }
    # The marks keep the suite's order, which `encode` would sort away.
    contents = {"obligations": encode(tallies), "tests": json.dumps(mark_tests(payload)).encode(), "body": body}
    contents = {column: zlib.compress(content, 1) for column, content in contents.items()}
    # Sorted, so that two uploads take their locks in one order.
    names = [("suite", summary["suite"]), *(("obligation", name) for name in sorted(tallies))]
    seen = [{"kind": kind, "name_key": text_key(name), "name": encode(name)} for kind, name in names]

    with database.writing() as connection:
        lock_links(connection, team_id, shared=True)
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


def list_runs(connection: Connection, *conditions: ColumnElement[bool], number: int, size: int) -> Page[StoredRun]:
    return fetch_page(connection, _RUNS.where(*conditions).order_by(*NEWEST_FIRST), _stored_run, number, size)


def latest_default_run(
    connection: Connection, repository_id: int, suite_key: str, *conditions: ColumnElement[bool]
) -> StoredRun | None:
    of_suite = (runs.c.repository_id == repository_id) & (runs.c.suite_key == suite_key)
    return first_run(connection, of_suite, STANDS_FOR_DEFAULT, *conditions)


def baseline_of(connection: Connection, run: StoredRun) -> StoredRun | None:
    """The default branch as it stood when the run started. A run from before it had any state gets its latest."""
    if run.repository_id is None:
        return None
    earlier = tuple_(runs.c.started_at, runs.c.id) < (run.started_at, run.id)
    baseline = latest_default_run(connection, run.repository_id, run.suite_key, earlier)
    if baseline or run.on_default_branch:
        return baseline
    return latest_default_run(connection, run.repository_id, run.suite_key)


def body_of(connection: Connection, run: StoredRun) -> bytes:
    """The bytes that were uploaded."""
    return contents_of(connection, "body", [run])[0]


def contents_of(connection: Connection, column: str, wanted: list[StoredRun]) -> list[bytes]:
    query = select(run_contents.c.id, run_contents.c[column]).where(run_contents.c.id.in_([run.id for run in wanted]))
    found = {row[0]: row[1] for row in connection.execute(query)}
    return [zlib.decompress(found[run.id]) for run in wanted]


def _stored_run(row: Any) -> StoredRun:
    return StoredRun._make((*row[:-1], json.loads(row.summary)))


def _canonical(payload: Payload) -> str:
    return json.dumps(payload, sort_keys=True)
