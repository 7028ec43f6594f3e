"""The schema of production traces. What `tables` says of text, times and revisions holds here too."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    literal,
    select,
    text,
)

from hajer.server.tables import metadata


def of_team(table: Table, team_id: str) -> ColumnElement[bool]:
    """The subquery hides the id from PostgreSQL's planner, which would scan a team that its statistics have not met."""
    return table.c.team_id == select(literal(team_id, Text)).scalar_subquery()


def _goes_with_its_trace() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["team_id", "trace_id"], ["traces.team_id", "traces.trace_id"], ondelete="CASCADE")


_WAITING = text("due_at IS NOT NULL")

traces = Table(
    "traces",
    metadata,
    Column("team_id", Text, ForeignKey("teams.id"), primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Column("start_ns", BigInteger),
    Column("summary", LargeBinary),
    # When rules are to judge it. Null once they have.
    Column("due_at", BigInteger),
    # Goes up whenever it must be judged again, so that findings made before then are not stored.
    Column("revision", BigInteger),
    # Whether spans have arrived since it was judged, which its session's other turns must learn of.
    Column("grown", Boolean),
    Column("findings", LargeBinary),
    Index("traces_of_team", "team_id", "start_ns", "trace_id"),
    Index("traces_by_age", "received_at"),
    Index("traces_due", "due_at", sqlite_where=_WAITING, postgresql_where=_WAITING),
)

spans = Table(
    "spans",
    metadata,
    Column("team_id", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("span_id", Text, primary_key=True),
    Column("start_ns", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    # Null in spans stored before revision 0002. `tracer` is a checksum of the instrumentation scope's name.
    Column("end_ns", BigInteger),
    Column("tracer", BigInteger),
    _goes_with_its_trace(),
    Index("spans_in_order", "team_id", "trace_id", "start_ns", "span_id"),
)

# What a trace can be found by. With its start repeated here, a search reads one page's worth of an index.
trace_terms = Table(
    "trace_terms",
    metadata,
    Column("team_id", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("term", Text, primary_key=True),
    Column("start_ns", BigInteger, nullable=False),
    _goes_with_its_trace(),
    Index("trace_terms_in_order", "term", "start_ns", "trace_id"),
    sqlite_with_rowid=False,
)

# How many traces of each day since 1970 have a finding's term.
finding_counts = Table(
    "finding_counts",
    metadata,
    Column("term", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("traces", BigInteger, nullable=False),
)

# The terms of sessions that have lost a turn to retention.
cut_sessions = Table(
    "cut_sessions",
    metadata,
    Column("term", Text, primary_key=True),
    Column("cut_at", BigInteger, nullable=False),
    Index("cut_sessions_by_age", "cut_at"),
)

# After a team's rules changed: its traces before this one have yet to be queued.
backlogs = Table(
    "backlogs",
    metadata,
    Column("team_id", Text, ForeignKey("teams.id"), primary_key=True),
    Column("start_ns", BigInteger, nullable=False),
    Column("trace_id", Text, nullable=False),
)

# The tests of a run that name a trace in `sourceTraceIds`, whether or not the trace is stored.
trace_tests = Table(
    "trace_tests",
    metadata,
    Column("trace_id", Text, primary_key=True),
    Column("run_id", BigInteger, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("tests", LargeBinary, nullable=False),
    Index("trace_tests_of_run", "run_id"),
)
