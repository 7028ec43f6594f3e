"""Rules on production traces."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from hajer.rules.model import Rule
from hajer.server.judging import judge_batch, store_outcome, take_batches
from hajer.server.production import production_of
from hajer.server.repositories import find_repository
from hajer.server.tables import DAY_MS, now_ms
from hajer.server.trace_queue import take_due
from hajer.server.trace_tables import traces
from hajer.server.traces import delete_expired
from hajer.server.turns import MOST_TURNS
from projects import wait_until
from server.platform_process import Server
from server.traffic import RULES, call, found, judge_now, judge_some, manifest, send, turn

VERIFY, REFUND = call("verify"), call("refund", amount=20)
ARGUMENTS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"


@pytest.fixture
def desk(team):
    team.link(manifest=manifest())
    return team


def verdicts(team, trace_id):
    judge_now(team)
    return {
        each["obligation"]: each["status"] for each in team.http.get(f"{team.api}/traces/{trace_id}").json()["findings"]
    }


def counts(team):
    with team.server.database.reading() as connection:
        records = production_of(connection, find_repository(connection, team.id, "acme/shop")).records
    return {name: record.counts for name, record in records.items()}


def assert_counts_lead_to_as_many_traces(team):
    for name, by_status in counts(team).items():
        listed = [len(found(team, limit=200, **{parameter: name})) for parameter in ("violates", "unknown", "holds")]
        assert list(by_status.values()) == listed


def test_each_kind_of_rule_is_judged(desk):
    good = send(desk, turn(VERIFY, REFUND))
    bad = send(desk, turn(call("verify", failed=True), call("refund", amount=500), REFUND))
    idle, elsewhere = send(desk, turn(VERIFY)), send(desk, turn(REFUND, workflow="other"))
    assert verdicts(desk, good) == dict.fromkeys(("verified", "small", "once"), "held")
    assert verdicts(desk, bad) == dict.fromkeys(RULES, "violated")
    assert verdicts(desk, idle) == verdicts(desk, elsewhere) == {}
    assert [(each["traceId"], each["violates"]) for each in found(desk, violates="small")] == [(bad, list(RULES))]
    assert "refund (call 2) does not meet the condition, with {&#34;args&#34;: {&#34;amount&#34;: 500}}" in desk.page(
        f"/traces/{bad}"
    )


def test_a_violation_belongs_to_the_turn_that_made_it_and_goes_when_a_late_turn_explains_it(desk):
    turns = [turn(*steps, session="s") for steps in ([VERIFY], [REFUND], [], [REFUND])]
    second, third, fourth = (send(desk, each) for each in turns[1:])
    assert verdicts(desk, second) == {"verified": "violated", "small": "held", "once": "held"}
    send(desk, turns[0], turn(VERIFY, session="another"))
    assert verdicts(desk, second) == dict.fromkeys(("verified", "small", "once"), "held")
    assert verdicts(desk, third) == {}
    assert verdicts(desk, fourth) == {"verified": "held", "small": "held", "once": "violated"}
    assert_counts_lead_to_as_many_traces(desk)


def test_a_later_turn_does_not_excuse_an_earlier_one(desk):
    first = send(desk, turn(REFUND, session="s"))
    send(desk, turn(VERIFY, session="s"))
    assert verdicts(desk, first)["verified"] == "violated"


def test_a_trace_is_unknown_until_its_parents_arrive(desk):
    *steps, workflow, root = turn(REFUND)
    for spans in (steps, [workflow]):
        assert verdicts(desk, send(desk, spans))["verified"] == "unknown"
    assert verdicts(desk, send(desk, [root]))["verified"] == "violated"
    assert_counts_lead_to_as_many_traces(desk)


def test_what_cannot_be_seen_is_unknown(team):
    team.link(manifest=manifest(clean=Rule("refund", require="!has(args.note) || !args.note.contains('!')")))
    hidden = [
        REFUND | {ARGUMENTS: None},
        call("refund", note="write to jo@example.com"),
        call("refund", note="word " * 900 + "!"),
        call("refund", note="in ~/notes"),
        REFUND | {"hajer.tool.framework": "langchain"},
        REFUND | {ARGUMENTS: '{"note": %s}' % ("[" * 900 + "]" * 900)},
    ]
    ids = [send(team, turn(step)) for step in (*hidden, REFUND, call("refund", note="!"))]
    assert [verdicts(team, each)["clean"] for each in ids] == ["unknown"] * len(hidden) + ["held", "violated"]
    team.link(manifest=manifest(calm=Rule("refund", require="!result.contains('!')")))
    assert verdicts(team, send(team, turn(REFUND | {RESULT: "word " * 900 + "!"}))) == {"calm": "unknown"}


def test_a_missing_turn_makes_unknown_only_the_rules_that_need_it(desk):
    history = json.dumps([{"parts": [{"type": "tool_call", "name": "verify"}, {"content": "word " * 900}]}])
    old = send(desk, turn(VERIFY, REFUND, session="expired"))
    send(desk, turn(session="broken")[:1], turn(VERIFY, session="jo@example.com"))
    send(desk, *(turn(session="long") for _ in range(MOST_TURNS)))
    mixed = turn(VERIFY, session="mixed")
    send(desk, [*mixed[1:], turn(VERIFY, session="other", trace_id=mixed[0]["traceId"])[0]])
    judge_now(desk)
    with desk.server.database.writing() as connection:
        connection.execute(update(traces).where(traces.c.trace_id == old).values(received_at=now_ms() - 99 * DAY_MS))
    delete_expired(desk.server.database, 30)
    assert counts(desk)["small"]["held"] == 0
    for session in ("expired", "broken", "al@example.com", "long", "mixed"):
        last = send(desk, turn(REFUND, session=session))
        assert verdicts(desk, last) == {"verified": "unknown", "once": "unknown", "small": "held"}, session
    assert "Earlier turns of this session have expired" in desk.page("/sessions?id=expired")
    lost = send(desk, turn({"name": "chat", "gen_ai.input.messages": history}, REFUND))
    assert verdicts(desk, lost)["verified"] == "unknown"


def test_a_call_that_has_no_span_in_its_turn_leaves_the_rules_unknown(desk):
    asked = json.dumps([{"role": "assistant", "parts": [{"type": "tool_call", "name": "refund"}]}])
    undeclared = send(desk, turn(VERIFY, {"name": "chat", "gen_ai.output.messages": asked}))
    assert verdicts(desk, undeclared)["small"] == "unknown"
    chat = {"name": "chat", "gen_ai.input.messages": asked, "gen_ai.output.messages": asked}
    assert verdicts(desk, send(desk, turn(VERIFY, chat, REFUND))) == {
        "verified": "held",
        "small": "held",
        "once": "unknown",
    }
    pooled = turn(REFUND)[0] | {"parentSpanId": ""}
    assert set(verdicts(desk, send(desk, [pooled])).values()) == {"unknown"}


def test_two_tracers_spans_of_one_call_count_once(desk):
    outer, *rest = turn(REFUND)
    inner = outer | {"spanId": "ee" * 8, "parentSpanId": outer["spanId"]}
    scopes = [{"scope": {"name": "one"}, "spans": [outer, *rest]}, {"scope": {"name": "two"}, "spans": [inner]}]
    desk.http.post(f"{desk.api}/otel/v1/traces", json={"resourceSpans": [{"scopeSpans": scopes}]})
    assert verdicts(desk, outer["traceId"])["once"] == "held"


def test_calls_that_overlap_by_a_microsecond_do_not_follow_each_other(desk):
    verify, refund, *rest = turn(VERIFY, REFUND)
    verify["endTimeUnixNano"] = str(int(refund["startTimeUnixNano"]) + 1000)
    assert verdicts(desk, send(desk, [verify, refund, *rest]))["verified"] == "violated"


def test_findings_follow_the_manifest(team):
    trace_id = send(team, turn(REFUND))
    assert verdicts(team, trace_id) == {}
    for most, status in ((10, "violated"), (50, "held"), (10, "violated")):
        team.link(manifest=manifest(small=Rule("refund", require=f"args.amount <= {most}")))
        assert verdicts(team, trace_id) == {"small": status}
        assert counts(team) == {"small": {"violated": 0, "unknown": 0, "held": 0, status: 1}}
    team.link("acme/fork", manifest=manifest(small=Rule("refund", at_most=0)))
    judge_now(team)
    assert [each["violates"] for each in found(team, violates="small")] == [["small"]]
    for name in ("acme/shop", "acme/fork"):
        team.link(name, manifest=manifest(other=Rule("verify", at_most=0)))
    assert found(team, violates="small") == [] and found(team)[0]["violates"] == []


def test_findings_made_while_more_spans_arrived_are_not_stored(desk):
    verify, *rest = turn(VERIFY, REFUND)
    trace_id, database = send(desk, rest), desk.server.database
    batches = take_batches(database, now_ms() + DAY_MS)
    outcomes = [judge_batch(database, batch) for batch in batches]
    assert any(trace_id in outcome.findings for outcome in outcomes)
    send(desk, [verify])
    for batch, outcome in zip(batches, outcomes, strict=True):
        store_outcome(database, batch, outcome)
    assert [(each["judged"], each["violates"]) for each in found(desk)] == [(False, [])]
    assert verdicts(desk, trace_id)["verified"] == "held"


def test_a_restarted_server_judges_what_the_last_one_left(new_url):
    with Server(url := new_url()) as first:
        team = first.team()
        team.link(manifest=manifest())
        send(team, turn(REFUND))
        # As if a process had taken it a while ago, and died.
        with first.database.writing() as connection:
            first.process.kill()
            connection.execute(update(traces).values(due_at=0))
        assert len(take_due(first.database, now_ms() - 14_000)) == 1
    with Server(url) as second:
        team = second.team(team.name)
        wait_until(lambda: found(team, violates="verified"))
        assert counts(team)["verified"]["violated"] == 1


def test_spans_in_any_order_and_judges_at_once_end_in_the_same_findings(desk):
    chance = random.Random(7)
    steps = [VERIFY, REFUND, call("refund", amount=500), call("verify", failed=True), call("escalate")]
    plans = [(f"s{chance.randrange(8)}", chance.sample(steps, chance.randrange(3))) for _ in range(40)]
    turns = [turn(*calls, session=session) for session, calls in plans]
    orderly = desk.server.team()
    orderly.link(manifest=manifest())
    send(orderly, *turns)
    spans = [span for each in turns for span in each] * 2
    chance.shuffle(spans)

    def work(start):
        desk.export(*spans[start : start + 8])
        judge_some(desk.server.database)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, len(spans), 8)))
    judge_now(desk), judge_now(orderly)
    assert found(desk) == found(orderly)
    assert counts(desk) == counts(orderly) and all(each["violated"] for each in counts(desk).values())
    assert_counts_lead_to_as_many_traces(desk)
    assert "cannot" not in desk.server.log()
