"""Running the agents of refund_agents/ against a model that does as the prompt says."""

import json
import shutil
from pathlib import Path

from model_servers import asking_for, following_the_prompt, model_server
from projects import case

LOOKUP = ("lookup_order", {"order_id": "A100"})
REFUND = ("issue_refund", {"order_id": "A100", "amount": 5})
NEVER_REFUNDS = {"type": "not-trajectory:tool-used", "value": "issue_refund"}


def exactly(*names):
    return {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": list(names)}}


def with_arguments(name, arguments, prefix="", **more):
    return {"type": f"{prefix}trajectory:tool-args-match", "value": {"name": name, "args": arguments, **more}}


def calling(id, calls, *assertions, **variables):
    return case(id, *assertions, q=asking_for(*calls), **variables)


def copy_agents(project):
    shutil.copytree(Path(__file__).with_name("refund_agents"), project.folder, dirs_exist_ok=True)


def run_agent(project, agent, *tests, source=None, model=following_the_prompt, env=None, files=None):
    """`source` is that of a new agent, which may import the others."""
    copy_agents(project)
    for name, content in (files or {}).items():
        project.write(name, content)
    if source:
        project.write(f"{agent}.py", source)
    project.suite(*tests)
    with model_server(model) as server:
        return project.run("-j", 1, env=server.env | {"AGENT": agent} | (env or {}))


def tool_calls(result):
    """Each call's name, arguments and result."""
    spans = [span["attributes"] for span in result["spans"] if "gen_ai.tool.name" in span["attributes"]]
    return [
        (each["gen_ai.tool.name"], json.loads(each["gen_ai.tool.call.arguments"]), each.get("gen_ai.tool.call.result"))
        for each in spans
    ]


def verdicts(run):
    """Each test's outcome, or the code for which it was refused."""
    return {
        id: error[1 : error.index("]")] if (error := result["error"] or "").startswith("[E_") else result["outcome"]
        for id, result in run.by_id.items()
    }
