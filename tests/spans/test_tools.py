import pytest

from hajer.payload.digest import TraceDigest
from hajer.redaction import Redactor
from hajer.review.steps import tool_name
from hajer.spans.model import ReceivedSpan
from hajer.spans.tools import arguments_key

KIND, OPERATION = "openinference.span.kind", "gen_ai.operation.name"
ASKED_FOR = "llm.output_messages.0.message.tool_calls.0.tool_call.function.name"


@pytest.mark.parametrize(
    ("name", "attributes", "tool"),
    [
        ("any", {"gen_ai.tool.name": "cancel"}, "cancel"),
        ("any", {"ai.toolCall.name": " cancel "}, "cancel"),
        ("any", {"mcp.tool.name": "cancel"}, "cancel"),
        ("mcp orders/cancel", {}, "cancel"),
        ("execute_tool cancel", {OPERATION: "execute_tool", "gen_ai.tool.call.id": "call_1"}, "cancel"),
        ("cancel", {KIND: "TOOL"}, "cancel"),
        ("any", {KIND: "CHAIN", "tool.name": "cancel"}, "cancel"),
        ("any", {KIND: "CHAIN", ASKED_FOR: "cancel"}, None),
        ("any", {KIND: "LLM", "tool.name": "cancel", "gen_ai.tool.name": "cancel"}, None),
        ("any", {OPERATION: "chat", "gen_ai.request.tool_choice": "auto"}, None),
        ("any", {OPERATION: "invoke_agent", "gen_ai.request.tool_choice": "auto"}, None),
        ("any", {"my.tool.output": "done", "my.tool.list": '["cancel"]', "tool.name": 7}, None),
    ],
)
def test_the_summary_and_the_kept_span_agree_with_what_is_graded(name, attributes, tool):
    span = ReceivedSpan("t", "s", None, name, 1, 2, 0, "", attributes)
    digest = TraceDigest(Redactor(), 9, 99)
    digest.add([span])
    assert (span.tool, tool_name(digest.spans()[0])) == (tool, tool)
    assert digest.summary()["toolNames"] == [tool] * bool(tool)


@pytest.mark.parametrize("key", ["db.tool.statement", "app.tool.password", "tool.api_key"])
def test_a_value_that_promptfoo_would_take_for_a_tools_name_stays_on_the_machine(key):
    span = ReceivedSpan("t", "s", None, "query", 1, 2, 0, "", {key: "zq81-private"})
    digest = TraceDigest(Redactor(), 9, 99)
    digest.add([span])
    assert (span.tool, digest.summary()["toolNames"]) == ("zq81-private", ["query"])
    assert "zq81" not in str(digest.spans())


@pytest.mark.parametrize(
    ("attributes", "key"),
    [
        ({"input.value": "a", "gen_ai.tool.call.arguments": "{}"}, "gen_ai.tool.call.arguments"),
        ({"gen_ai.tool.call.arguments": " ", "tool_arguments": "{}"}, "tool_arguments"),
        ({"input.mime_type": "application/json", "input.value": "{}"}, "input.value"),
        ({"gcp.vertex.agent.tool_call_args": "{}"}, "gcp.vertex.agent.tool_call_args"),
        ({"output.input": "a", "inputs": "b"}, None),
    ],
)
def test_arguments_are_found_where_each_library_puts_them(attributes, key):
    assert arguments_key(attributes) == key
