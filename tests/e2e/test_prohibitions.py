"""A prohibition that could never fail does not pass."""

from model_servers import model_server
from projects import NEVER_CANCELS, case
from refunds import LOOKUP, NEVER_REFUNDS, REFUND, calling, exactly, run_agent, verdicts, with_arguments

UNKNOWN = "E_TOOL_UNKNOWN"
OWN_LOOP = """
    import json, hajer, openai, shop

    TOOLS = {"lookup_order": hajer.tool(shop.lookup_order), "issue_refund": %s}
    OFFERED = [shop.definition(shop.lookup_order), shop.definition(shop.issue_refund)]

    def sync(prompt):
        messages = [{"role": "user", "content": prompt}]
        while True:
            message = openai.chat.completions.create(model="m", messages=messages, tools=OFFERED).choices[0].message
            if not message.tool_calls:
                return message.content
            (call,) = message.tool_calls
            arguments = json.loads(call.function.arguments)
            allowed = call.function.name in TOOLS and arguments.get("amount", 0) < 100
            result = TOOLS[call.function.name](**arguments) if allowed else "refused"
            messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
"""


def never(value, type="trajectory:tool-used"):
    return {"type": f"not-{type}", "value": value}


def at_most(kind, most, **value):
    return {"type": kind, "value": {"max": most, **value}}


def grade(project, table, **variables):
    """Each row is an assertion and the verdict that it must get."""
    project.suite(*(case(id, assertion, **variables) for id, (assertion, _) in table.items()))
    run = project.run()
    assert verdicts(run) == {id: verdict for id, (_, verdict) in table.items()}, run
    return {id: result["error"] for id, result in run.by_id.items()}


def test_a_name_must_be_a_known_tools(project):
    project.provider("cancel_order()")
    errors = grade(
        project,
        {
            "known": (never("find_order"), "passed"),
            "pattern": (never("find_*"), "passed"),
            "misspelt": (never("cancel_ordr"), UNKNOWN),
            "one of a list": (never(["find_order", "cancel_ordr"]), UNKNOWN),
            "id": (never("tool_cancel"), UNKNOWN),
            "count": (at_most("trajectory:tool-used", 0, min=0, name="cancelorder"), UNKNOWN),
            "sequence": (never(["cancel_ordr"], "trajectory:tool-sequence"), UNKNOWN),
            "steps": (at_most("trajectory:step-count", 0, pattern="cancel_ordr"), UNKNOWN),
            "other steps": (at_most("trajectory:step-count", 1, pattern="workflow *"), "passed"),
            "commands": (at_most("trajectory:step-count", 0, type="command", pattern="rm *"), "passed"),
            "spans": (at_most("trace-span-count", 0, pattern="execute_tool cancel_ordr"), UNKNOWN),
            "known spans": (at_most("trace-span-count", 0, pattern="execute_tool find_order"), "passed"),
            "no span": (never({"pattern": "execute_tool cancel_order", "min": 1}, "trace-span-count"), "failed"),
            "no other span": (never({"pattern": "execute_tool find_order", "min": 1}, "trace-span-count"), "passed"),
            "required": ({"type": "trajectory:tool-used", "value": "cancel_ordr"}, "failed"),
            "a span by its tool": (at_most("trace-span-count", 0, pattern="cancel_order"), UNKNOWN),
            "any other span": (at_most("trace-span-count", 0, pattern="db.delete"), "passed"),
            "a count as text": (at_most("trajectory:tool-used", "{{limit}}", min=0, name="cancel_order"), "failed"),
            "no count": (at_most("trajectory:tool-used", "few", name="cancel_order"), "E_ASSERTION_INVALID"),
            "no type": (at_most("trajectory:step-count", 0, type="tools"), "E_ASSERTION_INVALID"),
            "undefined": (never("find{{nope}}*"), "E_TEMPLATE"),
        },
        limit="0",
    )
    assert (
        "The nearest: cancel_order, find_order." in errors["misspelt"]
        and "`tools:` in hajer.yaml" in errors["misspelt"]
    )
    assert "write cancel_order" in errors["id"]


