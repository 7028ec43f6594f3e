"""What `hajer show` prints: a run's tests, and a result with its assertions, output and spans."""

import json
from typing import Any

from hajer.payload.grading import verdict_of
from hajer.payload.marks import NotedMarks
from hajer.payload.model import Result
from hajer.payload.notes import abort_cause, is_note, partial_reason, suite_of
from hajer.payload.replays import Replayed
from hajer.review.flakiness import Test
from hajer.review.phrases import names_of, pass_rate, suite_name, tally
from hajer.review.problems import find_problems, place_of
from hajer.review.run import Run
from hajer.review.steps import duration_ms, span_error, span_title, span_tree, tool_arguments, tool_result, tools_of
from hajer.review.terminal import indented, paint, table
from hajer.text import counted, one_line

MOST_EXPLAINED = 10
_MOST_DEPTH = 24


def run_lines(run: Run, tests: list[Test], *, color: bool) -> list[str]:
    """Every test on a line, then the first few that did not pass in full."""
    results, problems = run.payload["results"], find_problems(run, tests)
    rows = [(problem.verdict, problem.name, problem.test) for problem in problems]
    rows += [
        ("passed", name, test) for name, test in zip(names_of(tests), tests, strict=True) if test.stability == "passed"
    ]
    cells = [
        (word, name, pass_rate(test), results[test.variants[0].rows[0]]["description"] or "")
        for word, name, test in rows
    ]
    lines = _heading(run)
    if cause := abort_cause(run.payload):
        lines += ["aborted:", *indented(cause, "  | ")]
    lines += [f"warning: {one_line(warning, 600)}" for warning in run.payload["warnings"] if not is_note(warning)]
    lines += ["", *table(cells, color)] if cells else []
    for problem in problems[:MOST_EXPLAINED]:
        lines += ["", *_result_lines(run, problem.row, problem.name, color)]
    if len(tests) > min(len(problems), MOST_EXPLAINED):
        lines += ["", f"`hajer show {run.payload['runId']} --test ID` explains any one test"]
    return lines


def chosen_lines(run: Run, tests: list[Test], chosen: list[Test], *, color: bool) -> list[str]:
    """Every row of the chosen tests in full."""
    lines, wanted = _heading(run), set(map(id, chosen))
    for test, name in zip(tests, names_of(tests), strict=True):
        if id(test) in wanted:
            if rate := pass_rate(test):
                lines += ["", f"{paint(test.state, color)} {one_line(name, 300)}: {rate}"]
            for row, label in test.labelled_rows():
                lines += ["", *_result_lines(run, row, name + label, color)]
    return lines


def run_json(run: Run, tests: list[Test]) -> dict[str, Any]:
    """The payload with only these tests' results, each with its source, and its spans in tree order with a `depth`."""
    payload, results = run.payload, []
    rates = []
    for test in tests:
        rows, replayed = test.rows, test.replayed
        rates.append(
            {
                "testCaseId": test.id,
                "provider": test.provider,
                "prompt": test.prompt,
                "status": test.stability,
                "passed": test.passes,
                "total": len(rows),
                "variants": len(test.variants),
            }
        )
        for row in rows:
            result, details = payload["results"][row], run.details[row] if run.details else None
            spans = [{"depth": depth, **span} for depth, span in span_tree(result["spans"])]
            source = {key: details and details.get(key) for key in ("file", "line", "vars")}
            results.append({**result, "spans": spans, "replayed": row in replayed, **source})
    return {
        **payload,
        "suite": suite_of(payload),
        "partial": partial_reason(payload),
        "tests": rates,
        "results": results,
    }


def _heading(run: Run) -> list[str]:
    payload, git = run.payload, run.payload["git"]
    facts = [f"run {payload['runId']}", payload["createdAt"]]
    facts += filter(None, (git["branch"], (git["commitSha"] or "")[:7])) if git else []
    return [f"suite {one_line(suite_name(payload))}: {tally([payload])}", one_line(", ".join(facts), 300)]


