"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _create_access()
    _create_runs()
    _create_traces()


def _create_access() -> None:
    op.create_table(
        "teams",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.UniqueConstraint("name", name="teams_name"),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("team_id", sa.Text, sa.ForeignKey("teams.id"), nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
        sa.UniqueConstraint("digest", name="api_keys_digest"),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("key_id", sa.Text, sa.ForeignKey("api_keys.id"), nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )


def _create_runs() -> None:
    op.create_table(
        "repositories",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("team_id", sa.Text, sa.ForeignKey("teams.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("lower_name", sa.Text, nullable=False),
        sa.Column("default_branch", sa.Text, nullable=False),
        sa.Column("manifest", sa.LargeBinary),
        sa.UniqueConstraint("team_id", "lower_name", name="repositories_name"),
    )
    op.create_table(
        "runs",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("team_id", sa.Text, sa.ForeignKey("teams.id"), nullable=False),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("ci_name", sa.Text, nullable=False),
        sa.Column("remote_name", sa.Text, nullable=False),
        sa.Column("repository_id", _SERIAL, sa.ForeignKey("repositories.id")),
        sa.Column("suite_key", sa.Text, nullable=False),
        sa.Column("branch_key", sa.Text),
        sa.Column("on_default_branch", sa.Boolean, nullable=False),
        sa.Column("representative", sa.Boolean, nullable=False),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("team_id", "run_id", name="runs_run_id"),
    )
    for name, columns in {
        "runs_of_team": ["team_id"],
        "runs_of_repository": ["team_id", "repository_id"],
        "runs_of_suite": ["repository_id", "suite_key"],
        "runs_of_default": ["repository_id", "suite_key", "on_default_branch", "representative"],
    }.items():
        op.create_index(name, "runs", [*columns, "started_at", "id"])
    op.create_table(
        "run_contents",
        sa.Column("id", _SERIAL, sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False),
        sa.Column("obligations", sa.LargeBinary, nullable=False),
        sa.Column("tests", sa.LargeBinary, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "sightings",
        sa.Column("team_id", sa.Text, sa.ForeignKey("teams.id"), primary_key=True),
        sa.Column("ci_name", sa.Text, primary_key=True),
        sa.Column("remote_name", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name_key", sa.Text, primary_key=True),
        sa.Column("name", sa.LargeBinary, nullable=False),
        sa.Column("repository_id", _SERIAL, sa.ForeignKey("repositories.id")),
    )
    op.create_index("sightings_of_repository", "sightings", ["repository_id", "kind"])


def _create_traces() -> None:
    op.create_table(
        "traces",
        sa.Column("team_id", sa.Text, sa.ForeignKey("teams.id"), primary_key=True),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("received_at", sa.BigInteger, nullable=False),
    )
    op.create_index("traces_of_team", "traces", ["team_id", "received_at", "trace_id"])
    op.create_index("traces_by_age", "traces", ["received_at"])
    op.create_table(
        "spans",
        sa.Column("team_id", sa.Text, primary_key=True),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("span_id", sa.Text, primary_key=True),
        sa.Column("start_ns", sa.BigInteger, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["team_id", "trace_id"], ["traces.team_id", "traces.trace_id"], ondelete="CASCADE"),
    )
    op.create_index("spans_in_order", "spans", ["team_id", "trace_id", "start_ns", "span_id"])
