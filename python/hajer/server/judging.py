"""Running the rules of a team's linked manifests on the traces that are due."""

import json
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert
from sqlalchemy.exc import DBAPIError

from hajer.payload.encode import encode
from hajer.payload.findings import heading
from hajer.project.manifest import Obligation
from hajer.rules.model import Finding
from hajer.rules.production import Turn, arguments_read_by, gap_of, judge_alone, judge_in_session
from hajer.server import trace_queue
from hajer.server.database import Database
from hajer.server.findings import DAY_NS, STATUSES, Findings, Found, Watched, count_findings, watched_by
from hajer.server.trace_summary import Summary
from hajer.server.trace_tables import of_team, trace_terms, traces
from hajer.server.traces import Trace, read_trace, update_each
from hajer.server.turns import Session, read_sessions, read_turns

_VALUE_CHARS = 600


class Batch(NamedTuple):
    team_id: str
    traces: list[Trace]
    watched: list[Watched]


class Outcome(NamedTuple):
    """`findings` are by trace id. `affected` are the other turns that rest on spans which the batch has gained."""

    findings: dict[str, Findings]
    affected: set[str]


def take_batches(database: Database, now: int) -> list[Batch]:
    by_team = defaultdict(list)
    for row in trace_queue.take_due(database, now):
        by_team[row.team_id].append(read_trace(row))
    # Read after the traces were taken, so that rules which change later queue them again.
    with database.reading() as connection:
        return [Batch(team_id, taken, watched_by(connection, team_id)) for team_id, taken in by_team.items()]


def judge_batch(database: Database, batch: Batch) -> Outcome:
    """It only reads."""
    team_id, taken, watched = batch
    with database.reading() as connection:
        sessions = read_sessions(connection, team_id, (name for trace in taken for name in trace.summary.sessions))
        findings = _judge_safely(connection, team_id, taken, watched, sessions)
    affected = {other for trace in taken if trace.grown for other in _resting_on(trace, sessions)}
    return Outcome(findings, affected - {trace.id for trace in taken})


def store_outcome(database: Database, batch: Batch, outcome: Outcome) -> None:
    with database.writing() as connection:
        waiting = trace_queue.lock(connection, batch.team_id, outcome.affected | {trace.id for trace in batch.traces})
        # Spans or rules that came meanwhile have left a trace in the queue, under a new revision.
        done = [trace for trace in batch.traces if waiting.get(trace.id) == trace.revision]
        _store(connection, batch.team_id, [(trace, outcome.findings.get(trace.id, {})) for trace in done])
        trace_queue.requeue(connection, batch.team_id, outcome.affected)


def _judge_safely(
    connection: Connection, team_id: str, batch: list[Trace], watched: list[Watched], sessions: dict[str, Session]
) -> dict[str, Findings]:
    """A trace that the evaluator fails on is unknown, and holds up no other."""
    try:
        return _judge(connection, team_id, batch, watched, sessions)
    except DBAPIError:
        raise
    except Exception as error:
        if len(batch) > 1:
            even, odd = (_judge_safely(connection, team_id, batch[side::2], watched, sessions) for side in (0, 1))
            return even | odd
        [trace], reason = batch, f"the evaluator failed on this trace's values, with {type(error).__name__}"
        concerned = (each for each in watched if each.obligation.workflow in trace.summary.all("workflow"))
        return {trace.id: {each.terms["unknown"]: _found(trace, [reason]) for each in concerned}}


