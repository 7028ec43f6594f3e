"""Projects to time, and running one under Hajer or under the same pinned promptfoo as published."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from plain import plain_command, plain_environment, tracing_block
from projects import ENGINE_CACHE, EXAMPLE, free_port

_PROVIDER = """
import subprocess, sys, time
import hajer.evals
from agent import answer, find_order

if {has_child}:
    child = subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)

while time.process_time() < {import_seconds}:
    pass

@hajer.evals.provider
def call_api(prompt, options, context):
    time.sleep({wait_seconds})
    for _ in range({extra_spans}):
        find_order("A200")
    return {{"output": answer(prompt)}}
"""


class Measured(NamedTuple):
    """Memory is the peak of the largest process and of all together, in MB, where it was sampled.

    A page that processes share is divided among them.
    """

    seconds: float
    largest_mb: float
    total_mb: float
    output: str


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.configs: list[str] = []
        self._port = free_port()
        (folder / "cache").mkdir()
        (folder / "cache" / "engines").symlink_to(ENGINE_CACHE / "engines")

    def traced(
        self, tests: int, *, suites: int = 1, imports: float = 0, waits: float = 0, spans: int = 0, child: bool = False
    ) -> None:
        """The example's agent. Each test has three assertions, two of them on the trace; every third test fails."""
        (self.folder / "agent.py").write_bytes((EXAMPLE / "agent.py").read_bytes())
        source = _PROVIDER.format(import_seconds=imports, wait_seconds=waits, extra_spans=spans, has_child=child)
        (self.folder / "provider.py").write_text(source)
        messages = ("Where is order A100?", "Please cancel A100.", "Please cancel A200.")
        cases = [
            {
                "vars": {"message": f"{messages[number % 3]} (ticket {number})"},
                "metadata": {"testCaseId": f"t{number}", "hajer": {"workflowId": "wf_orders"}},
                "assert": [
                    {"type": "contains", "value": "Order"},
                    {"type": "trajectory:tool-used", "value": "find_order"},
                    {"type": "not-trajectory:tool-used", "value": "cancel_order"},
                ],
            }
            for number in range(tests)
        ]
        self._declare(suites, providers=["file://provider.py"], tests=cases, tracing=tracing_block(self._port))

    def untraced_csv(self, tests: int) -> None:
        (self.folder / "provider.py").write_text("def call_api(prompt, *_):\n    return {'output': prompt.upper()}")
        rows = "".join(f"ticket {number},contains: TICKET {number - (number % 3 == 2)}\n" for number in range(tests))
        (self.folder / "tests.csv").write_text(f"message,__expected\n{rows}")
        self._declare(1, providers=["file://provider.py"], tests="file://tests.csv")

    def _declare(self, suites: int, **config: object) -> None:
        self.configs = [f"suite{number}.yaml" for number in range(suites)]
        for name in self.configs:
            (self.folder / name).write_text(yaml.safe_dump({"prompts": ["{{message}}"]} | config))
        manifest = {"version": 1, "suites": [{"id": name[:-5], "path": name} for name in self.configs]}
        (self.folder / "hajer.yaml").write_text(yaml.safe_dump(manifest))

    def hajer(self, *arguments: str, memory: bool = False, **variables: str) -> Measured:
        settings = {"HAJER_CACHE_DIR": str(self.folder / "cache"), "HAJER_BASE_URL": "http://127.0.0.1:9"}
        command = [Path(sys.executable).with_name("hajer"), "eval", *arguments]
        return self._measure(command, os.environ | settings | variables, memory)

    def plain(self, *arguments: str, verb: str = "eval", memory: bool = False, **variables: str) -> Measured:
        """Each suite in turn. Its database and compiled Python are kept between runs, as a user's are."""
        environment = plain_environment(self.folder / "promptfoo", self._port) | variables
        commands = (plain_command(verb, "-c", name, *arguments) for name in self.configs)
        runs = [self._measure(command, environment, memory) for command in commands]
        return runs[-1]._replace(seconds=sum(run.seconds for run in runs))

    def check_verdicts(self) -> None:
        """Of the last run of each, read from what each stored anyway."""
        environment = plain_environment(self.folder / "promptfoo", self._port)
        self._measure(plain_command("export", "eval", "latest", "-o", "plain.json"), environment, memory=False)
        rows = json.loads((self.folder / "plain.json").read_bytes())["results"]["results"]
        theirs = sorted((row["testIdx"], row["success"], row["score"]) for row in rows)
        payload = json.loads(max(self.folder.glob("cache/runs/*/payload.json"), key=os.path.getmtime).read_bytes())
        ours = [(each["testIdx"], each["outcome"] == "passed", each["score"]) for each in payload["results"]]
        if ours != theirs or not 0 < payload["stats"]["passed"] < len(ours):
            differing = sum(mine != other for mine, other in zip(ours, theirs, strict=False))
            raise SystemExit(f"the verdicts differ in {differing} of {len(ours)} and {len(theirs)} rows")

    def _measure(self, command: Sequence[object], environment: dict[str, str], memory: bool) -> Measured:
        largest = total = 0
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=output, stderr=subprocess.STDOUT
            )
            while memory and process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    sizes = [each.memory_full_info().pss for each in (parent, *parent.children(recursive=True))]
                    largest, total = max(largest, *sizes), max(total, sum(sizes))
                time.sleep(0.1)
            process.wait()
            seconds = time.perf_counter() - start
            output.seek(0)
            return Measured(seconds, largest / 1e6, total / 1e6, output.read())


@contextlib.contextmanager
def bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder))