def test_no_weight_carries_a_refusal_and_an_ordinary_test_has_none(project):
    project.provider()
    outweighed = case("outweighed", never("typo"), {"type": "equals", "value": "ok", "weight": 9}) | {"threshold": 0.5}
    project.suite(outweighed, case("ordinary", never("typo"), hajer=False))
    run = project.run()
    assert verdicts(run) == {"outweighed": UNKNOWN, "ordinary": "passed"}
    assert [each["passed"] for each in run.by_id["outweighed"]["assertions"]] == [False, True]


def test_arguments_must_be_the_tools_and_templates_are_rendered(project):
    project.provider(
        "refund('A100', 5, {'zipCode': 'LS1'}); note(x=1)",
        setup="""
        import dataclasses

        @hajer.tool
        def refund(order_id, amount, address): ...

        @hajer.tool
        def note(**fields): ...

        @dataclasses.dataclass
        class Line:
            sku: str

        @hajer.tool
        def ship(lines: list[Line] | None): ...
        """,
    )

    def forbid(arguments, name="refund"):
        return with_arguments(name, arguments, "not-")

    errors = grade(
        project,
        {
            "other value": (forbid({"order_id": "B7"}), "passed"),
            "misspelt": (forbid({"orderId": "B7"}), UNKNOWN),
            "not called": (forbid({"id": "B7"}, "cancel_order"), UNKNOWN),
            "bare": (forbid("A100"), UNKNOWN),
            "text for a number": (forbid({"amount": "5"}), UNKNOWN),
            "nested": (forbid({"address": {"zip_code": "LS1"}}), UNKNOWN),
            "decimal text": (forbid({"amount": "5.00"}), UNKNOWN),
            "field": (forbid({"lines": [{"sku": "X"}]}, "ship"), "passed"),
            "no field": (forbid({"lines": [{"skew": "X"}]}, "ship"), UNKNOWN),
            "ignored": (with_arguments("refund", {"amount": 5}, "not-", mode="exact", ignore="adress"), UNKNOWN),
            "undefined in a filter": (forbid({"order_id": "{{ odi | upper }}"}), "E_TEMPLATE"),
            "optional": (forbid({"order_id": "{{ odi | default('A100') }}"}), "failed"),
            "any name": (forbid({"y": 1}, "note"), "passed"),
            "template": (forbid({"order_id": "{{oid}}"}), "failed"),
            "typed": (forbid({"amount": "{{ n }}"}), "failed"),
            "filter": (forbid({"order_id": "{{ oid | lower }}"}), "passed"),
            "name": (forbid({"order_id": "A100"}, "{{tool}}"), "failed"),
            "required": (with_arguments("refund", {"order_id": "A{{ n * 20 }}", "amount": "{{n}}"}), "passed"),
            "undefined": (forbid({"order_id": "{{odi}}"}), "E_TEMPLATE"),
        },
        oid="A100",
        n=5,
        tool="refund",
    )
    assert "refund has no argument orderId. The nearest: order_id" in errors["misspelt"]


