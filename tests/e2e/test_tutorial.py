"""docs/tutorial.md, followed as it is written. A command's comment is part of what it prints."""

import json
import re
import shlex

import yaml

from model_servers import ToolCall, model_server
from projects import ROOT


def refund_desk(request):
    messages = request["messages"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        return ToolCall("get_order", {"order_id": "A100"})
    total = json.loads(results[0])["total"]
    if "Refund" in messages[1]["content"] and len(results) == 1:
        return ToolCall("issue_refund", {"order_id": "A100", "amount": total})
    return f"That is {total}."


def test_the_tutorial_leads_from_an_agent_to_a_gate(project):
    def run(line):
        _, command, *arguments = shlex.split(line, comments=True)
        keyless = {"OPENAI_API_KEY": ""} if "--replay" in arguments else {}
        return project.run(*arguments, command=command, env=server.env | keyless)

    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    with model_server(refund_desk) as server:
        for language, text in blocks[1:]:
            if language != "sh":
                name, _, continued = text.splitlines()[0].removeprefix("# ").partition(", ")
                project.write(name, ((project.folder / name).read_text() if continued else "") + text)
            for line in text.splitlines() if language == "sh" else ():
                done, said = run(line), line.partition("# ")[2]
                assert done.code == 0 and (said if said[0].isdigit() else "get_order") in done.out + done.err, done
        calls = len(server.requests)
        steps = yaml.safe_load(blocks[-1][1])["jobs"]["evals"]["steps"]
        replay, coverage = (step["run"] for step in steps[-2:])
        assert (run(replay).code, run(coverage).code) == (0, 0)
        project.write("app.py", (project.folder / "app.py").read_text().replace("never refund", "always refund"))
        changed = run(replay)
        assert set(changed.outcomes.values()) == {"errored"} and "always refund" in changed.out
        assert len(server.requests) == calls
