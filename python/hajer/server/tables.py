"""The schema. A change here needs a revision in migrations/versions.

Uploaded text may hold NUL, lone surrogates or megabytes, and uploaded integers have no bound. So both are stored only
inside binary JSON columns, and rows are found by `text_key` digests. Times are milliseconds since 1970.
"""

import hashlib
import time
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from hajer.payload.encode import encode

DAY_MS = 86_400_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def timestamp(time_ms: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time_ms // 1000))


def text_key(value: object) -> str:
    return hashlib.sha256(encode(value)).hexdigest()[:32]


def _required(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False)


# SQLite numbers rows by itself only in a column of type INTEGER.
_SERIAL = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()

teams = Table(
    "teams",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    UniqueConstraint("name", name="teams_name"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    _required("team_id", Text, ForeignKey("teams.id")),
    _required("digest", Text),
    _required("created_at", BigInteger),
    Column("revoked_at", BigInteger),
    UniqueConstraint("digest", name="api_keys_digest"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("key_id", Text, ForeignKey("api_keys.id")),
    _required("expires_at", BigInteger),
)

repositories = Table(
    "repositories",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    _required("team_id", Text, ForeignKey("teams.id")),
    _required("name", Text),
    _required("lower_name", Text),
    _required("default_branch", Text),
    Column("manifest", LargeBinary),
    UniqueConstraint("team_id", "lower_name", name="repositories_name"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    _required("team_id", Text, ForeignKey("teams.id")),
    _required("run_id", Text),
    _required("started_at", BigInteger),
    _required("ci_name", Text),
    _required("remote_name", Text),
    Column("repository_id", _SERIAL, ForeignKey("repositories.id")),
    _required("suite_key", Text),
    # Null for a pull request, whatever its source branch is called.
    Column("branch_key", Text),
    _required("on_default_branch", Boolean),
    # Whether the run shows its whole suite as committed.
    _required("representative", Boolean),
    _required("summary", LargeBinary),
    # Whether it set out to show that: it is representative, or it was aborted.
    _required("stands", Boolean),
    # Its commit's key and place on its branch. A run that does not stand has no key, and its start for a place.
    Column("commit_key", Text),
    _required("commit_at", BigInteger),
    # The id of the commit's first run, which orders commits of one time.
    _required("commit_seen", BigInteger),
    UniqueConstraint("team_id", "run_id", name="runs_run_id"),
    Index("runs_of_team", "team_id", "started_at", "id"),
    Index("runs_of_repository", "team_id", "repository_id", "started_at", "id"),
    Index("runs_of_suite", "repository_id", "suite_key", "started_at", "id"),
    Index(
        "runs_of_default",
        "repository_id",
        "suite_key",
        "on_default_branch",
        "stands",
        "commit_at",
        "commit_seen",
        "started_at",
        "id",
    ),
    Index("runs_of_commit", "commit_key"),
)

ancestry = Table(
    "ancestry",
    metadata,
    Column("commit_key", Text, primary_key=True),
    Column("ancestor_key", Text, primary_key=True),
    Index("ancestry_by_ancestor", "ancestor_key"),
)

# Compressed, and apart from `runs` so that lists never read them.
run_contents = Table(
    "run_contents",
    metadata,
    Column("id", _SERIAL, ForeignKey("runs.id"), primary_key=True, autoincrement=False),
    _required("obligations", LargeBinary),
    _required("tests", LargeBinary),
    _required("body", LargeBinary),
)

sightings = Table(
    "sightings",
    metadata,
    Column("team_id", Text, ForeignKey("teams.id"), primary_key=True),
    Column("ci_name", Text, primary_key=True),
    Column("remote_name", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name_key", Text, primary_key=True),
    _required("name", LargeBinary),
    Column("repository_id", _SERIAL, ForeignKey("repositories.id")),
    Index("sightings_of_repository", "repository_id", "kind"),
)
