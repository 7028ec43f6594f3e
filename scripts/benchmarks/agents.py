"""A real LangChain agent against a loopback model: under Hajer, under pydantic-evals, and in a bare loop."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.measure import Figure, turn_about
from benchmarks.suites import Bench, bench
from model_servers import asking_for, following_the_prompt, model_server
from projects import ROOT
from refunds import LOOKUP, NEVER_REFUNDS, REFUND, calling

_PROMPT = asking_for(LOOKUP, REFUND)
_BARE = """
import asyncio, on_langchain
async def main():
    slots = asyncio.Semaphore(4)
    async def one():
        async with slots:
            assert await on_langchain.awaited({prompt!r}) == "Done."
    await asyncio.gather(*(one() for _ in range({tests})))
asyncio.run(main())
"""
_PYDANTIC_EVALS = """
import on_langchain
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
cases = [Case(name=str(number), inputs={prompt!r}, expected_output="Done.") for number in range({tests})]
dataset = Dataset(name="refunds", cases=cases, evaluators=[EqualsExpected()])
assert dataset.evaluate_sync(on_langchain.awaited, max_concurrency=4, progress=False).averages().assertions == 1
"""


def run() -> list[Figure]:
    return [_figure(3, 0), _figure(100, 0), _figure(1000, 0), _figure(40, 0.5)]


def _figure(tests: int, latency: float) -> Figure:
    def model(request: Any) -> Any:
        time.sleep(latency)
        return following_the_prompt(request)

    with bench() as project, model_server(model) as server:
        shutil.copytree(ROOT / "tests" / "refund_agents", project.folder, dirs_exist_ok=True)
        checks = (NEVER_REFUNDS | {"type": "trajectory:tool-used"}, {"type": "equals", "value": "Done."})
        cases = [calling(f"t{number}", [LOOKUP, REFUND], *checks, mode="awaited") for number in range(tests)]
        suite = {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": cases}
        (project.folder / "promptfooconfig.yaml").write_text(json.dumps(suite))
        variables = server.env | {"AGENT": "on_langchain"}

        def hajer() -> None:
            if f"{tests}/{tests} passed" not in (output := project.hajer(**variables).output.replace(",", "")):
                raise SystemExit(output)

        others = (
            _script(project, source.format(prompt=_PROMPT, tests=tests), variables)
            for source in (_PYDANTIC_EVALS, _BARE)
        )
        ours, theirs, bare = turn_about(hajer, *others, rounds=1 if tests * latency or tests > 100 else 3)
    work = f"{tests:,} tests, {f'{latency} s a model call' if latency else 'an instant model'}"
    return Figure(work, f"{ours:.1f} s: {ours / theirs:.2f}x pydantic-evals, {ours / bare:.2f}x a bare loop")


def _script(project: Bench, source: str, variables: dict[str, str]) -> Callable[[], object]:
    return lambda: subprocess.run(
        [sys.executable, "-c", source], cwd=project.folder, env=os.environ | variables, check=True
    )
