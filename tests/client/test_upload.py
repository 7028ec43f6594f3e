import copy
import json
import shutil
import socket
import ssl
import subprocess

import pytest

from factories import make_payload, make_result, make_span
from hajer.client import platform
from hajer.client.upload import upload, waits
from hajer.payload.encode import encode
from hajer.settings import Settings, load_settings
from scripted_platform import API_KEY, drip, hang_up, reply, scripted_platform, stall


def settings_for(server, **changes):
    return load_settings(server.env)._replace(**{"eval_upload_backoff_initial_ms": 1} | changes)


def test_the_request_is_the_payload_as_compact_sorted_json_under_its_run_id():
    payload = make_payload([make_result(output="déjà \ud83d \x00", score=float("nan"))])
    with scripted_platform(201) as server:
        result = upload(payload, settings_for(server))
    assert (result.outcome, result.ok, result.detail) == ("uploaded", True, None)
    [request] = server.requests
    assert (request.method, request.path) == ("POST", "/api/teams/team_1/eval-runs")
    assert request.headers["Authorization"] == f"Bearer {API_KEY}"
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["Idempotency-Key"] == payload["runId"]
    sent = json.loads(request.body)
    assert sent["results"][0]["output"] == "déjà \ufffd \x00"
    assert request.body.decode() == json.dumps(sent, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


@pytest.mark.parametrize(
    ("script", "outcome", "attempts"),
    [
        *(([status], "uploaded", 1) for status in (200, 201, 202, reply(204, b""), 409)),
        *(([status], "failed (REFUSED)", 1) for status in (400, 401, 403, 404, 408, 413, 422, 429)),
        *(([answer], "failed (UNREACHABLE)", 3) for answer in (500, 503, hang_up)),
        ([lambda handler: handler.wfile.write(b"not HTTP\r\n\r\n")], "failed (UNREACHABLE)", 3),
        ([502, hang_up, 201], "uploaded", 3),
        ([500, 409], "uploaded", 2),
        ([500, 401], "failed (REFUSED)", 2),
        ([stall], "failed (TIMEOUT)", 3),
        ([stall, 200], "uploaded", 2),
        ([500, 500, stall], "failed (TIMEOUT)", 3),
        ([stall, stall, 500], "failed (UNREACHABLE)", 3),
    ],
)
def test_each_answer_has_its_outcome_and_every_attempt_is_the_same(script, outcome, attempts):
    payload = make_payload()
    with scripted_platform(*script) as server:
        result = upload(payload, settings_for(server, eval_upload_deadline_ms=500 if stall in script else 30_000))
    assert (result.outcome, result.ok, result.detail is None) == (outcome, *[outcome == "uploaded"] * 2)
    sent = [(request.headers["Idempotency-Key"], request.body) for request in server.requests]
    assert sent == [(payload["runId"], encode(payload))] * attempts


def test_a_port_where_nothing_listens_is_unreachable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        result = upload(make_payload(), Settings("key", "team", url, eval_upload_attempts=1))
    assert result.outcome == "failed (UNREACHABLE)"
    assert result.detail.startswith(f"after 1 attempt, {url} could not be reached")


def test_the_wait_doubles_up_to_its_cap():
    assert list(waits(Settings())) == [0.2, 0.4]
    assert list(waits(Settings(eval_upload_attempts=11)))[-3:] == [25.6, 30, 30]
    assert list(waits(Settings(eval_upload_backoff_max_ms=50))) == [0.05, 0.05]


def test_attempts_are_really_spaced_by_the_waits():
    with scripted_platform(500) as server:
        upload(make_payload(), settings_for(server, eval_upload_backoff_initial_ms=40, eval_upload_attempts=4))
    first, second, third, fourth = (request.at for request in server.requests)
    assert second - first >= 0.04 and third - second >= 0.08 and fourth - third >= 0.16


@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"])
def test_a_server_that_drips_bytes_times_out_and_is_hung_up_on(head):
    with scripted_platform(drip(head)) as server:
        result = upload(make_payload(), settings_for(server, eval_upload_deadline_ms=500, eval_upload_attempts=1))
        assert server.hung_up.wait(10)
    assert result.outcome == "failed (TIMEOUT)"
    assert "HAJER_EVAL_UPLOAD_DEADLINE_MS" in result.detail


def test_a_server_that_never_reads_times_out():
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        settings = Settings("key", "team", url, eval_upload_attempts=1, eval_upload_deadline_ms=300)
        assert upload(make_payload(), settings, b" " * 8_000_000).outcome == "failed (TIMEOUT)"


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_never_followed(status):
    with scripted_platform(201) as other, scripted_platform(reply(status, Location=other.url)) as server:
        result = upload(make_payload(), settings_for(server))
    assert (result.outcome, len(server.requests), other.requests) == ("failed (UNREACHABLE)", 1, [])
    assert f"{status} (a redirect to {other.url})" in result.detail


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b'{"error": "the key is revoked"}', " (the key is revoked)"),
        (b'{"detail": "No."}', " (No)"),
        (b'{"error": {"message": "nested"}}', " (nested)"),
        (b"<html><title>Gateway</title><p>long</p>", " (Gateway)"),
        (b"", ""),
        (f"bad {API_KEY}\n\x1b[2J##[error]".encode() + b"\xff", " (bad [redacted:API_KEY] \\x1b[2J##\\[error]\ufffd)"),
        (b"[" * 10_000_000, f" ({'[' * 299}…)"),
    ],
    ids=lambda value: str(len(value)),
)
def test_a_refusal_is_one_safe_line_with_status_message_and_advice(body, said):
    with scripted_platform(reply(401, body)) as server:
        result = upload(make_payload(), settings_for(server, redact_client=False))
    assert result.detail.startswith(f"{server.url} answered 401{said}; check HAJER_API_KEY")


