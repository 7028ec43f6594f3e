"""Linked repositories, and which one a run belongs to."""

import json
import re
import shlex
from typing import NamedTuple

from sqlalchemy import Connection, delete, false, func, insert, or_, select, update

from hajer.errors import HajerError
from hajer.payload.encode import encode
from hajer.project.manifest import Manifest, Obligation
from hajer.rules.model import Rule
from hajer.server.accounts import Access, checked_name
from hajer.server.paging import Page, fetch_page
from hajer.server.tables import now_ms, repositories, runs, sightings, teams, text_key
from hajer.server.trace_queue import start_backlog

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,99}/(?!\.\.?$)[A-Za-z0-9._-]{1,100}")
_GITHUB_REMOTE = re.compile(
    r"(?:(?:https?|git|ssh|git\+ssh)://(?:[^/@]*@)?(?:www\.|ssh\.)?github\.com(?::[0-9]+)?/|(?:[^/@:]*@)?github\.com:/?)"
    r"(?P<name>[^/]+/[^/]+?)(?:\.git)?/?",
    re.IGNORECASE | re.ASCII,
)


class Repository(NamedTuple):
    id: int
    team_id: str
    name: str
    default_branch: str


class Origin(NamedTuple):
    """The lower-case names that a run gives its repository, in the order they are tried. A missing one is empty."""

    ci_name: str
    remote_name: str


class Declared(NamedTuple):
    """What a manifest said at the time `at`. `suites` gives each suite's path by its id."""

    obligations: list[Obligation]
    suites: dict[str, str]
    at: int


_REPOSITORIES = select(*(repositories.c[field] for field in Repository._fields))


def origin_of(ci_repository: str | None, remote_url: str | None) -> Origin:
    remote = _GITHUB_REMOTE.fullmatch(remote_url or "")
    return Origin(_lower_name(ci_repository or ""), _lower_name(remote["name"] if remote else ""))


def match_repository(connection: Connection, team_id: str, origin: Origin) -> Repository | None:
    return next(filter(None, (find_repository(connection, team_id, name) for name in origin if name)), None)


def find_repository(connection: Connection, team_id: str, name: str) -> Repository | None:
    query = _REPOSITORIES.where(repositories.c.team_id == team_id, repositories.c.lower_name == _lower_name(name))
    row = connection.execute(query).first()
    return Repository(*row) if row else None


def list_repositories(connection: Connection, team_id: str, number: int, size: int) -> Page[Repository]:
    query = _REPOSITORIES.where(repositories.c.team_id == team_id).order_by(repositories.c.lower_name)
    return fetch_page(connection, query, Repository._make, number, size)


def declared_by(connection: Connection, repository: Repository) -> Declared | None:
    stored = connection.scalar(select(repositories.c.manifest).where(repositories.c.id == repository.id))
    return None if stored is None else read_declared(stored)


def read_declared(stored: bytes) -> Declared:
    document = json.loads(stored)
    # A manifest that was linked before the platform ran rules has only titles and suites.
    obligations = [
        Obligation(**entry | {"rules": [Rule(**rule) for rule in entry.get("rules", ())]})
        for entry in document["obligations"]
    ]
    return Declared(obligations, document["suites"], document["at"])


def link_command(access: Access, name: str, *options: str) -> str:
    return shlex.join(["hajer", "server", "repo", "link", "--team", access.team_name, name, *options])


def lock_links(connection: Connection, team_id: str, *, shared: bool) -> None:
    """Keeps a run that arrives while its repository is being linked from staying unlinked, and commits in order."""
    # With `key_share`, rows that only refer to the team, such as its traces, do not wait.
    connection.execute(
        select(teams.c.id).where(teams.c.id == team_id).with_for_update(read=shared, key_share=not shared)
    )


def link_repository(
    connection: Connection, team_id: str, name: str, default_branch: str | None, manifest: Manifest | None
) -> tuple[Repository, int]:
    """The repository and how many runs it now has. Linking again changes only what is given."""
    name = name.removesuffix(".git")
    if not (lower_name := _lower_name(name)):
        raise HajerError("write the repository as owner/name, such as acme/shop")
    changes: dict[str, object] = {"name": name}
    if default_branch is not None:
        changes["default_branch"] = checked_name(default_branch, "--default-branch")
    if manifest:
        obligations = [
            each._asdict() | {"rules": [rule._asdict() for rule in each.rules]} for each in manifest.obligations
        ]
        suites = {suite.id: suite.path for suite in manifest.suites}
        changes["manifest"] = encode({"obligations": obligations, "suites": suites, "at": now_ms()})

    lock_links(connection, team_id, shared=False)
    known = find_repository(connection, team_id, name)
    before = known and declared_by(connection, known)
    if manifest and _ruled(manifest.obligations) - _ruled(before.obligations if before else []):
        start_backlog(connection, team_id)
    if known:
        connection.execute(update(repositories).where(repositories.c.id == known.id).values(changes))
    else:
        new = {"team_id": team_id, "lower_name": lower_name, "default_branch": "main"}
        connection.execute(insert(repositories).values(new | changes))
    repository = find_repository(connection, team_id, name)
    assert repository
    return repository, _attach_runs(connection, repository)


def unlink_repository(connection: Connection, team_id: str, name: str) -> tuple[Repository, int]:
    """The repository and how many runs it had. They are kept, as if it had never been linked."""
    lock_links(connection, team_id, shared=False)
    repository = find_repository(connection, team_id, name.removesuffix(".git"))
    if repository is None:
        raise HajerError(
            "the team has linked no repository of that name; write it as owner/name, as the home page does"
        )
    own = update(runs).where(runs.c.repository_id == repository.id)
    count = connection.execute(own.values(repository_id=None, on_default_branch=False)).rowcount
    connection.execute(update(sightings).where(sightings.c.repository_id == repository.id).values(repository_id=None))
    connection.execute(delete(repositories).where(repositories.c.id == repository.id))
    # A run's remote may name another linked repository.
    for row in connection.execute(_REPOSITORIES.where(repositories.c.team_id == team_id)).all():
        _attach_runs(connection, Repository(*row))
    return repository, count


def _ruled(obligations: list[Obligation]) -> set[object]:
    return {(each.id, each.workflow, *each.rules) for each in obligations if each.rules}


def _attach_runs(connection: Connection, repository: Repository) -> int:
    """A run ends up where it would be had the link come first, so a match by CI wins over one by remote."""
    name = repository.name.lower()
    for table in (runs, sightings):
        matches = or_(table.c.ci_name == name, (table.c.remote_name == name) & table.c.repository_id.is_(None))
        connection.execute(
            update(table).where(table.c.team_id == repository.team_id, matches).values(repository_id=repository.id)
        )
    is_default = func.coalesce(runs.c.branch_key == text_key(repository.default_branch), false())
    attached = update(runs).where(runs.c.repository_id == repository.id)
    return connection.execute(attached.values(on_default_branch=is_default)).rowcount


def _lower_name(text: str) -> str:
    return text.lower() if _NAME.fullmatch(text) else ""
