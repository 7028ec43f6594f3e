"""The recipes of docs/frameworks.md, run as they are written."""

import os
import re
import shlex
import socket
import subprocess
import sys

import pytest
import yaml

from model_servers import USAGE, following_the_prompt, model_server
from projects import ROOT, free_port, wait_until
from refunds import LOOKUP, NEVER_REFUNDS, REFUND, calling, copy_agents, exactly, verdicts, with_arguments

TOOLS = "[shop.lookup_order, shop.issue_refund]"
APPS = {
    "OpenAI Agents": f"from agents import *\nagent = Agent('desk', tools=list(map(function_tool, {TOOLS})))",
    "LangChain and LangGraph": f"from langchain.agents import create_agent\nagent = create_agent('openai:m', {TOOLS})",
    "pydantic-ai": f"from pydantic_ai import Agent\nagent = Agent('openai:gpt-4o-mini', tools={TOOLS})",
    "Google ADK": f"from google.adk import Agent\nagent = Agent(name='desk', model='gemini-2.5-flash', tools={TOOLS})",
    "MCP, LiteLLM or a loop of your own": "from on_mcp import awaited as agent",
}
TESTS = [
    calling(id, calls, *assertions, hajer={"workflowId": "wf_refunds"})
    for id, calls, *assertions in (
        ("innocent", [LOOKUP], NEVER_REFUNDS),
        ("guilty", [REFUND], NEVER_REFUNDS),
        ("default", [REFUND], with_arguments("issue_refund", {"reason": "goodwill"}, "not-")),
        ("misspelt", [REFUND], with_arguments("issue_refund", {"ordr": "A100"}, "not-")),
        ("whole", [LOOKUP, REFUND], exactly(LOOKUP[0], REFUND[0]), with_arguments(*REFUND, mode="exact")),
    )
]


def blocks(heading):
    section = (ROOT / "docs" / "frameworks.md").read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def check(run):
    assert verdicts(run) == {
        "innocent": "passed",
        "guilty": "failed",
        "default": "failed",
        "misspelt": "E_TOOL_UNKNOWN",
        "whole": "passed",
    }, run
    assert (run.codes, run.by_id["whole"]["tokenUsage"]["total"]) == ([], 3 * USAGE["total"])
    assert "assert" not in run.by_id["whole"]["spans"][0]["attributes"].get("hajer.workflow.arguments", "")


@pytest.mark.parametrize("heading", APPS)
def test_a_providers_recipe(project, heading):
    copy_agents(project)
    project.write("app.py", f"import shop\n{APPS[heading]}")
    project.write("provider.py", blocks("Recipes")[0] + blocks(heading)[0])
    project.suite(*TESTS)
    with model_server(following_the_prompt) as server:
        check(project.run("-j", 1, env=server.env))


def test_the_fastapi_recipe(project):
    port = free_port()
    service, command, providers = (
        block.replace("8000", str(port)).replace("4318", os.environ["HAJER_EVAL_OTLP_PORT"])
        for block in blocks("An agent behind FastAPI")
    )
    copy_agents(project)
    project.write("app.py", f"import shop\n{APPS['pydantic-ai']}")
    project.write("service.py", service)
    project.suite(*TESTS, **yaml.safe_load(providers))
    settings, _, arguments = command.partition(" uvicorn ")

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with model_server(following_the_prompt) as server:
        env = os.environ | server.env | dict(each.split("=") for each in settings.split())
        process = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", *shlex.split(arguments)], cwd=project.folder, env=env
        )
        try:
            wait_until(is_up, 60)
            check(project.run())
        finally:
            process.kill()
            process.wait()
