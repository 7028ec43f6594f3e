"""What the rules of linked manifests found in production, and how often."""

import functools
import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from hajer.project.manifest import Obligation
from hajer.server.database import upsert
from hajer.server.repositories import read_declared
from hajer.server.tables import DAY_MS, repositories, text_key
from hajer.server.trace_tables import finding_counts

# Worst first. A trace that triggers none of an obligation's rules has no finding.
STATUSES = ("violated", "unknown", "held")
DAY_NS = DAY_MS * 1_000_000


class Watched(NamedTuple):
    """An obligation that has rules. Its terms, by status, change with the rules, so old findings never pass for new."""

    obligation: Obligation
    repository: str
    terms: dict[str, str]


class Found(NamedTuple):
    """`day` is the one that it is counted under. `reasons` are those of the rules that did not hold, worst first."""

    day: int
    reasons: list[str]


# By term.
Findings = dict[str, Found]


class Shown(NamedTuple):
    status: str
    watched: Watched
    reasons: list[str]


def watched_by(connection: Connection, team_id: str) -> list[Watched]:
    query = select(repositories.c.name, repositories.c.manifest).where(repositories.c.team_id == team_id)
    rows = connection.execute(query.where(repositories.c.manifest.is_not(None)).order_by(repositories.c.lower_name))
    return [watched for name, manifest in rows for watched in _watched(team_id, name, manifest)]


@functools.lru_cache(maxsize=256)
def _watched(team_id: str, repository: str, manifest: bytes) -> list[Watched]:
    return [
        Watched(
            each, repository, {one: text_key([team_id, each.id, each.workflow, each.rules, one]) for one in STATUSES}
        )
        for each in read_declared(manifest).obligations
        if each.rules
    ]


def read_findings(stored: bytes | None) -> Findings:
    return {term: Found(*found) for term, found in json.loads(stored or b"{}").items()}


def current(findings: Findings, watched: list[Watched]) -> list[Shown]:
    """Those of today's rules, worst first."""
    return [
        Shown(status, each, findings[each.terms[status]].reasons)
        for status in STATUSES
        for each in watched
        if each.terms[status] in findings
    ]


def ids_with(status: str, shown: list[Shown]) -> list[str]:
    return list(dict.fromkeys(each.watched.obligation.id for each in shown if each.status == status))


def count_findings(connection: Connection, changes: Iterable[tuple[Findings, Findings]]) -> None:
    """Each change is a trace's findings before and after."""
    moves: Counter[tuple[str, int]] = Counter()
    for before, after in changes:
        moves.subtract((term, found.day) for term, found in before.items())
        moves.update((term, found.day) for term, found in after.items())
    # Sorted, so that two writers take their locks in one order.
    if rows := [{"term": term, "day": day, "traces": by} for (term, day), by in sorted(moves.items()) if by]:
        add = upsert(connection, finding_counts)
        total = {"traces": finding_counts.c.traces + add.excluded.traces}
        connection.execute(add.on_conflict_do_update(index_elements=finding_counts.primary_key, set_=total), rows)
        if lowered := {term for (term, _), by in moves.items() if by < 0}:
            connection.execute(
                delete(finding_counts).where(finding_counts.c.term.in_(lowered), finding_counts.c.traces == 0)
            )
