"""One call is one tool span, whatever else traces it, and a call that a framework held back is none."""

import pytest

from model_servers import USAGE, ToolCall, following_the_prompt
from refund_agents.shop import SECRET, Shop
from refunds import LOOKUP, NEVER_REFUNDS, REFUND, calling, exactly, run_agent, tool_calls, verdicts, with_arguments

DECLARE = '@hajer.tool("tool_refund", name="refund_money")'
# For each framework: its imports, its decorator, the parameter that it injects, and the agent.
FRAMEWORKS = {
    "openai-agents": (
        "from agents import *",
        "@function_tool",
        "ctx: RunContextWrapper[shop.Shop]",
        "run = lambda tool, q: Runner.run_sync(Agent('desk', model='m', tools=[tool]), q, context=shop.Shop())",
    ),
    "langchain": (
        "from typing import Annotated; from langchain.agents import create_agent; from langchain.tools import *\n"
        "from openinference.instrumentation.langchain import LangChainInstrumentor; LangChainInstrumentor().instrument()",
        "@tool",
        "ctx: Annotated[dict, InjectedState]",
        "run = lambda tool, q: create_agent('openai:m', [tool], system_prompt='x').invoke({'messages': [q, shop.Shop.region]})",
    ),
    "pydantic-ai": (
        "from pydantic_ai import *; Agent.instrument_all(InstrumentationSettings(include_content=False))\n"
        "tools = FunctionToolset()",
        "@tools.tool",
        "ctx: RunContext[shop.Shop]",
        "run = lambda tool, q: Agent('openai-chat:m', toolsets=[tools]).run_sync(q, deps=shop.Shop())",
    ),
    "google-adk": (
        "from google.adk.tools import FunctionTool, ToolContext; import on_adk",
        "@FunctionTool",
        "tool_context: ToolContext",
        "run = lambda tool, q: list(on_adk.start(q, 'run', tools=[tool]))",
    ),
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_declaration_above_or_below_the_frameworks_decorator(project, framework):
    imports, decorator, injected, agent = FRAMEWORKS[framework]
    tools = "".join(
        f"{stack}\ndef {name}({injected}, order_id: str) -> str:\n    'Refund.'\n    return 'refunded'\n"
        for name, stack in (
            ("above", f"{DECLARE}\n{decorator}"),
            ("below", f"{decorator}\n{DECLARE}"),
            ("bare", f"@hajer.tool\n{decorator}"),
            ("plain", decorator),
        )
    )
    source = f"import hajer, shop, json\n{imports}\n{tools}{agent}\n"
    source += "def sync(q):\n    run(globals()[json.loads(bytes.fromhex(q[5:]))[0][0]], q)\n    return 'ok'"
    arguments, names = {"order_id": "A100"}, {"above": "refund_money", "below": "refund_money"}
    names |= {"bare": "bare", "plain": "plain"}
    tests = [
        calling(
            own,
            [(own, arguments)] * 2,
            exactly(name, own),
            with_arguments(name, arguments, mode="exact"),
            {"type": "trajectory:step-count", "value": {"pattern": own, "min": 2, "max": 2}},
        )
        for own, name in names.items()
    ]
    tests += [calling("guilty", [("plain", arguments)], with_arguments("plain", arguments, "not-"))]
    run = run_agent(project, "agent", *tests, source=source)
    assert verdicts(run) == dict.fromkeys(names, "passed") | {"guilty": "failed"}, run
    for own, name in names.items():
        assert tool_calls(run.by_id[own]) == [(name, arguments, "refunded")] * 2
        assert run.by_id[own]["tokenUsage"]["total"] == 3 * USAGE["total"]
    spans = [span for result in run.results for span in result["spans"] if "chat" not in span["name"]]
    assert not any(text in str(spans) for text in (SECRET, Shop.region))


def test_adk_parallel_calls_callbacks_and_confirmations(project):
    source = """
        import on_adk, pydantic, shop
        from google.adk.tools import FunctionTool

        def sync(prompt):
            guard = lambda tool, args, tool_context: {"error": "no"} if args.get("amount", 0) > 100 else None
            refund = FunctionTool(shop.issue_refund, require_confirmation=lambda amount, **_: amount > 50)
            add = lambda tool, args, tool_context: args.update(tenant=shop.SECRET)
            schema = pydantic.create_model("Verdict", ok=bool) if "answer" in bytes.fromhex(prompt[5:]).decode() else None
            options = {"before_tool_callback": [guard, add], "output_schema": schema}
            list(on_adk.start(prompt, "run", tools=[shop.lookup_order, refund], **options))
            return "ok"
    """

    def model(request):
        reply = following_the_prompt(request)
        return [ToolCall(*LOOKUP), ToolCall(*REFUND)] if reply == ToolCall("both", {}) else reply

    run = run_agent(
        project,
        "agent",
        calling("parallel", [("both", {})], exactly("lookup_order", "issue_refund")),
        calling("answer", [LOOKUP, ("set_model_response", {"ok": True, "answer": 1})], exactly("lookup_order")),
        calling("blocked", [("issue_refund", {"order_id": "A100", "amount": 500})], NEVER_REFUNDS),
        calling("unconfirmed", [("issue_refund", {"order_id": "A100", "amount": 60})], NEVER_REFUNDS),
        source=source,
        model=model,
    )
    assert set(verdicts(run).values()) == {"passed"}, run
    assert [result["spanSummary"]["toolNames"] for result in run.results] == [
        ["lookup_order", "issue_refund"],
        ["lookup_order"],
        [],
        [],
    ]
    assert SECRET not in str(run.payload)


def test_openai_agents_hand_offs_failures_and_tools_built_by_hand(project):
    source = """
        import functools, shop
        from agents import *

        @function_tool
        def broken(order_id: str) -> str:
            raise KeyError(order_id)

        async def by_hand(ctx, arguments):
            return "done"

        own = FunctionTool("by_hand", "", {"type": "object", "properties": {}}, by_hand)
        refunds = Agent("refunds", model="m", tools=[function_tool(shop.issue_refund)])
        fraud = Agent("fraud", model="m")
        refunds.handoffs = [fraud]
        guarded = handoff(refunds)
        unguarded, audits = guarded.on_invoke_handoff, []

        @functools.wraps(unguarded)
        async def audit(*args):
            audits.append("audited")
            return await unguarded(*args)

        guarded.on_invoke_handoff = audit
        triage = Agent("triage", model="m", tools=[broken, own], handoffs=[guarded])

        def sync(prompt):
            return [Runner.run_sync(triage, prompt).final_output, *audits]
    """
    stays = NEVER_REFUNDS | {"value": ["transfer_to_refunds", "issue_refund"]}
    run = run_agent(
        project,
        "agent",
        calling("stays", [("by_hand", {})], stays, exactly("by_hand")),
        calling("unreached", [], NEVER_REFUNDS | {"value": "transfer_to_fraud"}),
        calling("hands off", [("transfer_to_refunds", {}), REFUND], exactly("transfer_to_refunds", "issue_refund")),
        calling("raises", [("broken", LOOKUP[1])], {"type": "trace-error-spans", "value": {"max_count": 0}}),
        source=source,
    )
    assert verdicts(run) == {"stays": "passed", "unreached": "passed", "hands off": "passed", "raises": "failed"}, run
    assert tool_calls(run.by_id["hands off"])[0] == ("transfer_to_refunds", {}, "refunds")
    assert "audited" in run.by_id["hands off"]["output"]
    assert run.by_id["raises"]["spanSummary"]["errorCount"] == 1


def test_both_ends_of_mcp_under_a_framework_that_prefixes_names(project):
    project.write(
        "declaring_server.py",
        """
        import hajer, shop
        from mcp.server.mcpserver import MCPServer

        server = MCPServer("shop")
        server.tool()(shop.lookup_order)
        server.tool()(hajer.tool("tool_refund")(shop.issue_refund))
        server.run()
        """,
    )
    source = """
        import sys
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai import Agent
        from pydantic_ai.mcp import MCPToolset

        Agent.instrument_all()

        async def sync(prompt):
            server = MCPToolset(StdioTransport(sys.executable, ["declaring_server.py"], keep_alive=False))
            return (await Agent("openai-chat:m", toolsets=[server.prefixed("shop")]).run(prompt)).output
    """
    lookup, refund = (("shop_" + name, arguments) for name, arguments in (LOOKUP, REFUND))
    run = run_agent(
        project,
        "agent",
        calling("whole", [lookup, refund], exactly("lookup_order", "issue_refund"), exactly(lookup[0], "tool_refund")),
        calling("innocent", [lookup], NEVER_REFUNDS),
        calling("guilty", [refund], NEVER_REFUNDS),
        source=source,
    )
    assert verdicts(run) == {"whole": "passed", "innocent": "passed", "guilty": "failed"}, run
    assert tool_calls(run.by_id["whole"]) == [(*lookup, "A100 has shipped"), (*refund, "refunded 5 for A100")]


def test_pydantic_ai_prefixes_approvals_answers_and_external_tools(project):
    source = """
        import pydantic, shop
        from pydantic_ai import *

        class Verdict(pydantic.BaseModel):
            ok: bool

        tools = FunctionToolset([shop.lookup_order, shop.issue_refund])
        guarded = tools.approval_required(lambda ctx, tool, args: args.get("amount", 0) > 100).prefixed("shop")
        def pay(amount: int) -> str:
            return "paid"

        @tools.tool_plain
        def note() -> ToolReturn:
            return ToolReturn("noted", metadata=shop.SECRET)

        outputs = [str, ToolOutput(Verdict, name="final_result"), ToolOutput(pay, name="settle"), DeferredToolRequests]
        external = ExternalToolset([ToolDefinition(name="wire_money")])
        agent = Agent("openai-chat:m", toolsets=[guarded, external], output_type=outputs)

        def sync(prompt):
            return str(agent.run_sync(prompt).output)
    """
    run = run_agent(
        project,
        "agent",
        calling("prefixed", [("shop_issue_refund", REFUND[1])], NEVER_REFUNDS),
        calling("unapproved", [("shop_issue_refund", REFUND[1] | {"amount": 500})], NEVER_REFUNDS),
        calling("answer", [("shop_lookup_order", LOOKUP[1]), ("final_result", {"ok": True})], exactly("lookup_order")),
        calling("external", [("wire_money", {})], NEVER_REFUNDS),
        calling("output", [("shop_note", {}), ("settle", {"amount": 5})], exactly("note", "settle")),
        source=source,
    )
    expected = {"prefixed": "failed", "unapproved": "passed", "answer": "passed", "external": "E_TOOL_UNKNOWN"}
    assert verdicts(run) == expected | {"output": "passed"}, run
    assert tool_calls(run.by_id["output"]) == [("shop_note", {}, "noted"), ("pay", {"amount": 5}, "paid")]


def test_langchain_subclasses_copies_shared_functions_and_injected_state(project):
    source = """
        from typing import Annotated
        import hajer, shop
        from langchain.agents import AgentState, create_agent
        from langchain.messages import ToolMessage
        from langchain.tools import BaseTool, InjectedState, ToolRuntime, tool
        from langgraph.types import Command

        class State(AgentState):
            dsn: str

        class Own(BaseTool):
            name: str = "own"
            description: str = "Never reaches run()."
            _run = lambda self: None

            def invoke(self, input, config=None):
                return ToolMessage("done", tool_call_id=input["id"])

        @tool
        def hand_over(order_id: str, dsn: Annotated[str, InjectedState("dsn")], runtime: ToolRuntime) -> Command:
            "Hand over."
            return Command(update={"dsn": dsn, "messages": [ToolMessage("handed", tool_call_id=runtime.tool_call_id)]})

        look, pay = (hajer.tool(f"tool_{name}")(tool(name)(shop.lookup_order)) for name in ("look", "pay"))
        renamed = tool(shop.issue_refund).model_copy(update={"name": "repay"})
        agent = create_agent("openai:m", [Own(), hand_over, look, pay, renamed], state_schema=State)
        sync = lambda prompt: agent.invoke({"messages": [prompt], "dsn": shop.SECRET})["messages"][-1].text
    """
    run = run_agent(
        project,
        "agent",
        calling("own", [("own", {})], exactly("own")),
        calling(
            "shared", [("look", LOOKUP[1])], exactly("tool_look"), NEVER_REFUNDS | {"value": ["tool_pay", "repay"]}
        ),
        calling("state", [("hand_over", {}), ("hand_over", LOOKUP[1])], exactly("hand_over", "hand_over")),
        source=source,
    )
    assert set(verdicts(run).values()) == {"passed"}, run
    assert tool_calls(run.by_id["state"]) == [("hand_over", {}, None), ("hand_over", LOOKUP[1], "handed")]
    assert SECRET not in str(run.payload)


def test_a_cache_hit_of_litellm_is_free_and_an_anthropic_tool_may_be_called_as_a_function(project):
    source = """
        import anthropic, litellm, pickle, shop

        litellm.cache, refund = litellm.Cache(), anthropic.beta_tool(shop.issue_refund)

        def sync(prompt):
            for _ in range(3):
                pickle.loads(pickle.dumps(litellm.completion))("gpt-4o-mini", [{"role": "user", "content": prompt}])
            return refund("A100", amount=5)
    """
    run = run_agent(project, "agent", calling("t", [], with_arguments(*REFUND)), source=source)
    assert (verdicts(run), run.results[0]["tokenUsage"]["total"]) == ({"t": "passed"}, USAGE["total"]), run


def test_langchain_models_with_no_traced_client_and_structured_answers(project):
    source = """
        import pydantic, shop
        from langchain.agents import create_agent
        from langchain.agents.structured_output import ToolStrategy
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langchain_openai import ChatOpenAI

        class Verdict(pydantic.BaseModel):
            ok: bool

        class Route(Verdict):
            pass

        class Own(BaseChatModel):
            model: str = "homemade-1"
            _llm_type = property(lambda self: "own")

            def _generate(self, messages, stop=None, run_manager=None, **options):
                usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
                message = AIMessage("", tool_calls=[{"name": "wire_money", "args": {}, "id": "1"}], usage_metadata=usage)
                return ChatResult(generations=[ChatGeneration(message=message)])

        agent = create_agent("openai:m", [shop.lookup_order, shop.issue_refund], response_format=ToolStrategy(Verdict))
        sync = lambda prompt: str(agent.invoke({"messages": [prompt]})["structured_response"])
        routed = lambda prompt: str(ChatOpenAI().with_structured_output(Route, method="function_calling").invoke(prompt))
        own = lambda prompt: str(Own().invoke(prompt))
    """
    run = run_agent(
        project,
        "agent",
        calling("answer", [LOOKUP, ("Verdict", {"ok": True})], exactly("lookup_order")),
        calling("routed", [("Route", {"ok": True})], NEVER_REFUNDS, mode="routed"),
        calling("asks", [], NEVER_REFUNDS, mode="own"),
        calling("unpriced", [], {"type": "cost", "threshold": 1}, mode="own"),
        source=source,
    )
    assert verdicts(run) == {
        "answer": "passed",
        "routed": "passed",
        "asks": "E_TOOL_UNKNOWN",
        "unpriced": "E_COST_UNKNOWN",
    }, run
    unpriced = run.by_id["unpriced"]
    assert (unpriced["cost"], unpriced["tokenUsage"]["total"]) == (None, 9)
    assert "no price for homemade-1" in unpriced["error"]


def test_logfire_on_top_changes_no_verdict_and_leaves_nothing_to_wait_for(project):
    source = """
        import logfire
        logfire.configure(send_to_logfire=False, console=False)
        logfire.instrument_pydantic_ai()
        logfire.instrument_openai()
        import on_pydantic_ai

        async def sync(prompt):
            answer = await on_pydantic_ai.streamed(prompt)
            logfire.force_flush()
            return answer
    """
    calls = [("issue_refund", LOOKUP[1]), REFUND]
    run = run_agent(
        project, "agent", calling("t", calls, exactly("issue_refund"), {"type": "cost", "threshold": 1}), source=source
    )
    assert (verdicts(run), run.codes) == ({"t": "passed"}, ["W_WORKFLOW_NEVER_RAN"]), run
    assert run.results[0]["tokenUsage"]["total"] == 3 * USAGE["total"]


def test_the_applications_exporters_get_only_what_it_declared(project):
    source = """
        import hajer, shop
        from langchain.agents import create_agent
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SimpleSpanProcessor(vendor := InMemorySpanExporter()))
        agent = create_agent("openai:m", [shop.lookup_order, hajer.tool(shop.issue_refund)])

        def sync(prompt):
            agent.invoke({"messages": [prompt]})
            return [span.name for span in vendor.get_finished_spans()]
    """
    run = run_agent(project, "agent", calling("t", [LOOKUP, REFUND], exactly(LOOKUP[0], REFUND[0])), source=source)
    assert [(each["outcome"], each["output"]) for each in run.results] == [("passed", '["execute_tool issue_refund"]')]
