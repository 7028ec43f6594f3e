"""The pages of production traces."""

import shlex
from typing import Any

from sqlalchemy import Connection
from starlette.exceptions import HTTPException
from starlette.responses import Response

from hajer.server.calls import Call, guarded
from hajer.server.findings import Watched, current, watched_by
from hajer.server.paging import Page, page_of
from hajer.server.render import render
from hajer.server.tables import text_key
from hajer.server.trace_search import BY_STATUS, FILTERS, search, trace_named
from hajer.server.trace_tests import tests_made_from
from hajer.server.traces import Trace, count_spans, spans_of
from hajer.server.turns import cut_among


def traces_page(call: Call) -> Response:
    query = call.request.query_params
    with call.database.reading() as connection:
        watched = watched_by(connection, call.access.team_id)
        rows = _rows(connection, call, search(connection, call, watched, query, 50), watched)
    obligations = sorted({each.obligation.id for each in watched})
    return render(
        call.request,
        "traces.html",
        call.access,
        **rows,
        wanted={name: query[name] for name in FILTERS if query.get(name)},
        obligations=obligations,
        unruled=[query[name] for name in BY_STATUS.values() if query.get(name, "") not in ("", *obligations)],
        by_status=BY_STATUS,
        days=call.retention_days,
    )


def session_page(call: Call) -> Response:
    session = call.request.query_params.get("id", "")
    with call.database.reading() as connection:
        watched = watched_by(connection, call.access.team_id)
        page = search(connection, call, watched, {"session": session}, 50, oldest_first=True)
        if not session or (not page.rows and page.number == 1):
            raise HTTPException(404, "the team has no trace of this session; none arrived, or they have expired")
        rows, is_cut = (
            _rows(connection, call, page, watched),
            bool(cut_among(connection, call.access.team_id, [session])),
        )
    command = _draft_session(session)
    return render(call.request, "session.html", call.access, **rows, session=session, is_cut=is_cut, command=command)


def trace_page(call: Call) -> Response:
    team_id = call.access.team_id
    with call.database.reading() as connection:
        trace, watched = trace_named(connection, call), watched_by(connection, team_id)
        spans, tests = spans_of(connection, team_id, trace), tests_made_from(connection, team_id, trace.id)
    return render(
        call.request,
        "trace.html",
        call.access,
        trace=trace,
        findings=current(trace.findings, watched),
        has_rules=bool(watched),
        spans=spans,
        page=page_of(spans, call.number("page"), 200),
        tests=page_of(tests, call.number("tests"), 25),
        session_command=next(map(_draft_session, trace.summary.sessions), None),
    )


def _rows(connection: Connection, call: Call, page: Page[Trace], watched: list[Watched]) -> dict[str, Any]:
    counts = count_spans(connection, call.access.team_id, [trace.id for trace in page.rows])
    return {"page": page, "counts": counts, "found": {one.id: current(one.findings, watched) for one in page.rows}}


def _draft_session(session: str) -> str | None:
    """None for an id that would not reach the command as it is: a page spells out what cannot be printed."""
    if not session.isprintable():
        return None
    # Inside single quotes, fish reads a backslash as an escape. Outside them, every shell does.
    quoted = "\\\\".join(shlex.quote(part) if part else "" for part in session.split("\\"))
    return f"hajer draft --session {quoted} -o session-{text_key(session)[:8]}.yaml"


ROUTES = [
    guarded("/traces", traces_page),
    guarded("/traces/{trace_id}", trace_page),
    guarded("/sessions", session_page),
]
