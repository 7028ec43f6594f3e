"""Each test that takes `server`, `team` or `new_url` runs on SQLite and on PostgreSQL."""

import pytest

from server.platform_process import Server
from server.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as new_database:
        yield new_database


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_url(request, tmp_path_factory):
    """Gives the URL of a new, empty database."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres")
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('data') / 'server.db'}"


@pytest.fixture(scope="session")
def server(new_url):
    with Server(new_url()) as server:
        yield server


@pytest.fixture
def team(server):
    """A new team, with acme/shop linked."""
    team = server.team()
    team.link()
    return team
