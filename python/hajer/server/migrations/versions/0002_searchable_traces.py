"""Traces that can be searched and judged, and the tests made from them."""

import itertools
import json
import re
import zlib

import sqlalchemy as sa
from alembic import op

from hajer.conventions import TOOL_NAME
from hajer.payload.encode import encode
from hajer.payload.model import Span
from hajer.payload.read import parse_payload
from hajer.server.trace_summary import summarize
from hajer.server.trace_tests import tests_by_source
from hajer.spans.tools import shown_tool_name

revision = "0002"
down_revision = "0001"

_BATCH = 500
_NAMES_A_SOURCE = re.compile(rb'"sourceTraceIds"\s*:\s*\[\s*"')


def upgrade() -> None:
    kinds = dict.fromkeys(("start_ns", "due_at", "revision"), sa.BigInteger)
    for name, kind in (kinds | {"summary": sa.LargeBinary, "findings": sa.LargeBinary}).items():
        op.add_column("traces", sa.Column(name, kind))
    for name in ("end_ns", "tracer"):
        op.add_column("spans", sa.Column(name, sa.BigInteger))
    op.drop_index("traces_of_team", "traces")
    terms = op.create_table(
        "trace_terms",
        sa.Column("team_id", sa.Text, primary_key=True),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("term", sa.Text, primary_key=True),
        sa.Column("start_ns", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["team_id", "trace_id"], ["traces.team_id", "traces.trace_id"], ondelete="CASCADE"),
        sqlite_with_rowid=False,
    )
    _summarize_traces(terms)
    # An earlier release that is still running must not store a bare trace. SQLite takes a check only with a column.
    op.execute("ALTER TABLE traces ADD COLUMN grown BOOLEAN CHECK (summary IS NOT NULL)")
    waiting = sa.text("due_at IS NOT NULL")
    op.create_index("traces_of_team", "traces", ["team_id", "start_ns", "trace_id"])
    op.create_index("traces_due", "traces", ["due_at"], sqlite_where=waiting, postgresql_where=waiting)
    op.create_index("trace_terms_in_order", "trace_terms", ["term", "start_ns", "trace_id"])
    op.create_table(
        "finding_counts",
        sa.Column("term", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("traces", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "cut_sessions",
        sa.Column("term", sa.Text, primary_key=True),
        sa.Column("cut_at", sa.BigInteger, nullable=False),
    )
    op.create_index("cut_sessions_by_age", "cut_sessions", ["cut_at"])
    op.create_table(
        "backlogs",
        sa.Column("team_id", sa.Text, sa.ForeignKey("teams.id"), primary_key=True),
        sa.Column("start_ns", sa.BigInteger, nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False),
    )
    run = sa.ForeignKey("runs.id", ondelete="CASCADE")
    tests = op.create_table(
        "trace_tests",
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.BigInteger, run, primary_key=True, autoincrement=False),
        sa.Column("tests", sa.LargeBinary, nullable=False),
    )
    op.create_index("trace_tests_of_run", "trace_tests", ["run_id"])
    _find_sources(tests)


def _summarize_traces(terms: sa.Table) -> None:
    connection = op.get_bind()
    of_traces = sa.text(
        "SELECT trace_id, start_ns, body FROM spans"
        " WHERE team_id = :team_id AND trace_id BETWEEN :first AND :last ORDER BY trace_id"
    )
    next_traces = sa.text(
        "SELECT trace_id, received_at FROM traces WHERE team_id = :team_id AND trace_id > :last"
        f" ORDER BY trace_id LIMIT {_BATCH}"
    )
    update = sa.text(
        "UPDATE traces SET start_ns = :start_ns, summary = :summary, revision = 0"
        " WHERE team_id = :team_id AND trace_id = :trace_id"
    )
    rewrite = sa.text(
        "UPDATE spans SET body = :body WHERE team_id = :team_id AND trace_id = :trace_id AND span_id = :id"
    )
    for team_id in connection.scalars(sa.text("SELECT id FROM teams")).all():
        place = {"team_id": team_id, "last": ""}
        while received := {row.trace_id: row.received_at for row in connection.execute(next_traces, place)}:
            place |= {"first": min(received), "last": max(received)}
            heads, found, renamed = [], [], []
            for trace_id, rows in itertools.groupby(connection.execute(of_traces, place), lambda row: row.trace_id):
                spans = [(row.start_ns, json.loads(row.body)) for row in rows]
                key = {"team_id": team_id, "trace_id": trace_id}
                renamed += [key | {"id": span["spanId"], "body": encode(span)} for _, span in spans if _name_tool(span)]
                summary, its_terms = summarize(team_id, spans, received[trace_id])
                head = key | {"start_ns": summary.start_ns}
                heads.append(head | {"summary": encode(summary)})
                found += [head | {"term": term} for term in its_terms]
            connection.execute(update, heads)
            op.bulk_insert(terms, found)
            if renamed:
                connection.execute(rewrite, renamed)


def _name_tool(span: Span) -> bool:
    """Give it the name's attribute exactly if it is a tool call, as new spans have. True if that changed it."""
    attributes = span["attributes"]
    name, before = shown_tool_name(span["name"], attributes), attributes.pop(TOOL_NAME, None)
    if name:
        attributes[TOOL_NAME] = name
    return bool(name != before)


def _find_sources(tests: sa.Table) -> None:
    connection = op.get_bind()
    for run_id in connection.scalars(sa.text("SELECT id FROM run_contents")).all():
        stored = connection.scalar(sa.text("SELECT body FROM run_contents WHERE id = :id"), {"id": run_id})
        if _NAMES_A_SOURCE.search(body := zlib.decompress(stored)):
            sources = tests_by_source(parse_payload(body))
            op.bulk_insert(tests, [{"trace_id": id, "run_id": run_id, "tests": each} for id, each in sources.items()])
