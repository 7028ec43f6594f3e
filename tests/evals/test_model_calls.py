"""Wrapped clients under the real `hajer eval`."""

import pytest

from model_servers import USAGE, model_server
from projects import case

ASK = "model='small', messages=[{'role': 'user', 'content': prompt}]"
TOOLS = "tools=[{'type': 'function', 'function': {'name': 'find_order'}}], tool_choice='auto'"


@pytest.mark.parametrize(
    ("setup", "call", "define"),
    [
        (
            "import openai; client = hajer.wrap(openai.AsyncOpenAI(max_retries=0))",
            f"await client.chat.completions.create({ASK}, {TOOLS})",
            "async def",
        ),
        (
            "hajer.instrument(); import anthropic; client = anthropic.Anthropic()",
            f"list(client.messages.create({ASK}, max_tokens=9, stream=True))",
            "def",
        ),
    ],
    ids=["openai", "anthropic"],
)
def test_a_model_call_is_one_span_of_its_test_and_not_a_tool(project, setup, call, define):
    project.provider(f"{call}\nfind_order()", setup, define=define)
    only_tool = {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["find_order"]}}
    project.suite(*(case(id, only_tool) for id in "abc"))
    with model_server() as server:
        finished = project.run("-j", "1", env=server.env)
    assert (finished.code, len(server.requests)) == (0, 3), finished
    for result in finished.results:
        assert [span["attributes"].get("gen_ai.operation.name") for span in result["spans"]].count("chat") == 1
        assert result["tokenUsage"] == USAGE
