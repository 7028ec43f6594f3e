"""Finding traces by what a query string says of them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, exists, false, select
from starlette.exceptions import HTTPException

from hajer.server.calls import Call
from hajer.server.findings import Watched
from hajer.server.paging import Page, fetch_page
from hajer.server.trace_summary import term
from hajer.server.trace_tables import trace_terms, traces
from hajer.server.trace_tests import TRACE_ID
from hajer.server.traces import LATEST_NS, Trace, kept, read_trace

# The parameter that finds an obligation's traces of each status.
BY_STATUS = {"violated": "violates", "unknown": "unknown", "held": "holds"}
# The likeliest to be rare is first, since the search walks its index and only looks the others up.
_TERMS = ("session", "user", "violates", "errors", "unknown", "tool", "holds", "workflow")
FILTERS = (*_TERMS, "traceId", "since", "until")
_EPOCH = datetime.fromtimestamp(0, UTC)


def trace_named(connection: Connection, call: Call) -> Trace:
    """The one in the request's path."""
    trace_id = call.request.path_params["trace_id"].lower()
    query = select(traces).where(kept(call.access.team_id, call.retention_days), traces.c.trace_id == trace_id)
    if TRACE_ID.fullmatch(trace_id) and (row := connection.execute(query).first()):
        return read_trace(row)
    raise HTTPException(404, "the team has no trace with this id; it never arrived, or it has expired")


def search(
    connection: Connection,
    call: Call,
    watched: list[Watched],
    query: Mapping[str, str],
    size: int,
    *,
    oldest_first: bool = False,
) -> Page[Trace]:
    """An empty filter, as a form sends it, is none."""
    team_id, days, number = call.access.team_id, call.retention_days, call.number("page")
    wanted = {name: query[name] for name in FILTERS if query.get(name)}
    if wanted.get("errors", "1") != "1":
        raise HTTPException(400, "errors must be 1, or left out")
    choices = [_terms(team_id, name, wanted[name], watched) for name in _TERMS if name in wanted]
    found, walked = select(traces).where(kept(team_id, days)), traces
    if choices and "traceId" not in wanted:
        walked = trace_terms
        found = found.join_from(trace_terms, traces).where(_one_of(trace_terms, first := choices.pop(0)))
        if len(first) > 1:
            # Two repositories use the id, and a trace may have the term of each.
            found = found.distinct().add_columns(trace_terms.c.start_ns, trace_terms.c.trace_id)
    place = (walked.c.start_ns, walked.c.trace_id)
    for terms in choices:
        other = trace_terms.alias()
        found = found.where(
            exists().where(_one_of(other, terms), other.c.start_ns == place[0], other.c.trace_id == place[1])
        )
    if "traceId" in wanted:
        start = wanted["traceId"].strip().lower()
        if not re.fullmatch("[0-9a-f]{1,32}", start):
            raise HTTPException(400, "traceId must be a trace's 32 hexadecimal digits, or the first of them")
        found = found.where(traces.c.trace_id.between(start.ljust(32, "0"), start.ljust(32, "f")))
    if "since" in wanted:
        found = found.where(place[0] >= _time_ns("since", wanted["since"]))
    if "until" in wanted:
        found = found.where(place[0] < _time_ns("until", wanted["until"]))
    order = place if oldest_first else [column.desc() for column in place]
    return fetch_page(connection, found.order_by(*order), read_trace, number, size)


def _terms(team_id: str, name: str, value: str, watched: list[Watched]) -> set[str]:
    for status, parameter in BY_STATUS.items():
        if name == parameter:
            return {each.terms[status] for each in watched if each.obligation.id == value}
    return {term(team_id, name, value)}


def _one_of(table: Any, terms: set[str]) -> Any:
    return table.c.term.in_(terms) if terms else false()


def _time_ns(name: str, text: str) -> int:
    try:
        if text.isdecimal():
            return min(int(text) * 1_000_000, LATEST_NS)
        moment = datetime.fromisoformat(text)
        elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    except ValueError:
        forms = "such as 2025-03-01 or 2025-03-01T10:00:00Z, or milliseconds since 1970"
        raise HTTPException(400, f"{name} must be a time, {forms}") from None
    return max(0, min(elapsed // timedelta(microseconds=1) * 1000, LATEST_NS))
