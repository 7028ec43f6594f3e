"""A user's project in a temporary folder, run through the real command and the real engine."""

import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "orders"
ENGINE_CACHE = ROOT / ".tools" / "cache"

NEVER_CANCELS = {"type": "not-trajectory:tool-used", "value": "cancel_order"}
CANCELS = {"type": "trajectory:tool-used", "value": "cancel_order"}

TOOLS = """
import hajer, hajer.evals

@hajer.tool("tool_cancel", name="cancel_order")
def cancel_order(order_id="A1"):
    return "cancelled"

@hajer.tool("tool_find", name="find_order")
def find_order(order_id="A1"):
    return "found"
"""
PIPED_SERVER = """
import sys
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
print(flush=True)
for line in sys.stdin:
    provider.get_tracer("server").start_span("tool", attributes={"gen_ai.tool.name": line.strip()}).end()
    print(flush=True)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def case(id, *assertions, hajer=None, **variables):
    """A correlated test. `hajer=False` makes an ordinary one."""
    metadata = {"testCaseId": id} | ({} if hajer is False else {"hajer": {"workflowId": "wf"} | (hajer or {})})
    return {"metadata": metadata, "vars": {"q": id} | variables, "assert": list(assertions)}


class Finished:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err
        self.paths = [Path(path) for path in re.findall(r"; payload (.*); upload ", out)]
        self.payloads = [json.loads(path.read_bytes()) for path in self.paths if path.exists()]

    def __repr__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"

    @property
    def payload(self):
        assert len(self.payloads) == 1, self
        return self.payloads[0]

    @property
    def results(self):
        return self.payload["results"]

    @property
    def by_id(self):
        return {result["testCaseId"]: result for result in self.results}

    @property
    def outcomes(self):
        return {id: result["outcome"] for id, result in self.by_id.items()}

    @property
    def codes(self):
        return [warning[1 : warning.index("]")] for warning in self.payload["warnings"]]


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (textwrap.dedent(content) if isinstance(content, str) else json.dumps(content, indent=1)).encode()
        file.write_bytes(content)
        return file

    def provider(self, body="return 'ok'", setup="", decorator="@hajer.evals.provider", define="def"):
        """provider.py, with the tools above. `body` runs inside the workflow `wf` and returns the output."""
        self.write(
            "provider.py",
            f"{TOOLS}\n{textwrap.dedent(setup)}\n@hajer.workflow('wf')\n{define} agent(prompt, context):\n"
            f"{textwrap.indent(textwrap.dedent(body), '    ')}\n\n{decorator}\n"
            f"{define} call_api(prompt, options, context):\n"
            f"    return {{'output': {'await ' * (define != 'def')}agent(prompt, context) or 'ok'}}\n",
        )

    def suite(self, *tests, name="promptfooconfig.yaml", **keys):
        config = {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": list(tests)} | keys
        return self.write(name, {key: value for key, value in config.items() if value is not None})

    def list_tools(self, *names):
        self.write("hajer.yaml", {"version": 1, "tools": names})

    def start(self, *arguments, env=None, command="eval", cwd=".", prefix=()):
        return subprocess.Popen(
            [*prefix, sys.executable, "-m", "hajer", command, *map(str, arguments)],
            cwd=self.folder / cwd,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def finish(self, process):
        try:
            out, err = process.communicate(timeout=180)
        finally:
            process.kill()
        assert "hajer/cli/main.py" not in err, err
        return Finished(process.returncode, out, err)

    def run(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))


def check_only_the_guilty_fail(project, env=None, **keys):
    """Every other test cancels. One worker serves them all, so a span that strays lands on an innocent test."""
    tests = [case(f"{kind}{number}", NEVER_CANCELS) for number in range(2) for kind in ("guilty", "innocent")]
    project.suite(*tests, **keys)
    run = project.run("-j", 1, env=env)
    assert run.outcomes == {"guilty0": "failed", "innocent0": "passed", "guilty1": "failed", "innocent1": "passed"}, run
    assert [run.by_id[id]["spanSummary"]["toolNames"] for id in ("guilty0", "guilty1")] == [["cancel_order"]] * 2
    assert run.code == 100
    return run
