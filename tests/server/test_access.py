from pathlib import Path
from typing import NamedTuple

import pytest
from sqlalchemy import select, update

from factories import make_result
from hajer.project.manifest import Manifest, Obligation
from hajer.server.accounts import revoke_key
from hajer.server.app import ROUTES
from hajer.server.tables import api_keys, metadata, sessions
from server.platform_process import Team, form_token, make_git, make_run, otlp_span

TRACE = "ab" * 16
OPEN = {"/api/health", "/sign-in", "/sign-out"}
GUARDED = [(min(route.methods), route.path) for route in ROUTES if route.path not in OPEN]
every_route = pytest.mark.parametrize(("method", "path"), GUARDED)


class Owner(NamedTuple):
    """A team in all of whose data the word `private` stands."""

    team: Team
    run_id: str

    def ask(self, client, method, path, team_id=None, **options):
        names = {"run_id": self.run_id, "trace_id": TRACE, "owner": "acme", "name": "shop"}
        spans = [otlp_span(TRACE, 9, "intruding")]
        body = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]} if "otel" in path else self.rival()
        address = (
            path.format(team=team_id or self.team.id, **names)
            + "?suite=private&repository=acme/shop"
            + "&id=private" * ("session" in path)
        )
        return client.request(method, address, json=body if method == "POST" else None, **options)

    def rival(self):
        return make_run([make_result("intruding", obligationIds=["intruding"])], runId=self.run_id, suiteId="private")

    def views(self):
        return [self.ask(self.team.http, method, path).text for method, path in GUARDED if method == "GET"]


@pytest.fixture(scope="module")
def owner(server):
    team = server.team()
    team.link(manifest=Manifest(Path(), [], [Obligation("obl_private", "private", "wf", None)]))
    team.upload(make_run(git=None, suiteId="private"))
    team.export(otlp_span(TRACE, name="private", **{"session.id": "private"}))
    run = make_run([make_result("private", obligationIds=["obl_private"])], suiteId="private")
    return Owner(team, team.upload(run)["runId"])


def test_the_owner_sees_its_data_on_every_route(owner):
    assert all("private" in view for view in owner.views())


@every_route
def test_every_route_needs_a_key_or_session(server, owner, method, path):
    stranger = server.client()
    for headers in ({}, {"Cookie": "hajer_session=made-up"}, {"Authorization": f"Basic {owner.team.key}"}):
        response = owner.ask(stranger, method, path, headers=headers)
        assert response.status_code == 401 or response.headers["location"].startswith("/sign-in")
    for key in (owner.team.key[:-1], owner.team.key[:14], "é"):
        headers = {"Authorization": f"Bearer {key}".encode()}
        assert owner.ask(stranger, method, path, headers=headers).status_code == 401


@every_route
def test_one_team_cannot_read_or_write_anothers_data(owner, team, method, path):
    before = owner.views()
    for client in (team.http, team.session()):
        if "{team}" in path:
            assert owner.ask(client, method, path).status_code in (401, 403)
        # Under its own team id, with the owner's run id, trace id and repository name.
        response = owner.ask(client, method, path, team.id)
        assert response.status_code in (200, 201, 204, 401, 404)
        assert method == "POST" or "private" not in response.text
    assert owner.views() == before


def test_linking_takes_no_other_teams_runs(server):
    first, second = server.team(), server.team()
    first.upload(make_run([make_result(obligationIds=["obl_private"])], git=make_git(repository="acme/shop")))
    second.link()
    assert first.runs()[0]["repository"] is None
    assert "private" not in second.page("/repos/acme/shop/tests")


def test_a_source_trace_of_another_team_is_not_linked(owner, team):
    assert f"/traces/{TRACE}" not in team.page(team.upload(make_run([make_result(sourceTraceIds=[TRACE])]))["path"])


def test_a_session_reads_the_api_and_never_writes(team):
    session = team.session()
    assert session.get(f"{team.api}/eval-runs").status_code == 200
    assert session.post(f"{team.api}/eval-runs", json=make_run()).status_code == 401


def test_revoking_a_key_ends_its_sessions_only(server, team):
    colleague = server.team(team.name)
    ended, kept = team.session(), colleague.session()
    with server.database.writing() as connection:
        revoke_key(connection, team.key)
    assert [client.get("/").status_code for client in (team.http, ended, colleague.http, kept)] == [401, 303, 200, 200]


def test_a_session_ends_when_it_expires_or_signs_out(server, team):
    leaving = team.session()
    copy = server.client(cookies=dict(leaving.cookies))
    assert copy.get("/").status_code == 200
    assert leaving.post("/sign-out", data={"token": form_token(leaving)}).status_code == 303
    assert copy.get("/").status_code == 303

    old = team.session()
    with server.database.writing() as connection:
        connection.execute(update(sessions).where(sessions.c.key_id == team.key[:14]).values(expires_at=1))
    assert old.get("/").status_code == 303


@pytest.mark.parametrize("path", ["/sign-in", "/sign-out"])
def test_forms_refuse_posts_from_other_sites(server, team, path):
    session = team.session()
    own = {"key": team.key, "token": form_token(session)}
    for form, headers in (
        ({"key": team.key}, {}),
        (own | {"token": "é"}, {}),
        (own, {"Origin": "http://127.0.0.1:9"}),
        (own, {"Origin": "null"}),
        (own, {"Sec-Fetch-Site": "same-site"}),
    ):
        assert session.post(path, data=form, headers=headers).status_code == 403
    assert server.client().post(path, data={"key": team.key, "token": ""}).status_code == 403
    assert session.get("/").status_code == 200
    assert session.post(path, data=own, headers={"Origin": server.url}).status_code == 303


@pytest.mark.parametrize(
    "destination", ["//other.example", "/\\other.example", "/\t/other.example", "https://x.example"]
)
def test_signing_in_leads_only_to_this_site(server, team, destination):
    client = server.client()
    form = {"key": team.key, "token": form_token(client), "next": destination}
    assert client.post("/sign-in", data=form).headers["location"] == "/"


def test_cookies_and_headers_are_strict(server, team):
    client = server.client()
    first = client.get("/sign-in")
    form = {"key": team.key, "token": form_token(client)}
    plain, proxied = (client.post("/sign-in", data=form, headers={"X-Forwarded-Proto": to}) for to in ("http", "https"))
    for response in (first, plain, proxied):
        assert "HttpOnly" in response.headers["set-cookie"] and "SameSite=lax" in response.headers["set-cookie"]
    assert ["Secure" in response.headers["set-cookie"] for response in (plain, proxied)] == [False, True]
    for path in ("/", "/nowhere", "/api/health", f"{team.api}/eval-runs"):
        policy = team.http.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_keys_and_sessions_are_neither_stored_nor_logged(server, team):
    secrets = [team.key[15:], team.session().cookies["hajer_session"]]
    server.client().get(f"/api/teams/{team.key}/eval-runs?key={team.key}")
    with server.database.reading() as connection:
        assert team.key[:14] in set(connection.scalars(select(api_keys.c.id)))
        stored = repr([connection.execute(select(table)).all() for table in metadata.tables.values()])
    assert f"/api/teams/{team.key[:14]}/eval-runs" in server.log()
    assert not any(secret in stored + server.log() for secret in secrets)
