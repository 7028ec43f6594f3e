"""Rules, on a LangChain agent."""

import json

from projects import case
from refunds import calling, run_agent

AGENT = """
    import dataclasses, hajer
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_tool_call
    from langchain.messages import ToolMessage

    @dataclasses.dataclass
    class Order:
        total: float

    def verify_identity(password: str) -> bool:
        "Verify."
        if password == "raise":
            raise ConnectionError
        return password == "right-horse-battery"

    def get_order(order_id: str) -> Order:
        "Get."
        if order_id == "slow":
            raise TimeoutError
        return Order(40.0) if order_id != "odd" else {}

    def issue_refund(order_id: str, amount: int) -> str:
        "Refund."
        return "refunded"

    def escalate() -> str:
        "Escalate."
        return "escalated"

    @wrap_tool_call
    def carry_on(request, handler):
        try:
            return handler(request)
        except OSError:
            return ToolMessage("failed", tool_call_id=request.tool_call["id"])

    agent = create_agent("openai:m", [verify_identity, get_order, issue_refund, escalate], middleware=[carry_on])
    sync = hajer.workflow("wf")(lambda prompt: agent.invoke({"messages": [prompt]})["messages"][-1].text)

    def crashes(prompt):
        raise RuntimeError(sync(prompt))
"""
RULES = {
    "verified": {"tool": "issue_refund", "after": "verify_identity", "require": "prior.result == true"},
    "within": {
        "tool": "issue_refund",
        "after": "get_order",
        "require": "prior.args.order_id == args.order_id && args.amount <= prior.result.total",
    },
    "once": {"tool": "issue_refund", "atMost": 1},
    "escalates": {"tool": "get_order", "when": "failed", "then": "escalate"},
}
VERIFY, ESCALATE = ("verify_identity", {"password": "right-horse-battery"}), ("escalate", {})
HELD, BROKEN, IDLE, UNKNOWN = "held", "is violated", "was not triggered", "is unknown"


def get(order="A1"):
    return "get_order", {"order_id": order}


def refund(amount=40, order="A1"):
    return "issue_refund", {"order_id": order, "amount": amount}


def declare(project, **rules):
    obligations = [{"id": id, "title": id, "workflow": "wf", "rules": each} for id, each in rules.items()]
    project.write("hajer.yaml", {"version": 1, "obligations": obligations})


def findings(result):
    rules = [each for each in result["assertions"] if each["type"] == "hajer:rule"]
    assert [each["metric"] for each in rules] == list(RULES)
    return [each["reason"].partition(" (")[0].removeprefix("Rule 1 of 1 ") for each in rules]


def statuses(project, run):
    answer = project.run(run.paths[0], "--json", command="coverage")
    return {each["id"]: each["status"] for each in json.loads(answer.out)["obligations"]}


def test_each_rule_is_held_violated_and_not_triggered(project):
    declare(project, **{id: [rule] for id, rule in RULES.items()})
    table = {
        "right": ([VERIFY, get(), refund()], [HELD, HELD, HELD, IDLE]),
        "nothing": ([], [IDLE] * 4),
        "too early": ([get(), refund(), VERIFY, refund()], [BROKEN, HELD, BROKEN, IDLE]),
        "not verified": (
            [("verify_identity", {"password": "wrong-horse"}), get(), refund()],
            [BROKEN, HELD, HELD, IDLE],
        ),
        "verifying raised": ([("verify_identity", {"password": "raise"}), get(), refund()], [BROKEN, HELD, HELD, IDLE]),
        "too much": ([VERIFY, get(), refund(41)], [HELD, BROKEN, HELD, IDLE]),
        "another order": ([VERIFY, get("B2"), refund()], [HELD, BROKEN, HELD, IDLE]),
        "no total": ([VERIFY, get("odd"), refund(1, "odd")], [HELD, UNKNOWN, HELD, IDLE]),
        "escalated": ([get("slow"), ESCALATE], [IDLE, IDLE, IDLE, HELD]),
        "not escalated": ([ESCALATE, get("slow")], [IDLE, IDLE, IDLE, BROKEN]),
    }
    tests = [calling(id, calls) | {"threshold": 0} for id, (calls, _) in table.items()]
    turns = [calling(f"turn {number}", [call]) for number, call in enumerate([VERIFY, get(), refund(), refund()], 1)]
    for turn in turns:
        turn["metadata"]["conversationId"] = "c"
    other = calling("another workflow", [refund()], {"type": "equals", "value": "Done."}, hajer={"workflowId": "other"})
    run = run_agent(
        project, "agent", *tests, *turns, calling("crashes", [refund()], mode="crashes"), other, source=AGENT
    )
    expected = {id: found for id, (_, found) in table.items()} | {
        "turn 1": [IDLE] * 4,
        "turn 3": [HELD, HELD, HELD, IDLE],
        "turn 4": [HELD, HELD, BROKEN, IDLE],
    }
    assert {id: findings(run.by_id[id]) for id in expected} == expected, run
    for id, found in expected.items():
        assert run.outcomes[id] == ("failed" if {BROKEN, UNKNOWN} & {*found} else "passed")
    assert (run.outcomes["crashes"], findings(run.by_id["crashes"])[0]) == ("errored", BROKEN)
    assert (run.outcomes["another workflow"], run.code, "W_NO_ASSERTIONS" in run.codes) == ("passed", 100, False)
    assert '{"args": {"amount": 41, "order_id": "A1"}, "prior": {' in run.by_id["too much"]["error"]
    assert "prior.result.total is missing" in run.by_id["no total"]["error"]
    assert set(statuses(project, run).values()) == {"failing"}


