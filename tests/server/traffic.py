"""Production traffic of a refund desk, and the rules that it is held to."""

import itertools
import json
import os
import time
from pathlib import Path

from hajer.project.manifest import Manifest, Obligation
from hajer.rules.model import Rule
from hajer.server.judging import judge_batch, store_outcome, take_batches
from hajer.server.tables import DAY_MS, now_ms
from hajer.server.trace_queue import queue_backlog

RULES = {
    "verified": Rule("refund", after="verify", require="prior.result == true"),
    "small": Rule("refund", require="args.amount <= 100"),
    "once": Rule("refund", at_most=1),
    "escalated": Rule("verify", when="failed", then="escalate"),
}
_ticks = itertools.count(time.time_ns() - 3600 * 10**9, 10**6)


def manifest(**rules):
    named = (rules or RULES).items()
    return Manifest(Path(), [], [Obligation(id, f"A refund is {id}", "refunds", None, [rule]) for id, rule in named])


def call(name, result=True, failed=False, **arguments):
    content = {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": json.dumps(result)}
    return {"name": f"execute_tool {name}", "failed": failed, "gen_ai.tool.name": name, **content}


def turn(*steps, session=None, user=None, workflow="refunds", trace_id=None, shift_ns=0):
    """OTLP/JSON spans in the order they end: the steps, the workflow, and the web framework's root."""
    trace_id, start = trace_id or os.urandom(16).hex(), next(_ticks)

    def span(number, parent, start, name, failed=False, **attributes):
        attributes = {key: value for key, value in attributes.items() if value is not None}
        return {
            "traceId": trace_id,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "name": name,
            "startTimeUnixNano": str(start + shift_ns),
            "endTimeUnixNano": str(next(_ticks) + shift_ns),
            "status": {"code": 2 if failed else 0},
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        }

    ids = {"session.id": session, "user.id": user}
    spans = [span(number, 2, next(_ticks), **step | ids) for number, step in enumerate(steps, 3)]
    spans.append(span(2, 1, start + 1000, f"workflow {workflow}", **ids, **{"hajer.workflow.id": workflow}))
    return [*spans, span(1, None, start, "POST /chat")]


def send(team, *turns):
    """The id of the last trace."""
    team.export(*itertools.chain(*turns))
    return turns[-1][0]["traceId"]


def found(team, **query):
    response = team.http.get(f"{team.api}/traces", params=query)
    assert response.status_code == 200, response.text
    return response.json()["traces"]


def judge_some(database):
    for batch in (batches := take_batches(database, now_ms() + DAY_MS)):
        store_outcome(database, batch, judge_batch(database, batch))
    return bool(batches)


def judge_now(team):
    """Does the server's work beside it, without its wait for late spans."""
    database, deadline = team.server.database, time.monotonic() + 60
    while True:
        is_busy = queue_backlog(database) or judge_some(database)
        if not is_busy and all(trace["judged"] for trace in found(team, limit=200)):
            return
        assert time.monotonic() < deadline, team.server.log()[-3000:]
