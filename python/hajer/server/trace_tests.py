"""The tests that were made from a production trace, as uploaded results name it in `sourceTraceIds`."""

import json
import re
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from hajer.payload.encode import encode
from hajer.payload.model import Payload
from hajer.server.outline import short
from hajer.server.tables import runs
from hajer.server.trace_tables import trace_tests

TRACE_ID = re.compile("[0-9a-f]{32}")
_RUNS = 100


class MadeTest(NamedTuple):
    """As its latest run has it. `run` is that run's summary."""

    id: str
    outcome: str
    run: dict[str, object]


def tests_by_source(payload: Payload) -> dict[str, bytes]:
    """For each trace, the outcome of each test. One that has several results passed only if all did."""
    found: dict[str, dict[str, str]] = {}
    for result in payload["results"]:
        for trace_id in filter(TRACE_ID.fullmatch, map(str.lower, result["sourceTraceIds"])):
            outcomes = found.setdefault(trace_id, {})
            if outcomes.get(name := short(result["testCaseId"]), "passed") == "passed":
                outcomes[name] = result["outcome"]
    return {trace_id: encode(outcomes) for trace_id, outcomes in found.items()}


def store_sources(connection: Connection, run_id: int, payload: Payload) -> None:
    if rows := [{"trace_id": id, "run_id": run_id, "tests": tests} for id, tests in tests_by_source(payload).items()]:
        connection.execute(insert(trace_tests), rows)


def tests_made_from(connection: Connection, team_id: str, trace_id: str) -> list[MadeTest]:
    query = (
        select(trace_tests.c.tests, runs.c.repository_id, runs.c.suite_key, runs.c.summary)
        .join(runs)
        .where(trace_tests.c.trace_id == trace_id, runs.c.team_id == team_id)
        .order_by(trace_tests.c.run_id.desc())
    )
    latest: dict[object, MadeTest] = {}
    for tests, *suite, summary in connection.execute(query.limit(_RUNS)):
        for name, outcome in json.loads(tests).items():
            latest.setdefault((*suite, name), MadeTest(name, outcome, json.loads(summary)))
    return list(latest.values())
