"""Stored traces and sessions, read back as the turns that rules judge."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from hajer.conventions import CLIP_SLACK, HIDDEN, RESULT, STORED_CHARS, TOOL_NAME
from hajer.payload.model import Span
from hajer.payload.stored import received_span
from hajer.rules.production import Turn, gap_of, turn_of
from hajer.server.trace_queue import in_batches
from hajer.server.trace_summary import Summary, read_summary, term
from hajer.server.trace_tables import cut_sessions, of_team, spans, trace_terms, traces
from hajer.spans.model import ReceivedSpan
from hajer.spans.tools import arguments_key

MOST_SPANS, MOST_TURNS = 10_000, 200
_SURELY_WHOLE = STORED_CHARS - CLIP_SLACK
# What redaction leaves of a home folder, and of a structure that is too long or deep.
_ALTERED = re.compile(r'(?<![\w~])~(?![\w~])|"…"')


class Session(NamedTuple):
    """`turns` are by trace id. `gap` says why some are not among them."""

    turns: dict[str, Summary]
    gap: str | None


def read_sessions(connection: Connection, team_id: str, names: Iterable[str]) -> dict[str, Session]:
    named = {term(team_id, "session", name): name for name in names}
    if not named:
        return {}
    sizes = select(trace_terms.c.term).where(trace_terms.c.term.in_(named)).group_by(trace_terms.c.term)
    long = set(connection.scalars(sizes.having(func.count() > MOST_TURNS)))
    turns: defaultdict[str, dict[str, Summary]] = defaultdict(dict)
    members = select(trace_terms.c.term, traces.c.trace_id, traces.c.summary).join_from(trace_terms, traces)
    for key, trace_id, summary in connection.execute(members.where(trace_terms.c.term.in_(named.keys() - long))):
        turns[key][trace_id] = read_summary(summary)
    # Read last, so that a turn that expires meanwhile is not missed by both queries.
    gaps = dict.fromkeys(cut_among(connection, team_id, named.values()), "one has expired")
    gaps |= dict.fromkeys(long, f"it has over {MOST_TURNS}; give each conversation a session id of its own")
    return {name: Session(turns[key], gaps.get(key)) for key, name in named.items()}


def cut_among(connection: Connection, team_id: str, names: Iterable[str]) -> list[str]:
    """The terms of those sessions that have lost a turn to retention."""
    terms = [term(team_id, "session", name) for name in names]
    return list(connection.scalars(select(cut_sessions.c.term).where(cut_sessions.c.term.in_(terms))))


def read_turns(
    connection: Connection, team_id: str, trace_ids: Iterable[str], read_arguments: dict[str, Collection[str]]
) -> dict[str, Turn]:
    turns = dict.fromkeys(trace_ids, gap_of("one has expired"))
    columns = (spans.c.trace_id, spans.c.start_ns, spans.c.end_ns, spans.c.tracer, spans.c.body)
    for some in in_batches(turns):
        query = select(*columns).where(of_team(spans, team_id), spans.c.trace_id.in_(some))
        found = connection.execute(query.order_by(spans.c.trace_id).execution_options(yield_per=2000))
        for trace_id, group in itertools.groupby(found, lambda row: row[0]):
            rows = list(itertools.islice(group, MOST_SPANS + 1))
            too_long = len(rows) > MOST_SPANS and gap_of(f"the trace has over {MOST_SPANS:,} spans")
            turns[trace_id] = too_long or turn_of(_readings(rows), read_arguments)
    return turns


def _readings(rows: list[Any]) -> list[list[ReceivedSpan]]:
    """An old span's end is known to the millisecond, and its tracer not at all. So it is read at both extremes."""
    read = [_received(*row) for row in rows]
    if all(span.scope for span in read):
        return [read]
    return [
        read,
        [
            span if span.scope else span._replace(end_ns=span.end_ns and span.end_ns + 999_999, scope=span.span_id)
            for span in read
        ],
    ]


def _received(trace_id: str, start_ns: int, end_ns: int | None, tracer: int | None, body: bytes) -> ReceivedSpan:
    span: Span = json.loads(body.decode())
    attributes = span["attributes"]
    if TOOL_NAME in attributes:
        for key in (arguments_key(attributes), RESULT):
            if key in attributes:
                attributes[key] = _as_it_was(attributes[key])
    read = received_span(trace_id, span)
    end_ns = read.end_ns if end_ns is None else end_ns
    return read._replace(start_ns=start_ns, end_ns=end_ns, scope="" if tracer is None else str(tracer))


def _as_it_was(value: object) -> object:
    """The value, with what may have been changed without a marker hidden."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > _SURELY_WHOLE:
        return HIDDEN
    return _ALTERED.sub(lambda found: found[0].replace("…", "~").replace("~", "[redacted]"), text)
