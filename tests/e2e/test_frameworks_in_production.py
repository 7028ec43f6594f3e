"""`hajer.instrument()` outside an eval, exporting to a platform."""

import os
import subprocess
import sys

import pytest

from model_servers import USAGE, asking_for, following_the_prompt, model_server
from refunds import LOOKUP, REFUND, copy_agents
from scripted_platform import scripted_platform
from sdk_fixtures import received

FRAMEWORKS = ("agents", "langchain_core", "pydantic_ai", "google.adk", "litellm", "mcp", "anthropic", "openai")


def exported(project, source):
    copy_agents(project)
    with model_server(following_the_prompt) as model, scripted_platform(200) as platform:
        env = os.environ | model.env | platform.env
        done = subprocess.run(
            [sys.executable, "-c", source], cwd=project.folder, env=env, capture_output=True, text=True
        )
    assert (done.returncode, "hajer:" in done.stderr) == (0, False), done.stderr
    return received(platform)


@pytest.mark.parametrize("agent", ["openai_agents", "langchain", "pydantic_ai", "adk", "litellm", "mcp", "anthropic"])
def test_each_call_is_exported_once_and_without_content(project, agent):
    prompt = asking_for(LOOKUP, REFUND)
    spans = exported(project, f"import hajer; hajer.instrument(); import on_{agent}; on_{agent}.sync({prompt!r})")
    assert [span.tool for span in spans if span.tool] == ["lookup_order", "issue_refund"]
    calls = [span.attributes for span in spans if span.attributes.get("gen_ai.operation.name") == "chat"]
    assert [each["gen_ai.usage.input_tokens"] for each in calls] == [USAGE["prompt"]] * 3
    assert "A100" not in str(spans)


def test_a_declaration_above_the_frameworks_decorator_needs_no_instrument(project):
    source = (
        f"import hajer, on_pydantic_ai as app; hajer.tool(app.issue_refund); app.sync({asking_for(LOOKUP, REFUND)!r})"
    )
    assert [span.name for span in exported(project, source)] == ["execute_tool issue_refund"]


def test_nothing_is_loaded_for_a_framework_that_is_not_imported_or_for_a_namesake(project):
    project.write("agents/__init__.py", "")
    source = f"""
import sys, hajer
hajer.instrument()
import agents
hajer.tool("own")(lambda: None)()
assert [name for name in {FRAMEWORKS[1:]} if name in sys.modules] == []
"""
    assert [span.tool for span in exported(project, source)] == ["own"]