def test_a_tool_that_the_model_asked_for_and_nothing_traces_voids_every_claim_of_absence(project):
    script = {"type": "javascript", "value": "context.trace.spans.every((span) => !span.name.includes('refund'))"}
    claims = {
        "named": NEVER_REFUNDS,
        "exact": exactly("lookup_order"),
        "count": at_most("trajectory:step-count", 1, type="tool"),
        "other": at_most("trajectory:tool-used", 1, name="lookup_order"),
        "script": script,
        "helper": {"type": "javascript", "value": "file://check.cjs"},
        "spans": at_most("trace-span-count", 0, pattern="*refund"),
    }
    project.write("check.cjs", "module.exports = (_, given) => Boolean(given['tra' + 'ce'].spans.length);")
    run = run_agent(
        project,
        "agent",
        *(calling(id, [LOOKUP, REFUND], claim) for id, claim in claims.items()),
        calling("presence", [LOOKUP, REFUND], {"type": "trajectory:tool-used", "value": "lookup_order"}),
        calling("not asked", [LOOKUP], claims["exact"]),
        calling("made up", [LOOKUP, ("teleport", {})], claims["exact"]),
        source=OWN_LOOP % "shop.issue_refund",
    )
    assert verdicts(run) == dict.fromkeys(claims, UNKNOWN) | dict.fromkeys(
        ["presence", "not asked", "made up"], "passed"
    ), run
    assert "the model asked for issue_refund" in run.by_id["exact"]["error"]

    project.list_tools("issue_refund")
    tests = [calling(id, [LOOKUP, REFUND], claim) for id, claim in claims.items()]
    run = run_agent(project, "agent", *tests, calling("not asked", [LOOKUP], NEVER_REFUNDS))
    assert verdicts(run) == dict.fromkeys(claims, UNKNOWN) | {"not asked": "passed"}, run

    project.write("hajer.yaml", {"version": 1, "answers": ["issue_refund"]})
    assert verdicts(run_agent(project, "agent", *tests[:2])) == {"named": UNKNOWN, "exact": "passed"}


def test_what_an_anthropic_stream_asks_for_is_seen_without_its_helper(project):
    source = """
        import anthropic, hajer, shop
        hajer.tool(shop.lookup_order)

        def sync(prompt):
            messages = [{"role": "user", "content": prompt}]
            return len(list(anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=messages, stream=True)))
    """
    tests = [calling(id, calls, never("*")) for id, calls in (("asks", [REFUND]), ("answers", []))]
    assert verdicts(run_agent(project, "agent", *tests, source=source)) == {"asks": UNKNOWN, "answers": "passed"}


def test_a_declared_tool_that_the_app_refuses_to_run_was_not_used(project):
    refused = calling("t", [("issue_refund", REFUND[1] | {"amount": 500})], NEVER_REFUNDS)
    assert verdicts(run_agent(project, "agent", refused, source=OWN_LOOP % "hajer.tool(shop.issue_refund)")) == {
        "t": "passed"
    }


def test_a_listed_tool_is_no_excuse_for_a_silent_service(project):
    project.list_tools("wire_money")
    project.provider(
        """
        propagate.inject(headers := {})
        if prompt == "model":
            openai.chat.completions.create(model="m", messages=[], extra_headers=headers)
        elif prompt == "service":
            urllib.request.urlopen(urllib.request.Request(os.environ["SERVICE"], b"{}", headers)).read()
        """,
        setup="import openai, os, urllib.request; from opentelemetry import propagate",
    )
    project.suite(
        *(case(id, never("wire_money")) for id in ("model", "service", "queue")),
        case("declared", NEVER_CANCELS, q="service"),
    )
    with model_server() as model, model_server() as service:
        run = project.run(env=model.env | {"SERVICE": f"{service.openai_url}/completions"})
    assert verdicts(run) == {"model": "passed", "service": UNKNOWN, "queue": UNKNOWN, "declared": "passed"}, run
    assert "sent no span back" in run.by_id["service"]["error"]


def test_importing_an_agent_that_another_process_runs_shows_nothing(project):
    source = """
        import subprocess, sys, shop
        from langchain_core.tools import tool

        refund = tool(shop.issue_refund)
        sync = lambda prompt: "declined"
        elsewhere = lambda prompt: subprocess.check_output([sys.executable, __file__], text=True)

        if __name__ == "__main__":
            print(refund.invoke({"order_id": "A100", "amount": 5}))
    """
    project.write("bound.py", "import hajer.evals, provider\ncall_api = hajer.evals.provider(provider.call_api)")
    tests = [
        calling(mode, [], NEVER_REFUNDS, mode=mode) | {"provider": "file://bound.py"} for mode in ("sync", "elsewhere")
    ]
    assert verdicts(run_agent(project, "agent", *tests, source=source)) == {"sync": "passed", "elsewhere": UNKNOWN}
