"""`hajer server`: run and manage the self-hosted platform."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hajer.errors import HajerError
from hajer.text import counted

if TYPE_CHECKING:
    from sqlalchemy import Connection

_EXTRA = ("alembic", "psycopg", "sqlalchemy", "starlette", "uvicorn")
_HOST, _PORT = "127.0.0.1", 8000
_team_option = click.option("--team", required=True, metavar="NAME", help="The team's name.")


@click.group("server")
def command() -> None:
    """Run and manage the self-hosted platform.

    HAJER_SERVER_DATABASE_URL picks the database. The default is a SQLite file in your data folder.
    """


@command.command()
@click.option("--host", default=_HOST, show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65_535), default=_PORT, show_default=True, help="0 takes a free port.")
def run(host: str, port: int) -> None:
    """Serve the API and the pages until interrupted."""
    _require_extra()
    from hajer.server.serve import serve

    serve(host, port)


@command.group()
def key() -> None:
    """Create, list and revoke team keys."""


@key.command()
@_team_option
def create(team: str) -> None:
    """Print a new key, this once. Creates the team if needed."""
    with _transaction() as connection:
        from hajer.server.accounts import create_key

        api_key, team_id = create_key(connection, team)
    # Without an address, the key would be sent to the hosted platform.
    address = os.environ.get("HAJER_BASE_URL", "").strip()
    click.echo(
        f"HAJER_API_KEY={api_key}\nHAJER_TEAM_ID={team_id}\nHAJER_BASE_URL={address or f'http://{_HOST}:{_PORT}'}"
    )
    if not address and sys.stdout.isatty():
        click.echo("Change HAJER_BASE_URL if the server runs on another port or behind a proxy.", err=True)


@key.command("list")
@click.option("--team", metavar="NAME", help="Only this team's keys.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_(team: str | None, as_json: bool) -> None:
    """List keys by id. The keys themselves are not stored."""
    with _transaction() as connection:
        from hajer.server.accounts import list_keys
        from hajer.server.tables import timestamp

        keys = [
            {
                "id": key.id,
                "team": key.team_name,
                "teamId": key.team_id,
                "createdAt": timestamp(key.created_at),
                "revokedAt": None if key.revoked_at is None else timestamp(key.revoked_at),
            }
            for key in list_keys(connection, team)
        ]
    if as_json:
        click.echo(json.dumps({"keys": keys}, indent=2))
    elif not keys:
        click.echo("No keys yet. Make one with `hajer server key create --team NAME`.")
    else:
        click.echo(f"{'KEY':16}{'STATE':9}{'CREATED':22}{'TEAM ID':23}TEAM")
        for row in keys:
            state = "revoked" if row["revokedAt"] else "active"
            click.echo(f"{row['id']:16}{state:9}{row['createdAt']:22}{row['teamId']:23}{row['team']}")


@key.command()
@click.argument("key_id", metavar="KEY")
def revoke(key_id: str) -> None:
    """Revoke a key and end its sessions. KEY is its id from `key list`, or the key itself."""
    with _transaction() as connection:
        from hajer.server.accounts import revoke_key

        revoked = revoke_key(connection, key_id)
    click.echo(f"Revoked {revoked} and ended its sessions.")


@command.group()
def repo() -> None:
    """Link repositories to teams, and unlink them."""


@repo.command()
@_team_option
@click.argument("name", metavar="OWNER/NAME")
@click.option("--default-branch", metavar="BRANCH", help="For a new link, main unless given.")
@click.option("--manifest", type=click.Path(path_type=Path), help="A hajer.yaml, for the obligations and their titles.")
def link(team: str, name: str, default_branch: str | None, manifest: Path | None) -> None:
    """Link a repository and attach its runs. Link it again to change the branch or the manifest."""
    from hajer.project.manifest import load_manifest

    declared = load_manifest(manifest) if manifest else None
    with _transaction() as connection:
        from hajer.server.accounts import find_team
        from hajer.server.repositories import link_repository

        repository, runs = link_repository(connection, find_team(connection, team), name, default_branch, declared)
    facts = [f"default branch {repository.default_branch}", counted(runs, "run")]
    if declared:
        facts.append(counted(len(declared.obligations), "obligation"))
    click.echo(f"Linked {repository.name} to {team}: {', '.join(facts)}.")


@repo.command()
@_team_option
@click.argument("name", metavar="OWNER/NAME")
def unlink(team: str, name: str) -> None:
    """Unlink a repository and forget its manifest. Its runs are kept, and attach when it is linked again."""
    with _transaction() as connection:
        from hajer.server.accounts import find_team
        from hajer.server.repositories import unlink_repository

        repository, count = unlink_repository(connection, find_team(connection, team), name)
    click.echo(f"Unlinked {repository.name} from {team}, and kept its {counted(count, 'run')}.")


@command.group("runs")
def stored_runs() -> None:
    """Delete uploaded runs."""


@stored_runs.command()
@_team_option
@click.argument("run_ids", metavar="RUN_ID...", nargs=-1, required=True)
def delete(team: str, run_ids: tuple[str, ...]) -> None:
    """Delete runs for good: all of them, or none if one is unknown."""
    with _transaction() as connection:
        from hajer.server.accounts import find_team
        from hajer.server.runs import delete_run

        team_id = find_team(connection, team)
        for run_id in set(run_ids):
            delete_run(connection, team_id, run_id)
    click.echo(f"Deleted {counted(len(set(run_ids)), 'run')}.")


def _require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise HajerError('the platform needs the `server` extra; in Hajer\'s checkout, run: pip install ".[server]"')


@contextlib.contextmanager
def _transaction() -> Iterator["Connection"]:
    _require_extra()
    from hajer.server.database import open_database
    from hajer.server.settings import load_server_settings

    with open_database(load_server_settings().database_url) as database, database.writing() as connection:
        yield connection