@pytest.mark.parametrize(
    ("changes", "named"),
    [({"api_key": None}, "HAJER_API_KEY"), ({"team_id": None}, "HAJER_TEAM_ID"), ({"disabled": True}, "DISABLED")],
)
def test_without_credentials_or_when_disabled_nothing_is_sent(changes, named):
    with scripted_platform(201) as server:
        result = upload(make_payload(), settings_for(server, **changes))
    assert (result.outcome, result.ok, server.requests) == ("skipped (INERT)", False, [])
    assert named in result.detail


def test_a_payload_without_a_run_id_is_not_sent():
    with scripted_platform(201) as server:
        assert upload(make_payload(runId=""), settings_for(server)).outcome == "failed (NO_RUN_ID)"
    assert server.requests == []


def test_trimming_drops_spans_then_outputs_then_gives_up():
    def blanked(**blanks):
        return encode(payload | {"results": [result | blanks for result in payload["results"]]})

    payload = make_payload([make_result(name, output="é" * 500, spans=[make_span()]) for name in "ab"])
    original = copy.deepcopy(payload)
    steps = [encode(payload), blanked(spans=[]), blanked(spans=[], output=None)]
    with scripted_platform(201) as server:
        limits = [len(body) - less for body in steps for less in (0, 1)]
        results = [upload(payload, settings_for(server, eval_upload_max_bytes=limit)) for limit in limits]
    assert [request.body for request in server.requests] == [steps[0], steps[1], steps[1], steps[2], steps[2]]
    assert [result.outcome for result in results] == ["uploaded"] * 5 + ["failed (BODY_OVER_BOUND)"]
    assert "without its spans to" in results[1].detail and "without its spans and outputs" in results[3].detail
    assert payload == original


def test_the_team_id_stays_one_part_of_the_path_below_the_base_url():
    with scripted_platform(201) as server:
        for team in ("a/../b?c#d", ".."):
            upload(make_payload(), settings_for(server, team_id=team, base_url=server.url + "/hajer"))
    assert [request.path for request in server.requests] == [
        "/hajer/api/teams/a%2F..%2Fb%3Fc%23d/eval-runs",
        "/hajer/api/teams/%2E%2E/eval-runs",
    ]


def test_a_password_in_the_base_url_neither_replaces_the_key_nor_is_printed():
    with scripted_platform(403) as server:
        result = upload(make_payload(), settings_for(server, base_url=server.url.replace("//", "//ann:hunter2@")))
    assert server.requests[0].headers["Authorization"] == f"Bearer {API_KEY}"
    assert "hunter2" not in result.detail


def test_a_platform_on_this_machine_is_not_reached_through_a_proxy(monkeypatch):
    with scripted_platform(502) as proxy, scripted_platform(201) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert upload(make_payload(), settings_for(server)).ok
    assert proxy.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_sends_the_key_only_to_a_trusted_certificate(monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with scripted_platform(201, drip(b"HTTP/1.1 200 OK\r\nX: "), tls=tls) as server:
        settings = settings_for(server, eval_upload_attempts=1)
        assert "SSL_CERT_FILE" in upload(make_payload(), settings).detail
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing"))
        assert upload(make_payload(), settings).outcome == "failed (UNREACHABLE)"
        assert server.requests == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert upload(make_payload(), settings).ok
        assert upload(make_payload(), settings._replace(eval_upload_deadline_ms=800)).outcome == "failed (TIMEOUT)"
        assert server.hung_up.wait(10)


def test_get_sends_the_key_only_when_asked_and_bounds_the_answer():
    with scripted_platform(reply(200, b"0123456789")) as server:
        settings = settings_for(server)
        health = platform.get(settings, "/api/health", authenticated=False)
        runs = platform.get(settings, platform.team_path(settings, "eval-runs"), {"suite": "a&b"}, most_bytes=4)
    assert (health.status, health.body, health.whole, runs.body, runs.whole) == (
        200,
        b"0123456789",
        True,
        b"0123",
        False,
    )
    assert [(request.path, request.headers["Authorization"]) for request in server.requests] == [
        ("/api/health", None),
        ("/api/teams/team_1/eval-runs?suite=a%26b", f"Bearer {API_KEY}"),
    ]
