"""The schema of production traces. What `tables` says of text, times and revisions holds here too."""

from sqlalchemy import BigInteger, Column, ForeignKey, ForeignKeyConstraint, Index, LargeBinary, Table, Text

from hajer.server.tables import metadata

traces = Table(
    "traces",
    metadata,
    Column("team_id", Text, ForeignKey("teams.id"), primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Index("traces_of_team", "team_id", "received_at", "trace_id"),
    Index("traces_by_age", "received_at"),
)

spans = Table(
    "spans",
    metadata,
    Column("team_id", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("span_id", Text, primary_key=True),
    Column("start_ns", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
    ForeignKeyConstraint(["team_id", "trace_id"], ["traces.team_id", "traces.trace_id"], ondelete="CASCADE"),
    Index("spans_in_order", "team_id", "trace_id", "start_ns", "span_id"),
)