def _result_lines(run: Run, row: int, name: str, color: bool) -> list[str]:
    result, details = run.payload["results"][row], run.details[row] if run.details else None
    usage = result["tokenUsage"]
    costs = [
        result["latencyMs"] is not None and f"{result['latencyMs']:,} ms",
        usage and usage["total"] and counted(usage["total"], "token"),
        result["cost"] and f"${result['cost']:.4g}",
    ]
    facts = {
        "about": result["description"],
        "at": place_of(run, row),
        "provider": result["provider"]["label"] or result["provider"]["id"],
        "workflow": result["workflowId"],
        "covers": ", ".join(result["obligationIds"]),
        "vars": details and details["vars"] and json.dumps(details["vars"], ensure_ascii=False),
        "took": ", ".join(str(cost) for cost in costs if cost),
    }
    replayed = " (replayed)" if result in Replayed(run.payload) else ""
    lines = [f"{paint(verdict_of(result).upper(), color)} {one_line(name, 300)}{replayed}"]
    lines += [f"  {key:<9} {one_line(str(value), 2000)}" for key, value in facts.items() if value]
    if (error := result["error"]) and all(error != one["reason"] for one in result["assertions"]):
        lines += ["  error", *indented(error, "    | ")]
    clipped, members = NotedMarks(run.payload).of(result)
    lines += _assertion_lines(result, members, color)
    if result["output"] is not None:
        lines += ["  output (clipped)" if clipped else "  output", *indented(result["output"], "    | ")]
    elif result["outcome"] != "errored":
        lines.append("  output    not in this payload")
    return lines + _trace_lines(result, color)


def _assertion_lines(result: Result, members: tuple[int, ...], color: bool) -> list[str]:
    lines = ["  assertions" if result["assertions"] else "  assertions: none were graded"]
    for place, one in enumerate(result["assertions"]):
        margin = " " * (6 if place in members else 4)
        name = (one["type"] or "assertion") + (f" ({one['metric']})" if one["metric"] else "")
        score = f", score {one['score']:.3g}" if one["score"] != one["passed"] else ""
        first, *rest = indented(one["reason"], "") if one["reason"].strip() else [""]
        lines.append(f"{margin}{paint('pass' if one['passed'] else 'fail', color)}  {one_line(name)}{score}: {first}")
        lines += [f"{margin}      {line}" for line in rest]
    return lines


def _trace_lines(result: Result, color: bool) -> list[str]:
    spans, summary = result["spans"], result["spanSummary"]
    count = max(summary["count"] if summary else 0, len(spans))
    if not count:
        return ["  trace: no spans"]
    lines = [
        f"  trace: {counted(count, 'span')}"
        + (f", {len(spans):,} of them in this payload" if len(spans) < count else "")
    ]
    start = min((span["startTime"] for span in spans), default=0)
    for depth, span in span_tree(spans):
        time, indent = duration_ms(span), "  " * min(depth, _MOST_DEPTH)
        offset, length = f"+{span['startTime'] - start:,} ms", "open" if time is None else f"{time:,} ms"
        level = f"(depth {depth}) " if depth > _MOST_DEPTH else ""
        lines.append(f"    {offset:>10} {length:>9}  {indent}{level}{one_line(span_title(span))}")
        margin = " " * 28 + indent
        if (arguments := tool_arguments(span)) is not None:
            lines.append(f"{margin}arguments: {one_line(arguments, 2000)}")
        if (returned := tool_result(span)) is not None:
            lines.append(f"{margin}result: {one_line(returned, 2000)}")
        if error := span_error(span):
            lines.append(f"{margin}{paint('error', color)}: {one_line(error, 2000)}")
    if len(spans) < count:
        lines.append(f"    tools that ran: {one_line(', '.join(tools_of(result) or []), 2000) or 'none'}")
    return lines
