"""The production side of a repository's Tests page."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from hajer.server.findings import STATUSES, watched_by
from hajer.server.repositories import Repository
from hajer.server.tables import DAY_MS, now_ms, timestamp
from hajer.server.trace_queue import has_backlog
from hajer.server.trace_search import BY_STATUS
from hajer.server.trace_tables import finding_counts, trace_terms

_DAYS = 14


class Day(NamedTuple):
    date: str
    next_date: str
    counts: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.counts.values())


class Record(NamedTuple):
    """One obligation's traces by status: all that are kept, and those of each recent day."""

    counts: dict[str, int]
    days: list[Day]
    last_violated: str | None

    def parameter(self, status: str) -> str:
        return BY_STATUS[status]


class Production(NamedTuple):
    """`records` are those of the obligations that have rules, by id."""

    records: dict[str, Record]
    violated: set[str]
    is_catching_up: bool


def production_of(connection: Connection, repository: Repository) -> Production:
    watched = [each for each in watched_by(connection, repository.team_id) if each.repository == repository.name]
    counts: dict[str, Counter[int]] = {term: Counter() for each in watched for term in each.terms.values()}
    for term, day, count in connection.execute(select(finding_counts).where(finding_counts.c.term.in_(counts))):
        counts[term][day] = count
    today = now_ms() // DAY_MS
    recent = [(day, _date(day), _date(day + 1)) for day in range(today - _DAYS + 1, today + 1)]
    records = {}
    for obligation, _, terms in watched:
        totals = {status: counts[terms[status]].total() for status in STATUSES}
        days = [
            Day(date, after, {status: counts[terms[status]][day] for status in STATUSES}) for day, date, after in recent
        ]
        last = _last_start(connection, terms["violated"]) if totals["violated"] else None
        records[obligation.id] = Record(totals, days, last)
    violated = {name for name, record in records.items() if record.counts["violated"]}
    return Production(records, violated, bool(watched) and has_backlog(connection, repository.team_id))


def _date(day: int) -> str:
    return timestamp(day * DAY_MS)[:10]


def _last_start(connection: Connection, term: str) -> str | None:
    start_ns = connection.scalar(select(func.max(trace_terms.c.start_ns)).where(trace_terms.c.term == term))
    return None if start_ns is None else timestamp(start_ns // 1_000_000)
