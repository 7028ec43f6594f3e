"""The routes under /api."""

from sqlalchemy import select
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hajer._version import __version__
from hajer.payload.encode import encode
from hajer.payload.read import PayloadError
from hajer.server.branch import COMPLETE, standing_run, suite_named
from hajer.server.calls import Call, guarded
from hajer.server.outline import short
from hajer.server.repositories import link_command, match_repository, origin_of
from hajer.server.runs import StoredRun, body_of, find_run, list_runs, store_run
from hajer.server.tables import runs

MAX_BODY_BYTES = 8 * 1024 * 1024
_JSON = "application/json"


def json_response(document: object, status: int = 200) -> Response:
    return Response(encode(document), status, media_type=_JSON)


def health(request: Request) -> Response:
    with request.app.state.database.reading() as connection:
        connection.execute(select(1))
    return json_response({"status": "ok", "version": __version__})


def upload_run(call: Call) -> Response:
    try:
        receipt, run = store_run(call.database, call.access.team_id, call.body)
    except PayloadError as error:
        return json_response({"error": str(error), "field": error.field}, 422)
    if receipt == "different":
        raise HTTPException(409, f"a different payload is stored as {run.summary['runId']}; the first one stays")
    return json_response(_described(run), 201 if receipt == "stored" else 200)


def list_team_runs(call: Call) -> Response:
    number, size = call.number("page"), call.number("limit", default=50, most=200)
    with call.database.reading() as connection:
        page = list_runs(connection, runs.c.team_id == call.access.team_id, number=number, size=size)
    return json_response({"runs": list(map(_described, page.rows)), "nextPage": number + 1 if page.more else None})


def fetch_run(call: Call) -> Response:
    with call.database.reading() as connection:
        if run := find_run(connection, call.access.team_id, call.request.path_params["run_id"]):
            return Response(body_of(connection, run), media_type=_JSON)
    raise HTTPException(404, "the team has no run with this id")


def fetch_default_run(call: Call) -> Response:
    query = call.request.query_params
    if "suite" not in query:
        raise HTTPException(400, "suite is required")
    origin = origin_of(query.get("repository"), query.get("remoteUrl"))
    with call.database.reading() as connection:
        repository = match_repository(connection, call.access.team_id, origin)
        if repository is None:
            name = origin.ci_name or origin.remote_name
            reason = f"{name} is not linked to the team; link it with `{link_command(call.access, name)}`"
            unnamed = "the run matches no repository; it needs a github.com remote, or an owner/name from CI"
            return json_response({"error": reason if name else unnamed, "code": "not_linked"}, 404)
        excluded = find_run(connection, call.access.team_id, query.get("exclude", ""))
        others = [runs.c.id != excluded.id] if excluded else []
        run = standing_run(connection, suite_named(connection, repository, short(query["suite"])), COMPLETE, *others)
        return Response(body_of(connection, run), media_type=_JSON) if run else Response(status_code=204)


def _described(run: StoredRun) -> dict[str, object]:
    path = f"/runs/{run.summary['runId']}"
    return {**run.summary, "repository": run.repository, "onDefaultBranch": run.on_default_branch, "path": path}


ROUTES = [
    Route("/api/health", health),
    guarded("/api/teams/{team}/eval-runs", upload_run, post_bytes=MAX_BODY_BYTES),
    guarded("/api/teams/{team}/eval-runs", list_team_runs),
    guarded("/api/teams/{team}/eval-runs/{run_id}", fetch_run),
    guarded("/api/teams/{team}/default-branch-run", fetch_default_run),
]
