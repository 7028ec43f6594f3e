import gzip
import html
import re
import subprocess
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode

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
from server.traffic import call, found, send, turn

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


def test_a_long_trace_keeps_its_nesting_and_time_axis_on_later_pages(team):
    team.export(*(otlp_span(TRACE, number, f"step {number}.", parent=number > 1) for number in range(1, 202)))
    pages = [team.page(f"/traces/{TRACE}?page={number}") for number in (1, 2, 3)]
    assert [("step 200." in page, "step 201." in page) for page in pages] == [(1, 0), (0, 1), (0, 1)]
    assert re.findall('<details class="(d.).*?<rect x="([0-9]+)"', pages[1]) == [("d1", "994")]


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


def test_every_filter_finds_its_traces(team):
    first = turn(call("verify"), call("refund", failed=True), session="s1", user="u1", trace_id=TRACE)
    second = turn(call("verify"), session="s1", user="jo@example.com", workflow="other", trace_id=OTHER)
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "desk"}}]}
    for span in (*second, *first):
        document = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}
        team.http.post(f"{team.api}/otel/v1/traces", json=document)
    other, row = found(team)
    shown = {"name": "POST /chat", "workflow": "refunds", "session": "s1", "user": "u1", "service": "desk"}
    assert row.items() >= (shown | {"failed": True, "violates": []}).items() and not other["failed"]
    between = other["startTime"]
    moment = datetime.fromtimestamp(between / 1000, timezone(timedelta(hours=2))).isoformat()
    for query, expected in (
        ({"workflow": "refunds"}, [TRACE]),
        ({"session": "s1", "user": ""}, [OTHER, TRACE]),
        ({"session": "s1", "limit": 1, "page": 2}, [TRACE]),
        ({"user": "u1"}, [TRACE]),
        ({"user": other["user"]}, []),
        ({"tool": "verify", "workflow": "other"}, [OTHER]),
        ({"tool": "refund", "workflow": "other"}, []),
        ({"tool": "%\0'"}, []),
        ({"errors": 1}, [TRACE]),
        ({"violates": "nothing"}, []),
        ({"traceId": OTHER.upper()}, [OTHER]),
        ({"traceId": "aba", "session": "s1"}, [TRACE]),
        ({"since": between}, [OTHER]),
        ({"until": moment, "session": "s1"}, [TRACE]),
        ({"since": "0001-01-01", "until": "9999-12-31 23:59"}, [OTHER, TRACE]),
    ):
        assert [each["traceId"] for each in found(team, **query)] == expected, query
        page = team.page(f"/traces?{urlencode(query)}")
        assert "limit" in query or re.findall('href="/traces/(.{32})"', page) == expected
    for name, value in (("errors", "yes"), ("since", "today"), ("until", "9" * 5000), ("traceId", "%")):
        response = team.http.get(f"{team.api}/traces", params={name: value})
        assert response.status_code == 400 and response.json()["error"].startswith(f"{name} must be")
    assert "past the end" in team.page("/traces?page=2")
    spans = team.http.get(f"{team.api}/traces/{TRACE}").json()["spans"]
    assert [span["name"] for span in spans] == [
        "POST /chat",
        "workflow refunds",
        "execute_tool verify",
        "execute_tool refund",
    ]


@pytest.mark.parametrize("session", ["chat_81", "-o", 'it\'s $(echo a) `echo b` "é" ##', "a\\'; echo c\\", "../a?b#c"])
def test_a_sessions_page_has_its_turns_in_order_and_a_command_that_a_shell_reads_as_meant(team, session):
    turns = [turn(session=session) for _ in range(3)]
    ids = [send(team, each) for each in turns[::-1]][::-1]
    page = team.page(html.unescape(re.search('href="(/sessions[^"]+)"', team.page("/traces"))[1]))
    assert re.findall('href="/traces/(.{32})"', page) == ids
    command = html.unescape(re.search('command">(.*)</pre>', page)[1])
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], text=True).splitlines()
    assert words[:5] == ["hajer", "draft", "--session", session, "-o"] and len(words) == 6


def test_a_session_id_that_a_page_cannot_show_gets_no_command(team):
    send(team, turn(session="a\nb"))
    assert "hajer draft" not in team.page("/sessions?id=a%0Ab")
    assert [team.http.get(f"/sessions{query}").status_code for query in ("", "?id=a")] == [404, 404]


def test_a_trace_links_to_the_latest_result_of_each_test_made_from_it(server, team):
    server.team().upload(make_run([make_result("a stranger's", sourceTraceIds=[TRACE])]))
    for outcome in ("failed", "passed"):
        run = team.upload(make_run([make_result("drafted", outcome, sourceTraceIds=[TRACE.upper(), TRACE])]))
    team.export(otlp_span(TRACE))
    page = team.page(f"/traces/{TRACE}")
    [link] = re.findall('href="(/runs/[^"]+)"', page)
    assert link.startswith(run["path"]) and "drafted" in team.page(link)
    assert f"hajer draft {TRACE} -o " in page
