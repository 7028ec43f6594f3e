import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from factories import make_result, make_span
from hajer.payload.encode import encode
from server.platform_process import make_git, make_run

LIMIT = 8 * 1024 * 1024


def test_health_needs_no_key(server):
    assert server.client().get("/api/health").json()["status"] == "ok"


def test_a_run_is_stored_once_and_the_first_payload_stays(team):
    run = make_run([make_result(spans=[make_span()])])
    reordered = json.dumps(dict(reversed(run.items())), indent=1).encode()
    answers = [team.post(body).status_code for body in (encode(run), encode(run), reordered, run | {"warnings": ["w"]})]
    assert answers == [201, 200, 200, 409]
    assert team.http.get(f"{team.api}/eval-runs/{run['runId']}").content == encode(run)
    assert [stored["runId"] for stored in team.runs()] == [run["runId"]]


def test_an_unknown_run_is_not_found(team):
    for run_id in ("evalrun_" + "0" * 32, "%00", "%ff"):
        assert team.http.get(f"{team.api}/eval-runs/{run_id}").status_code == 404


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (make_run([make_result(), make_result(score="high")]), "results[1].score"),
        (make_run(schemaVersion=2), "schemaVersion"),
        (make_run(runId="1"), "runId"),
        (make_run(**{"\ud800": 1}), "\ufffd"),
        (b"{", ""),
        (b"", ""),
        (b"[" * 100_000, ""),
    ],
    ids=["type", "version", "id", "key", "cut", "empty", "deep"],
)
def test_an_invalid_payload_is_refused_by_field(team, body, field):
    response = team.post(body)
    assert (response.status_code, response.json()["field"]) == (422, field)
    assert field in response.json()["error"]
    assert team.runs() == []


def test_the_limit_is_exactly_8_mib(team):
    assert team.post(encode(make_run()).ljust(LIMIT)).status_code == 201
    assert team.post(encode(make_run()).ljust(LIMIT + 1)).status_code == 413


def test_a_declared_size_past_the_limit_is_refused_before_the_body_is_sent(server, team):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30) as connection:
        head = f"POST {team.api}/eval-runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {team.key}\r\n"
        connection.sendall(f"{head}Content-Length: {LIMIT + 1}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_streamed_body_past_the_limit_is_not_buffered(server, team):
    process, sizes = psutil.Process(server.process.pid), []

    def chunks():
        for _ in range(96):
            sizes.append(process.memory_info().rss)
            yield b" " * 2**20

    assert team.http.post(f"{team.api}/eval-runs", content=chunks()).status_code == 413
    assert max(sizes) - sizes[0] < 3 * LIMIT


@pytest.mark.parametrize(
    ("git", "repository"),
    [
        (make_git(remote="git@github.com:ACME/Shop.git"), "acme/shop"),
        (make_git(repository="Acme/API"), "acme/api"),
        (make_git(repository="someone/fork"), "acme/shop"),
        (make_git(repository="https://gitlab.example/acme/api"), "acme/shop"),
        (make_git(remote="https://gitlab.example/acme/shop.git"), None),
        (None, None),
    ],
)
def test_a_run_matches_by_ci_repository_then_by_remote(team, git, repository):
    team.link("acme/api")
    assert team.upload(make_run(git=git))["repository"] == repository


@pytest.mark.parametrize("order", [("acme/shop", "acme/api"), ("acme/api", "acme/shop")])
def test_runs_attach_when_linked_later_as_if_the_link_came_first(server, order):
    team = server.team()
    assert team.upload(make_run([make_result(obligationIds=["obl_early"])]))["repository"] is None
    team.upload(make_run(git=make_git(repository="acme/api")))
    for name in order:
        team.link(name)
    assert [(run["repository"], run["onDefaultBranch"]) for run in team.runs()] == [
        ("acme/api", True),
        ("acme/shop", True),
    ]
    assert "obl_early" in team.page("/repos/acme/shop/tests")
    assert "obl_early" not in team.page("/repos/acme/api/tests")


def test_the_default_branch_follows_the_link(team):
    for git in (make_git("main"), make_git("trunk"), make_git("Trunk"), make_git(None), make_git("trunk", prNumber=4)):
        team.upload(make_run(git=git))
    assert [run["branch"] for run in team.runs() if run["onDefaultBranch"]] == ["main"]
    team.link(default_branch="trunk")
    team.link()
    assert [(run["branch"], run["prNumber"]) for run in team.runs() if run["onDefaultBranch"]] == [("trunk", None)]


def test_the_list_is_paged_newest_first(team):
    days = [team.upload(make_run(createdAt=f"2025-03-0{day}T10:00:00Z"))["createdAt"] for day in (2, 1, 3)]
    pages = [team.http.get(f"{team.api}/eval-runs?limit=2&page={number}").json() for number in (1, 2)]
    assert [run["createdAt"] for page in pages for run in page["runs"]] == sorted(days, reverse=True)
    assert [page["nextPage"] for page in pages] == [2, None]
    for query in ("page=0", "page=x", f"page={10**30}", "limit=201"):
        assert team.http.get(f"{team.api}/eval-runs?{query}").status_code == 400


def test_counts_and_status_come_from_the_results(team):
    stored = team.upload(make_run([make_result(outcome="failed")], status="passed", stats=make_run()["stats"]))
    assert (stored["status"], stored["passed"], stored["failed"]) == ("failed", 0, 1)