def _judge(
    connection: Connection, team_id: str, batch: list[Trace], watched: list[Watched], sessions: dict[str, Session]
) -> dict[str, Findings]:
    by_workflow: defaultdict[str, list[Watched]] = defaultdict(list)
    for each in watched:
        by_workflow[each.obligation.workflow].append(each)
    read = arguments_read_by([rule for each in watched for rule in each.obligation.rules])
    # A trace without a workflow may have lost that span.
    batch = [one for one in batch if not (names := one.summary.all("workflow")) or by_workflow.keys() & names]
    turns = read_turns(connection, team_id, (trace.id for trace in batch), read)

    alone: list[tuple[Trace, Watched, list[Finding | None]]] = []
    for trace in batch:
        turn = turns[trace.id]
        concerned = [each for name in trace.summary.all("workflow") for each in by_workflow.get(name, ())]
        if turn.gap and not concerned:
            concerned = [each for each in watched if any(rule.tool in turn.called for rule in each.obligation.rules)]
        for each in concerned:
            if turn.gap or any(rule.tool in turn.called | turn.requested for rule in each.obligation.rules):
                alone.append((trace, each, [judge_alone(rule, turn) for rule in each.obligation.rules]))

    undecided = {trace.id: trace for trace, _, found in alone if None in found}
    earlier = {trace_id: _before(trace, sessions) for trace_id, trace in undecided.items()}
    needed = {other for others, _ in earlier.values() for other in others}
    turns |= read_turns(connection, team_id, needed - turns.keys(), read)
    findings: defaultdict[str, Findings] = defaultdict(dict)
    for trace, each, found in alone:
        ids, gaps = earlier.get(trace.id, ([], []))
        others = [*gaps, *(turns[other] for other in ids)]
        whole = [
            finding or judge_in_session(rule, turns[trace.id], others)
            for rule, finding in zip(each.obligation.rules, found, strict=True)
        ]
        statuses = {finding.status for finding in whole}
        if status := next((one for one in STATUSES if one in statuses), None):
            findings[trace.id][each.terms[status]] = _found(trace, _reasons(each.obligation, whole))
    return findings


def _found(trace: Trace, reasons: list[str]) -> Found:
    return Found(trace.summary.start_ns // DAY_NS, reasons)


def _before(trace: Trace, sessions: dict[str, Session]) -> tuple[list[str], list[Turn]]:
    """The ids of the session's turns that began before this one ended, or else what hides them."""
    names = trace.summary.all("session")
    if not names:
        return [], []
    if names != trace.summary.sessions:
        return [], [gap_of("its id was redacted; use ids that hold no personal data or secret")]
    turns, gap = sessions[names[0]]
    earlier = {id: other for id, other in turns.items() if id != trace.id and _began_before_end(other, trace.summary)}
    if any(len(each.all("session")) > 1 for each in (trace.summary, *earlier.values())):
        gap = "one trace has several session ids; give each turn a trace of its own"
    return ([], [gap_of(gap)]) if gap else (list(earlier), [])


def _resting_on(trace: Trace, sessions: dict[str, Session]) -> list[str]:
    """The turns whose findings this one may change."""
    turns = (turn for name in trace.summary.sessions for turn in sessions[name].turns.items())
    return [trace_id for trace_id, other in turns if _began_before_end(trace.summary, other)]


def _began_before_end(one: Summary, of: Summary) -> bool:
    return one.start_ms <= of.end_ms


def _reasons(obligation: Obligation, findings: list[Finding]) -> list[str]:
    reasons = []
    for wanted in STATUSES[:2]:
        for number, (status, reason, values) in enumerate(findings, 1):
            if status == wanted:
                shown = json.dumps(values, ensure_ascii=False)
                shown = shown if len(shown) <= _VALUE_CHARS else shown[:_VALUE_CHARS] + "…"
                about = f"{heading(number, len(findings), status)} ({obligation.rules[number - 1]})"
                reasons.append(f"{about}: {reason}" + (f", with {shown}" if values else ""))
    return reasons


def _store(connection: Connection, team_id: str, judged: list[tuple[Trace, Findings]]) -> None:
    settled = {"due_at": None, "grown": False}
    update_each(connection, traces, team_id, {trace.id: settled | {"findings": encode(new)} for trace, new in judged})
    if gone := [{"id": trace.id, "key": key} for trace, new in judged for key in trace.findings.keys() - new]:
        one = (trace_terms.c.trace_id == bindparam("id"), trace_terms.c.term == bindparam("key"))
        connection.execute(delete(trace_terms).where(of_team(trace_terms, team_id), *one), gone)
    added = [
        {"team_id": team_id, "trace_id": trace.id, "term": key, "start_ns": trace.summary.start_ns}
        for trace, new in judged
        for key in new.keys() - trace.findings
    ]
    if added:
        connection.execute(insert(trace_terms), added)
    count_findings(connection, ((trace.findings, new) for trace, new in judged))
