"""Real agents against a loopback model: under Hajer, under pydantic-evals, and in a bare loop."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.measure import Figure, turn_about
from benchmarks.suites import Bench, Measured, bench
from model_servers import asking_for, following_the_prompt, model_server
from projects import ROOT, case
from refunds import LOOKUP, NEVER_REFUNDS, REFUND

# Each differs, so that no memo serves one test with another's work.
_PROMPT = "Ticket {}, " + asking_for(LOOKUP, REFUND)
_BARE = """
import asyncio, {agent} as agent
async def main():
    slots = asyncio.Semaphore({at_once})
    async def one(number):
        async with slots:
            assert await agent.awaited({prompt!r}.format(number)) == "Done."
    await asyncio.gather(*map(one, range({tests})))
asyncio.run(main())
"""
_PYDANTIC_EVALS = """
import {agent} as agent
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
cases = [Case(name=str(n), inputs={prompt!r}.format(n), expected_output="Done.") for n in range({tests})]
dataset = Dataset(name="refunds", cases=cases, evaluators=[EqualsExpected()])
assert dataset.evaluate_sync(agent.awaited, max_concurrency={at_once}, progress=False).averages().assertions == 1
"""
_CHECK = """
import pydantic
class Answer(pydantic.BaseModel):
    text: str
def get_assert(output, context):
    return "TICKET" in Answer(text=output).text
"""


class Agent:
    """One of tests/refund_agents, with tests that each make three model calls."""

    def __init__(self, project: Bench, name: str, tests: int, variables: dict[str, str]) -> None:
        self._project, self._name, self._tests = project, name, tests
        self._variables = variables | {"AGENT": name, "PYDANTIC_AI_NO_BANNER": "1"}
        shutil.copytree(ROOT / "tests" / "refund_agents", project.folder, dirs_exist_ok=True)
        checks = (NEVER_REFUNDS | {"type": "trajectory:tool-used"}, {"type": "equals", "value": "Done."})
        cases = [case(f"t{number}", *checks, q=_PROMPT.format(number), mode="awaited") for number in range(tests)]
        suite = {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": cases}
        (project.folder / "promptfooconfig.yaml").write_text(json.dumps(suite))

    def hajer(self, *arguments: str, memory: bool = False) -> Measured:
        return _passing(self._project.hajer(*arguments, memory=memory, **self._variables), self._tests)

    def script(self, source: str, at_once: int = 4) -> Callable[[], object]:
        command = [
            sys.executable,
            "-c",
            source.format(agent=self._name, prompt=_PROMPT, tests=self._tests, at_once=at_once),
        ]
        return lambda: subprocess.run(command, cwd=self._project.folder, env=os.environ | self._variables, check=True)


@contextlib.contextmanager
def agent(name: str, tests: int, latency: float) -> Iterator[Agent]:
    def model(request: Any) -> Any:
        time.sleep(latency)
        return following_the_prompt(request)

    with bench() as project, model_server(model) as server:
        yield Agent(project, name, tests, server.env)


def run() -> list[Figure]:
    return [
        *live("on_langchain"),
        instant("on_langchain", 100, 1.5),
        instant("on_langchain", 1000, 0.9),
        _replay(),
        _script(),
    ]


def live(name: str) -> list[Figure]:
    with agent(name, 100, 0.5) as app:
        ours, theirs = turn_about(lambda: app.hajer("-j", "32"), app.script(_PYDANTIC_EVALS, 32), rounds=3)
        gigabytes = app.hajer("-j", "32", memory=True).total_mb / 1000
    work, ratio = f"{name}: 100 tests, 0.5 s a call, 32 at a time", ours / theirs
    return [
        Figure(work, f"{ours:.1f} s, {ratio:.2f}x pydantic-evals", "1.2x", ratio <= 1.2),
        Figure(f"{work}, peak of all processes", f"{gigabytes:.2f} GB", "1.3 GB", gigabytes <= 1.3),
    ]


def instant(name: str, tests: int, target: float) -> Figure:
    with agent(name, tests, 0) as app:
        ours, theirs, bare = turn_about(app.hajer, app.script(_PYDANTIC_EVALS), app.script(_BARE), rounds=3)
    measured = f"{ours:.1f} s, {ours / bare:.2f}x a bare loop, {ours / theirs:.2f}x pydantic-evals"
    return Figure(f"{name}: {tests:,} tests, an instant model", measured, f"{target}x the loop", ours / bare <= target)


def _replay() -> Figure:
    with agent("on_langchain", 200, 0.5) as app:
        app.hajer("--record", "-j", "32")
        before, live, after = (app.hajer(*flags).seconds for flags in (["--replay"], [], ["--replay"]))
    ratio = live / (replay := (before + after) / 2)
    measured = f"{replay:.1f} s against {live:.0f} s, {ratio:.1f}x"
    return Figure("on_langchain: 200 tests, 0.5 s a call, replayed against live", measured, "15x", ratio >= 15)


def _script() -> Figure:
    with bench() as project:
        project.untraced_csv(0)
        (project.folder / "check.py").write_text(_CHECK)

        def suite(kind: str, value: str) -> Callable[[], object]:
            tests = [{"vars": {"q": f"ticket {n}"}, "assert": [{"type": kind, "value": value}]} for n in range(100)]
            config = {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": tests}
            (project.folder / f"{kind}.yaml").write_text(json.dumps(config))
            return lambda: _passing(project.hajer("-c", f"{kind}.yaml"), 100)

        ours, plain = turn_about(suite("python", "file://check.py"), suite("contains", "TICKET"))
    work = "100 tests with a Python assertion that imports pydantic, against `contains`"
    return Figure(work, f"{ours:.2f} s, {ours / plain:.2f}x", "1.6x", ours / plain <= 1.6)


def _passing(measured: Measured, tests: int) -> Measured:
    if f"{tests}/{tests} passed" not in measured.output.replace(",", ""):
        raise SystemExit(measured.output)
    return measured
