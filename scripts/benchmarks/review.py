"""Each review command on 100 and 10,000 results, beside `json.load` of the payloads it reads."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import Figure, turn_about
from factories import make_payload, make_result, make_span
from hajer.payload.encode import encode
from hajer.payload.notes import Shard, shard_note
from hajer.project.details import write_details

SMALL, LARGE = 100, 10_000
_SHARDS = 4
_TOOLS = ("find_order", "get_shipment", "get_refund_status", "search_policy", "open_ticket")
_WORDS = ["order", "refund", "parcel", "your", "the", "was", "shipped", "pending", "today", "we", "will", "confirm"]
# In a fresh process, as a full heap slows json.load. Its start-up is left out, while the command's counts.
_LOAD = """
import json, sys, time
taken = 0
for path in sys.argv[1:]:
    start = time.perf_counter()
    payload = json.load(open(path, "rb"))
    taken += time.perf_counter() - start
    del payload
print(taken)
"""


def run() -> list[Figure]:
    figures = []
    for size in (SMALL, LARGE):
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder).resolve()
            figures += [_measure(project, size, *job) for job in _prepare(project, size)]
    return figures


def _measure(project: Path, size: int, command: str, payloads: list[Path], exit_code: int = 0) -> Figure:
    environment = os.environ | {"HAJER_CACHE_DIR": str(project / "cache")}

    def hajer() -> None:
        arguments = [sys.executable, "-m", "hajer", *command.split()]
        done = subprocess.run(
            arguments, cwd=project, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        if done.returncode != exit_code or done.stderr:
            raise RuntimeError(f"hajer {command} exited {done.returncode}: {done.stderr.decode()}")

    work = f"`hajer {command}`, {size:,} results"
    if size == SMALL:
        [taken] = turn_about(hajer)
        return Figure(work, f"{taken:.2f} s", "under 0.3 s", taken < 0.3)
    loads: list[float] = []
    taken, _ = turn_about(
        hajer, lambda: loads.append(float(subprocess.check_output([sys.executable, "-c", _LOAD, *payloads]))), rounds=3
    )
    loading = statistics.median(loads)
    most = 10 if ".html" in command else 4
    measured = f"{taken:.2f} s, {taken / loading:.1f}x json.load ({loading:.2f} s)"
    return Figure(work, measured, f"within {most}x", taken <= most * loading)


def _prepare(project: Path, size: int) -> list[tuple[Any, ...]]:
    """A project with a kept run, a baseline and shards. Returns each command, what it reads, and its exit code."""
    (project / "orders.yaml").touch()
    obligations = [
        {"id": f"obl_{n}", "title": f"Promise number {n} is kept", "workflow": "wf_orders"} for n in range(40)
    ]
    manifest = {"version": 1, "suites": [{"id": "orders", "path": "orders.yaml"}], "obligations": obligations}
    (project / "hajer.yaml").write_text(json.dumps(manifest))
    payload = realistic_payload(size, seed=1)
    head = _write(project / "cache" / "runs" / payload["runId"] / "payload.json", payload)
    details = (
        {"key": f"order_{n}", "file": str(project / "orders.yaml"), "line": 9 * n + 1, "prompt": "{{message}}"}
        | {"vars": {"message": f"Where is order A-{n}?"}}
        for n in range(size)
    )
    write_details(head.parent, project, payload, details)
    base = _write(project / "base.json", realistic_payload(size, seed=2))
    shards = [
        _write(
            project / "shards" / f"{n}.json",
            make_payload(payload["results"][n::_SHARDS], warnings=[shard_note(Shard(n + 1, _SHARDS, size, "ab12"))]),
        )
        for n in range(_SHARDS)
    ]
    return [
        ("runs", [head]),
        ("show", [head]),
        ("show --test order_7", [head]),
        ("show --json", [head]),
        ("coverage", [head]),
        ("coverage --json", [head]),
        ("compare base.json", [base, head], 1),
        ("compare base.json --json", [base, head], 1),
        ("merge shards -o merged.json", shards),
        ("report -o report.md", [head]),
        ("report -o report.xml", [head]),
        ("report -o report.html", [head]),
    ]


def _write(path: Path, payload: dict[str, Any]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(payload))
    return path


def realistic_payload(size: int, seed: int) -> dict[str, Any]:
    """Each result has three assertions and four or five spans. One in twenty fails by skipping a tool."""
    chance = random.Random(seed)
    return make_payload([_result(number, chance) for number in range(size)])


def _result(number: int, chance: random.Random) -> dict[str, Any]:
    passed = chance.random() > 0.05
    expected = [_TOOLS[number % 5], _TOOLS[(number + 1) % 5]]
    tools = expected if passed else expected[:1]
    root = make_span("workflow wf_orders", attributes={"hajer.workflow.id": "wf_orders"})
    agent = make_span(
        "component cmp_agent", parentSpanId=root["spanId"], attributes={"hajer.component.id": "cmp_agent"}
    )
    tokens = chance.randrange(400, 460)
    usage = {"gen_ai.request.model": "small", "gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 60}
    spans = [root, agent, make_span("chat small", parentSpanId=agent["spanId"], attributes=usage)]
    for tool in tools:
        call = {"gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": json.dumps({"order_id": f"A-{number}"})}
        call["hajer.tool.id"] = f"tool_{tool}"
        spans.append(make_span(f"execute_tool {tool}", parentSpanId=agent["spanId"], attributes=call))
    verb = "Observed" if passed else "Missing"
    reason = f"{verb} required tool(s): {expected[1]}. Actual tools: {', '.join(f'tool:{tool}' for tool in tools)}"
    checks = [("contains", True, "Assertion passed"), ("not-contains", True, "Assertion passed")]
    return make_result(
        f"order_{number}",
        "passed" if passed else "failed",
        description=f"The customer is told the true state of order A-{number}",
        obligationIds=[f"obl_{number % 38}"],
        componentIds=["cmp_agent"],
        error=None if passed else reason,
        assertions=[
            {"type": kind, "metric": None, "passed": held, "score": float(held), "reason": why, "weight": 1}
            for kind, held, why in [*checks, ("trajectory:tool-used", passed, reason)]
        ],
        latencyMs=chance.randrange(700, 900),
        tokenUsage={"prompt": tokens, "completion": 60, "total": tokens + 60, "cached": 0},
        cost=tokens * 2e-6,
        output=" ".join(chance.choices(_WORDS, k=45)),
        spans=spans,
        spanSummary={
            "count": len(spans),
            "errorCount": 0,
            "toolNames": tools,
            "componentIds": ["cmp_agent"],
            "workflowIds": ["wf_orders"],
        },
    )
