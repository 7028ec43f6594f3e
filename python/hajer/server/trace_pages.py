"""The pages of production traces."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from hajer.server import traces
from hajer.server.calls import Call, guarded
from hajer.server.render import render


def traces_page(call: Call) -> Response:
    with call.database.reading() as connection:
        page = traces.list_traces(connection, call.access.team_id, call.retention_days, call.number("page"), 50)
    return render(call.request, "traces.html", call.access, page=page, days=call.retention_days)


def trace_page(call: Call) -> Response:
    team_id, days = call.access.team_id, call.retention_days
    with call.database.reading() as connection:
        trace = traces.find_trace(connection, team_id, days, call.request.path_params["trace_id"])
        if trace is None:
            raise HTTPException(404, "the team has no trace with this id; it never arrived, or it has expired")
        page = traces.spans_of(connection, team_id, trace, call.number("page"), 200)
    return render(call.request, "trace.html", call.access, trace=trace, page=page)


ROUTES = [
    guarded("/traces", traces_page),
    guarded("/traces/{trace_id}", trace_page),
]
