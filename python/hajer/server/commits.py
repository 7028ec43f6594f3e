"""The order of a branch's commits, kept as each run's `commit_at`.

A commit lies at its own time or, when no run tells that, at the start of its first run. Known ancestry outranks both.
"""

from sqlalchemy import Connection, func, select, update

from hajer.payload.lineage import lineage_of
from hajer.payload.model import Payload
from hajer.server.database import upsert
from hajer.server.tables import ancestry, runs, text_key


def commit_key(team_id: str, branch_key: str, commit: str) -> str:
    return text_key([team_id, branch_key, commit.lower()])


def place_run(connection: Connection, run_id: int, payload: Payload) -> None:
    """Moves a new run from its start to its commit's place. The caller holds the team's lock."""
    lineage, git = lineage_of(payload), payload["git"]
    commit = lineage.commit if lineage else git and git["commitSha"]
    this = runs.c.id == run_id
    if not commit:
        connection.execute(update(runs).where(this).values(commit_seen=run_id))
        return
    team_id, branch_key, at = connection.execute(
        select(runs.c.team_id, runs.c.branch_key, runs.c.started_at).where(this)
    ).one()
    key = commit_key(team_id, branch_key, commit)
    known = connection.execute(select(runs.c.commit_at, runs.c.commit_seen).where(runs.c.commit_key == key)).first()
    if known:
        at = min(at, known.commit_at)
    elif lineage:
        at = min(at, lineage.time * 1000)
    if lineage and (ancestors := {commit_key(team_id, branch_key, one) for one in lineage.ancestors} - {key}):
        links = [{"commit_key": key, "ancestor_key": ancestor} for ancestor in ancestors]
        connection.execute(upsert(connection, ancestry).on_conflict_do_nothing(), links)

    at = min([at, *(later - 1 for later in _descendants(connection, key).values())])
    older = runs.c.commit_key.in_(select(ancestry.c.ancestor_key).where(ancestry.c.commit_key == key))
    if (earlier := connection.scalar(select(func.max(runs.c.commit_at)).where(older))) is not None:
        at = max(at, earlier + 1)
    connection.execute(
        update(runs).where(this).values(commit_key=key, commit_seen=known.commit_seen if known else run_id)
    )
    _move(connection, key, at)


def _move(connection: Connection, key: str, at: int) -> None:
    """Descendants that the commit passes go along, in their order. Each moves once, even if the notes make a cycle."""
    waiting, moved = {key: at}, set()
    while waiting:
        key = min(waiting, key=waiting.__getitem__)
        del waiting[key]
        moved.add(key)
        connection.execute(update(runs).where(runs.c.commit_key == key, runs.c.commit_at != at).values(commit_at=at))
        waiting |= {one: old for one, old in _descendants(connection, key).items() if old <= at and one not in moved}
        at += 1


def _descendants(connection: Connection, key: str) -> dict[str, int]:
    """The place of each commit that has run and names this one as an ancestor."""
    newer = runs.c.commit_key.in_(select(ancestry.c.commit_key).where(ancestry.c.ancestor_key == key))
    return {row[0]: row[1] for row in connection.execute(select(runs.c.commit_key, runs.c.commit_at).where(newer))}
