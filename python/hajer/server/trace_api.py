"""The routes under /api that take and give production traces."""

from collections.abc import Sequence

from google.rpc.status_pb2 import Status
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hajer.payload.digest import payload_span
from hajer.payload.encode import encode
from hajer.payload.model import Span
from hajer.redaction import redactor_for
from hajer.server import traces
from hajer.server.api import MAX_BODY_BYTES, json_response
from hajer.server.calls import Call, guarded
from hajer.spans.decode import OtlpError, decode_spans

OTLP_PATH = "/otel/v1/traces"
_ATTRIBUTE_CHARS = 4096
# Every span is kept with its resource's attributes, so a small request can stand for far more.
_MAX_KEPT_BYTES = 4 * MAX_BODY_BYTES
_PROTOBUF = "application/x-protobuf"


def receive_traces(call: Call) -> Response:
    content_type, encoding = (call.request.headers.get(f"content-{name}", "") for name in ("type", "encoding"))
    try:
        spans = decode_spans(call.body, content_type, encoding, MAX_BODY_BYTES)
    except OtlpError as error:
        raise HTTPException(error.status, str(error)) from error
    redactor, kept, room = redactor_for(call.request.app.state.settings), [], _MAX_KEPT_BYTES
    for span in spans:
        kept.append((span, encode(payload_span(span, redactor, _ATTRIBUTE_CHARS))))
        if (room := room - len(kept[-1][1])) < 0:
            raise HTTPException(413, f"the spans would take over {_MAX_KEPT_BYTES} bytes; export smaller batches")
    traces.store_spans(call.database, call.access.team_id, kept)
    # OTLP answers in the request's format, and an empty message means that every span was taken.
    return Response(media_type=_PROTOBUF) if _in_protobuf(call.request) else json_response({})


def list_team_traces(call: Call) -> Response:
    number, size = call.number("page"), call.number("limit", default=50, most=200)
    team_id, wanted = call.access.team_id, call.request.query_params.get("session")
    with call.database.reading() as connection:
        page = traces.list_traces(connection, team_id, call.retention_days, number, size)
        found = [
            _described(trace, traces.spans_of(connection, team_id, trace, 1, trace.span_count).rows)
            for trace in page.rows
        ]
    found = [each for each in found if wanted in (None, each["session"])]
    return json_response({"traces": found, "nextPage": number + 1 if page.more else None})


def fetch_trace(call: Call) -> Response:
    team_id = call.access.team_id
    with call.database.reading() as connection:
        trace = traces.find_trace(connection, team_id, call.retention_days, call.request.path_params["trace_id"])
        if trace is None:
            raise HTTPException(404, "the team has no trace with this id; it never arrived, or it has expired")
        spans = traces.spans_of(connection, team_id, trace, 1, trace.span_count).rows
    return json_response(_described(trace, spans) | {"spans": spans})


def _described(trace: traces.Trace, spans: Sequence[Span]) -> dict[str, object]:
    keys = {"workflow": "hajer.workflow.id", "session": "session.id", "user": "user.id"}
    named = {
        name: next(filter(None, (span["attributes"].get(key) for span in spans)), None) for name, key in keys.items()
    }
    failed = any(span["status"] == "error" for span in spans)
    return {
        "traceId": trace.id,
        "name": spans[0]["name"],
        "startTime": spans[0]["startTime"],
        "failed": failed,
        "violates": [],
        **named,
    }


def otlp_refusal(request: Request, error: HTTPException) -> Response:
    """A google.rpc.Status in the request's encoding. In JSON it also has the `error` of every other refusal."""
    if not _in_protobuf(request):
        return json_response({"message": error.detail, "error": error.detail}, error.status_code)
    return Response(Status(message=error.detail).SerializeToString(), error.status_code, media_type=_PROTOBUF)


def _in_protobuf(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(_PROTOBUF)


ROUTES = [
    guarded(f"/api/teams/{{team}}{OTLP_PATH}", receive_traces, post_bytes=MAX_BODY_BYTES),
    guarded("/api/teams/{team}/traces", list_team_traces),
    guarded("/api/teams/{team}/traces/{trace_id}", fetch_trace),
]
