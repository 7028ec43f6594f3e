"""A real `hajer server run` process, and a team that talks to it."""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile

import httpx

from factories import make_payload
from hajer.server.accounts import create_key
from hajer.server.database import open_database
from hajer.server.repositories import link_repository
from hajer.server.settings import database_url

_numbers = itertools.count(1)


class Server:
    def __init__(self, url, **variables):
        self.database_url = url
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HAJER_")}
        self._stack = contextlib.ExitStack()
        self._log = self._stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", "hajer", "server", "run", "--port", "0"],
            env=environment | {"HAJER_SERVER_DATABASE_URL": url} | variables,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def __enter__(self):
        self.banner = self.process.stdout.readline()
        assert self.banner.startswith("Serving "), self.log()
        self.url = self.banner.split()[1]
        self.database = self._stack.enter_context(open_database(database_url(self.database_url)))
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self._stack.close()

    def log(self):
        with open(self._log.name, encoding="utf-8") as stream:
            return stream.read()

    def client(self, **options):
        client = httpx.Client(base_url=self.url, verify=False, trust_env=False, timeout=60, **options)
        return self._stack.enter_context(client)

    def team(self, name=None):
        return Team(self, name or f"team {os.getpid()}-{next(_numbers)}")


class Team:
    def __init__(self, server, name):
        self.server, self.name = server, name
        with server.database.writing() as connection:
            self.key, self.id = create_key(connection, name)
        self.http = server.client(headers={"Authorization": f"Bearer {self.key}"})
        self.api = f"/api/teams/{self.id}"
        self.environment = {"HAJER_API_KEY": self.key, "HAJER_TEAM_ID": self.id, "HAJER_BASE_URL": server.url}

    def link(self, name="acme/shop", default_branch=None, manifest=None):
        with self.server.database.writing() as connection:
            link_repository(connection, self.id, name, default_branch, manifest)

    def post(self, payload):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return self.http.post(f"{self.api}/eval-runs", content=body, headers={"Content-Type": "application/json"})

    def upload(self, payload):
        response = self.post(payload)
        assert response.status_code == 201, response.text
        return response.json()

    def runs(self):
        return self.http.get(f"{self.api}/eval-runs?limit=200").json()["runs"]

    def page(self, path):
        response = self.http.get(path)
        assert response.status_code == 200, self.server.log()[-3000:]
        return response.text

    def export(self, *spans):
        document = {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
        response = self.http.post(f"{self.api}/otel/v1/traces", json=document)
        assert (response.status_code, response.json()) == (200, {})

    def session(self):
        client = self.server.client()
        assert client.post("/sign-in", data={"key": self.key, "token": form_token(client)}).status_code == 303
        return client


def form_token(client):
    return re.search(r'name="token" value="([^"]+)"', client.get("/sign-in").text)[1]


def make_git(branch="main", remote="https://github.com/acme/shop.git", dirty=False, **ci):
    """Keyword arguments beyond these are keys of `git.ci`."""
    nothing = dict.fromkeys(("runId", "prNumber", "baseRef", "headRef", "repository"))
    return {
        "commitSha": os.urandom(20).hex(),
        "branch": branch,
        "dirty": dirty,
        "remoteUrl": remote,
        "ci": nothing | {"provider": "github-actions"} | ci if ci else None,
    }


def make_run(results=None, **keys):
    """A payload from acme/shop's main branch. Runs that start at one time rank in the order they were uploaded."""
    return make_payload(results, **{"git": make_git(), "createdAt": "2025-03-01T10:00:00.000Z"} | keys)


def otlp_span(trace_id, number=1, name="handle order", parent=None, **attributes):
    return {
        "traceId": trace_id,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(1_740_000_000_000_000_000 + number * 20_000_000),
        "endTimeUnixNano": str(1_740_000_000_000_000_000 + number * 20_000_000 + (15 if parent else 120) * 1_000_000),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
