"""A key from `hajer server` goes nowhere when HAJER_BASE_URL is forgotten."""

import json
import os
import subprocess
import sys

import pytest

from factories import make_payload
from hajer.client import fetch
from hajer.client.platform import why_inert
from hajer.errors import HajerError
from hajer.settings import Settings
from scripted_platform import scripted_platform
from sdk_fixtures import received

KEY = "hajer_" + "0a1b2c3d_" + "9f8e7d6c" * 6
REASON = "HAJER_API_KEY was made by `hajer server`, but HAJER_BASE_URL is the default"
# Reports and stops any attempt to leave this machine, before a name is even looked up.
GUARD = """
import os, sys
def guard(event, args):
    if event == "socket.getaddrinfo" and args[0] != "127.0.0.1":
        os.write(2, b"attempted a connection")
        os._exit(99)
sys.addaudithook(guard)
"""
COMMAND = "import runpy; runpy.run_module('hajer', run_name='__main__')"
APP = "import hajer\nwith hajer.workflow('refund'): pass"


def run(code, *arguments, cwd, **variables):
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith(("_proxy", "_base_url"))}
    env = kept | {"HAJER_API_KEY": KEY, "HAJER_TEAM_ID": "team_1"} | variables
    command = [sys.executable, "-c", GUARD + code, *arguments]
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("code", "arguments", "status"),
    [
        (COMMAND, ["upload", "run.json"], 2),
        (COMMAND, ["draft", "4bf92f3577b34da6a3ce929d0e0e4736"], 2),
        (COMMAND, ["doctor", "--online"], 1),
        (APP, [], 0),
    ],
    ids=["upload", "draft", "doctor", "export"],
)
def test_no_connection_is_attempted_and_the_reason_is_given(tmp_path, code, arguments, status):
    (tmp_path / "run.json").write_text(json.dumps(make_payload()))
    returned, said = run(code, *arguments, cwd=tmp_path)
    assert returned == status
    assert REASON in " ".join(said.split())
    assert KEY not in said


def test_no_baseline_is_fetched(monkeypatch):
    monkeypatch.setattr(fetch.platform, "get", lambda *_, **__: pytest.fail("a request was made"))
    with pytest.raises(HajerError, match=REASON):
        fetch.latest_default_run(Settings(api_key=KEY, team_id="team_1"), make_payload())


def test_a_collector_still_gets_spans(tmp_path):
    with scripted_platform(200) as collector:
        assert run(APP, cwd=tmp_path, HAJER_OTLP_ENDPOINT=collector.url) == (0, "")
    assert len(received(collector)) == 1


def test_only_a_servers_key_is_held_back_and_only_from_the_default_host(hajer, tmp_path):
    made = hajer("server", "key", "create", "--team", "acme", env={"HAJER_SERVER_DATABASE_URL": "sqlite:///keys.db"})
    settings = Settings(api_key=dict(line.split("=") for line in made.stdout.split())["HAJER_API_KEY"], team_id="a")
    for changes in ({}, {"api_key": f'"{KEY}"'}, {"base_url": settings.base_url.upper() + ":443"}):
        assert REASON in why_inert(settings._replace(**changes))
    for changes in ({"api_key": "another-shape"}, {"base_url": "http://127.0.0.1:9"}):
        assert why_inert(settings._replace(**changes)) is None
