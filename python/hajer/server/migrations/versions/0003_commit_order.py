"""Runs in the order of their commits, aborted runs that stand for a branch, and the files of suites."""

import json
import zlib

import sqlalchemy as sa
from alembic import op

from hajer.payload.encode import encode
from hajer.payload.read import parse_payload
from hajer.server.commits import commit_key
from hajer.server.outline import mark_tests, may_stand, summarize
from hajer.server.sightings import sightings_in

revision = "0003"
down_revision = "0002"

_READ = sa.text(
    "SELECT team_id, ci_name, remote_name, repository_id, branch_key, body FROM runs"
    " JOIN run_contents ON run_contents.id = runs.id WHERE runs.id = :id"
)
_UPDATE_RUN = sa.text("UPDATE runs SET summary = :summary, stands = :stands, commit_key = :key WHERE id = :id")
_UPDATE_TESTS = sa.text("UPDATE run_contents SET tests = :tests WHERE id = :id")
_SIGHT = sa.text(
    "INSERT INTO sightings (team_id, ci_name, remote_name, repository_id, kind, name_key, name)"
    " VALUES (:team_id, :ci_name, :remote_name, :repository_id, :kind, :name_key, :name) ON CONFLICT DO NOTHING"
)


def upgrade() -> None:
    op.add_column("runs", sa.Column("stands", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("commit_key", sa.Text))
    for name in ("commit_at", "commit_seen"):
        op.add_column("runs", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.drop_index("runs_of_default", "runs")
    op.create_index("runs_of_commit", "runs", ["commit_key"])
    op.create_table(
        "ancestry",
        sa.Column("commit_key", sa.Text, primary_key=True),
        sa.Column("ancestor_key", sa.Text, primary_key=True),
    )
    op.create_index("ancestry_by_ancestor", "ancestry", ["ancestor_key"])
    connection = op.get_bind()
    for run_id in connection.scalars(sa.text("SELECT id FROM runs")).all():
        _outline_again(connection, run_id)
    # These runs have no note of their commit's time, so a commit lies at the start of its first run.
    same = "FROM runs AS same WHERE same.commit_key = runs.commit_key"
    op.execute(
        f"UPDATE runs SET commit_at = COALESCE((SELECT MIN(same.started_at) {same}), started_at),"
        f" commit_seen = COALESCE((SELECT MIN(same.id) {same}), 0)"
    )
    columns = [
        "repository_id",
        "suite_key",
        "on_default_branch",
        "stands",
        "commit_at",
        "commit_seen",
        "started_at",
        "id",
    ]
    op.create_index("runs_of_default", "runs", columns)


def _outline_again(connection: sa.Connection, run_id: int) -> None:
    run = connection.execute(_READ, {"id": run_id}).one()
    payload = parse_payload(zlib.decompress(run.body))
    summary = summarize(payload)
    stands = may_stand(payload, summary)
    commit = payload["git"] and payload["git"]["commitSha"]
    key = commit_key(run.team_id, run.branch_key, commit) if stands and run.branch_key and commit else None
    connection.execute(_UPDATE_RUN, {"id": run_id, "summary": encode(summary), "stands": stands, "key": key})
    tests = zlib.compress(json.dumps(mark_tests(payload)).encode(), 1)
    connection.execute(_UPDATE_TESTS, {"id": run_id, "tests": tests})
    connection.execute(_SIGHT, [run._asdict() | row for row in sightings_in(summary, [])])
