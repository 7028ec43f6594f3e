import gzip

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from sqlalchemy import select, update

from factories import make_result
from hajer.server.tables import DAY_MS, now_ms
from hajer.server.trace_tables import spans, traces
from projects import wait_until
from server.platform_process import Server, make_run, otlp_span

TRACE, OTHER = "ab" * 16, "cd" * 16


def test_an_exporters_spans_join_one_trace_filtered_and_redacted(server, team):
    headers = {"Authorization": f"Bearer {team.key}"}
    exporter = OTLPSpanExporter(f"{server.url}{team.api}/otel/v1/traces", headers=headers, compression=Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("shop")
    with tracer.start_as_current_span("handle order") as root:
        attributes = {"gen_ai.tool.call.arguments": "for jo@example.com", "http.url": "unkept-attribute"}
        tracer.start_span("find order", attributes=attributes).end()
    provider.shutdown()

    page = team.page(f"/traces/{root.get_span_context().trace_id:032x}")
    assert "2 spans" in page and "find order" in page and "for [redacted:" in page
    assert "jo@example.com" not in page and "unkept-attribute" not in page
    assert "handle order" in team.page("/traces")


def test_a_span_sent_twice_is_stored_once(team):
    team.export(otlp_span(TRACE), otlp_span(TRACE))
    team.export(otlp_span(TRACE), otlp_span(TRACE, 2, parent=1))
    team.export()
    assert "2 spans" in team.page(f"/traces/{TRACE}")


def test_any_decodable_span_is_stored_and_shown(team):
    span = otlp_span(TRACE, name="a\0b", parent=1, **{"gen_ai.\0": "\0"})
    span["attributes"].append({"key": "gen_ai.score", "value": {"doubleValue": "NaN"}})
    team.export(span | {"startTimeUnixNano": str(2**64 - 1), "endTimeUnixNano": "0"})
    assert "a\\x00b" in team.page(f"/traces/{TRACE}") and "a\\x00b" in team.page("/traces")


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"\xff", {}, 400),
        (b"{", {"Content-Type": "application/json"}, 400),
        (b"", {"Authorization": "Bearer nothing"}, 401),
        (b"", {"Content-Type": "text/plain"}, 415),
        (gzip.compress(bytes(9 * 2**20)), {"Content-Encoding": "gzip"}, 413),
    ],
    ids=["damaged", "json", "key", "type", "inflates"],
)
def test_a_bad_export_is_refused_in_its_own_encoding(team, body, headers, status):
    headers = {"Content-Type": "application/x-protobuf"} | headers
    response = team.http.post(f"{team.api}/otel/v1/traces", content=body, headers=headers)
    assert response.status_code == status
    if "protobuf" in headers["Content-Type"]:
        assert response.headers["Content-Type"] == "application/x-protobuf"
        assert Status.FromString(response.content).message.startswith("the ")
    else:
        assert response.json()["message"] == response.json()["error"] != ""


def test_a_result_links_to_those_of_its_source_traces_that_are_stored(team):
    team.export(otlp_span(TRACE))
    page = team.page(team.upload(make_run([make_result(sourceTraceIds=[TRACE.upper(), OTHER, "\0"])]))["path"])
    assert f'href="/traces/{TRACE}"' in page
    assert OTHER in page and f"/traces/{OTHER}" not in page
    assert [team.http.get(f"/traces/{name}").status_code for name in (OTHER, "%00")] == [404, 404]


def test_a_long_trace_is_paged(team):
    team.export(*(otlp_span(TRACE, number, f"step {number}.") for number in range(1, 202)))
    pages = [team.page(f"/traces/{TRACE}?page={number}") for number in (1, 2, 3)]
    assert [("step 200." in page, "step 201." in page) for page in pages] == [(1, 0), (0, 1), (0, 0)]


def test_a_trace_past_the_retention_is_hidden_then_deleted(server, team):
    def stored():
        with server.database.reading() as connection:
            return set(connection.scalars(select(spans.c.trace_id).where(spans.c.team_id == team.id)))

    team.export(otlp_span(TRACE), otlp_span(OTHER))
    with server.database.writing() as connection:
        for trace_id, days in ((TRACE, 41), (OTHER, 39)):
            aged = update(traces).where(traces.c.team_id == team.id, traces.c.trace_id == trace_id)
            connection.execute(aged.values(received_at=now_ms() - days * DAY_MS))
    assert team.http.get(f"/traces/{OTHER}").status_code == 404
    with Server(server.database_url, HAJER_SERVER_TRACE_RETENTION_DAYS="40") as patient:
        assert OTHER in team.page(f"{patient.url}/traces")
        wait_until(lambda: TRACE not in stored())
    assert stored() == {OTHER}


def test_an_export_that_multiplies_its_resource_is_refused_whole(team):
    attributes = [{"key": f"deployment.{n}", "value": {"stringValue": "word " * 800}} for n in range(100)]
    many = [otlp_span(TRACE, number) for number in range(1, 500)]
    document = {"resourceSpans": [{"resource": {"attributes": attributes}, "scopeSpans": [{"spans": many}]}]}
    assert team.http.post(f"{team.api}/otel/v1/traces", json=document).status_code == 413
    assert TRACE not in team.page("/traces")
