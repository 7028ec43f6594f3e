"""The routes under /api that take and give production traces."""

from google.rpc.status_pb2 import Status
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hajer.conventions import STORED_CHARS
from hajer.payload.digest import payload_span
from hajer.payload.encode import encode
from hajer.redaction import redactor_for
from hajer.server.api import MAX_BODY_BYTES, json_response
from hajer.server.calls import Call, guarded
from hajer.server.findings import Watched, current, ids_with, watched_by
from hajer.server.trace_search import BY_STATUS, search, trace_named
from hajer.server.trace_summary import SERVICE
from hajer.server.traces import Arrival, Trace, spans_of, store_spans
from hajer.spans.decode import OtlpError, decode_spans

OTLP_PATH = "/otel/v1/traces"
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
        shown = payload_span(span, redactor, STORED_CHARS)
        if isinstance(service := span.attributes.get(SERVICE), str):
            shown["attributes"][SERVICE] = redactor.text(service, STORED_CHARS)
        kept.append(Arrival(span, shown, encode(shown)))
        if (room := room - len(kept[-1].body)) < 0:
            raise HTTPException(413, f"the spans would take over {_MAX_KEPT_BYTES} bytes; export smaller batches")
    store_spans(call.database, call.access.team_id, kept)
    # OTLP answers in the request's format, and an empty message means that every span was taken.
    return Response(media_type=_PROTOBUF) if _in_protobuf(call.request) else json_response({})


def list_team_traces(call: Call) -> Response:
    with call.database.reading() as connection:
        watched = watched_by(connection, call.access.team_id)
        page = search(connection, call, watched, call.request.query_params, call.number("limit", default=50, most=200))
    found = [_described(trace, watched) for trace in page.rows]
    return json_response({"traces": found, "nextPage": page.number + 1 if page.more else None})


def fetch_trace(call: Call) -> Response:
    with call.database.reading() as connection:
        trace = trace_named(connection, call)
        watched, spans = watched_by(connection, call.access.team_id), spans_of(connection, call.access.team_id, trace)
    findings = [
        {"obligation": each.obligation.id, "repository": each.repository, "status": status, "reasons": reasons}
        for status, each, reasons in current(trace.findings, watched)
    ]
    return json_response(_described(trace, watched) | {"findings": findings, "spans": spans})


def _described(trace: Trace, watched: list[Watched]) -> dict[str, object]:
    summary, shown = trace.summary, current(trace.findings, watched)
    return {
        "traceId": trace.id,
        "name": summary.name,
        **{kind: summary.one(kind) for kind in ("workflow", "session", "user", "service")},
        "startTime": summary.start_ms,
        "endTime": summary.end_ms,
        "failed": bool(summary.all("failed")),
        "judged": not trace.waiting,
        **{parameter: ids_with(status, shown) for status, parameter in BY_STATUS.items()},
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