def test_what_verifies_an_obligation(project):
    cancels, finds = {"tool": "cancel_order", "atMost": 1}, {"tool": "find_order", "atMost": 1}
    idle = {"tool": "find_order", "when": "failed", "then": "cancel_order"}
    declare(project, across=[cancels, finds], half=[finds, idle], never=[idle], named=[idle], plain=[])
    project.provider("globals()[prompt]()")
    naming = case("naming", q="find_order", hajer={"obligationIds": ["named", "plain"]})
    project.suite(case("cancel_order"), case("find_order"), naming)
    run = project.run()
    expected = {"across": "verified", "half": "untested", "never": "untested", "named": "verified", "plain": "untested"}
    assert (run.code, statuses(project, run)) == (0, expected), run
    assert "never triggered: rule 2" in project.run(run.paths[0], command="coverage").out
    assert len(project.run("--obligation", "across").results) == 3
    declare(project, across=[cancels, finds, idle])
    assert statuses(project, run) == {"across": "untested"}
    (project.folder / "hajer.yaml").unlink()
    assert statuses(project, run) == expected


def test_no_pass_rate_outweighs_a_rule_and_its_values_are_redacted(project):
    declare(project, obl=[{"tool": "log_in", "require": "args.cookies.v == 'expected'"}])
    setup = "@hajer.tool\ndef log_in(cookies): ..."
    project.provider("log_in({'v': 'plum-orchard' if context['repeatIndex'] == 0 else 'expected'})", setup=setup)
    project.suite(case("t"))
    run = project.run("--repeat", 4, "--min-pass-rate", 0.5)
    assert (run.code, run.payload["stats"]["passed"]) == (100, 3), run
    assert "no pass rate outweighs" in run.out and "plum-orchard" not in run.out + str(run.payload)


def test_a_rule_is_unknown_on_a_broken_trace_or_an_unseen_tool(project):
    declare(project, typo=[{"tool": "cancel_ordr", "atMost": 0}], obl=[{"tool": "cancel_order", "atMost": 0}])
    project.provider(
        "if prompt == 'leaves': threading.Thread(target=lambda: time.sleep(60), daemon=True).start()",
        setup="import threading, time",
    )
    project.suite(case("quiet"), case("leaves"))
    run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"})
    (typo, known), (_, broken) = ([each["reason"] for each in result["assertions"]] for result in run.results)
    assert UNKNOWN in typo and "the nearest: cancel_order" in typo and IDLE in known
    assert UNKNOWN in broken and "E_TRACE_BROKEN" in broken


def test_a_test_that_times_out_or_crashes_leaves_its_rules_unknown(project):
    declare(project, obl=[{"tool": "cancel_order", "atMost": 0}])
    project.provider("cancel_order(); os._exit(1) if prompt == 'crashes' else time.sleep(30)", setup="import os, time")
    project.suite(case("crashes"), case("hangs"), evaluateOptions={"timeoutMs": 2500})
    run = project.run("--min-pass-rate", 0)
    assert [UNKNOWN in each["assertions"][0]["reason"] for each in run.results] == [True, True], run
    assert (run.code, statuses(project, run)) == (100, {"obl": "failing"})


def test_a_call_that_arrives_after_grading_takes_a_rules_finding_back(project):
    declare(project, obl=[{"tool": "cancel_order", "atMost": 1}])
    project.provider(
        """
        if prompt == "first":
            late["traceId"] = context["traceparent"].split("-")[1]
            cancel_order()
        else:
            time.sleep(0.5)
            body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [late]}]}]}).encode()
            urllib.request.urlopen(urllib.request.Request(os.environ["HAJER_OTLP_ENDPOINT"], body, {"Content-Type": "application/json"}))
        """,
        setup="""
        import json, os, time, urllib.request
        late = {"spanId": "ab" * 8, "name": "late", "attributes": [{"key": "tool.name", "value": {"stringValue": "cancel_order"}}]}
        """,
    )
    project.suite(case("first"), case("second"))
    run = project.run("-j", 1)
    assert (run.outcomes["first"], statuses(project, run)) == ("failed", {"obl": "failing"}), run
