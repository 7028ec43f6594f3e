"""What `hajer eval` prints after a run."""

import json
from collections import Counter
from pathlib import Path

from hajer.payload.model import Payload
from hajer.project.manifest import Manifest
from hajer.review.coverage import project_coverage
from hajer.review.flakiness import STATES, Test, group_tests
from hajer.review.phrases import (
    coverage_phrase,
    is_repeated,
    names_of,
    outage_phrase,
    pass_rate,
    replay_phrase,
    some,
    tally,
)
from hajer.review.problems import Problem, find_problems, place_of, reasons_of
from hajer.review.run import Run
from hajer.review.steps import tools_of
from hajer.review.terminal import excerpt, paint, table
from hajer.text import counted, one_line, plain

MOST_PROBLEMS = 20
MOST_RATES = 50


def suite_report(run: Run, manifest: Manifest | None, *, color: bool) -> list[str]:
    """The tests that did not pass, pass rates of repeats, and what was replayed. Empty for a plain run that passed."""
    tests = group_tests(run.payload, run.details)
    problems = find_problems(run, tests)
    titles = {obligation.id: obligation.title for obligation in manifest.obligations} if manifest else {}
    lines: list[str] = []
    first_with: dict[str, str] = {}
    for problem in _most_varied(problems):
        lines += [*_problem_lines(run, problem, titles, first_with, color), ""]
    if len(problems) > MOST_PROBLEMS:
        more = counted(len(problems) - MOST_PROBLEMS, "more test")
        lines += [f"{more} did not pass; `hajer show {run.payload['runId']}` lists them all", ""]
    if any(map(is_repeated, tests)):
        lines += [*_pass_rates(run, tests, color), ""]
    return [*lines, *filter(None, (outage_phrase([run.payload]), replay_phrase([run.payload])))]


def closing_lines(runs: list[Run], manifest: Manifest | None, *, color: bool) -> list[str]:
    """The coverage in one line, where there are obligations, and the total of several suites."""
    coverage = project_coverage(runs, manifest)
    lines = [f"coverage: {one_line(coverage_phrase(coverage), 600)}"] if runs and coverage.obligations else []
    if len(runs) > 1:
        status, colon, counts = tally([run.payload for run in runs]).partition(":")
        lines.append(f"total ({len(runs)} suites): {paint(status, color)}{colon}{counts}")
    return lines


def summary_line(payload: Payload, payload_path: Path | None, upload_outcome: str) -> str:
    suite = f" (suite {payload['suiteId']})" if payload["suiteId"] else ""
    line = f"hajer eval{suite}: {tally([payload])}; run {payload['runId']}; payload {payload_path or 'not kept'}"
    return plain(f"{line}; upload {upload_outcome}").replace("\n", "\\n")


def _most_varied(problems: list[Problem]) -> list[Problem]:
    """Under the cap, a reason not yet shown goes before another test with the same one."""
    seen: Counter[tuple[str, ...]] = Counter()
    turns = []
    for index, problem in enumerate(problems):
        reasons = tuple(reasons_of(problem.result))
        turns.append((seen[reasons], index))
        seen[reasons] += 1
    return [problems[index] for index in sorted(index for _, index in sorted(turns)[:MOST_PROBLEMS])]


def _problem_lines(
    run: Run, problem: Problem, titles: dict[str, str], first_with: dict[str, str], color: bool
) -> list[str]:
    result, name, rate = problem.result, one_line(problem.name, 300), pass_rate(problem.test)
    head = f"{paint(problem.verdict.upper(), color)} {name}" + (f" ({rate})" if rate else "")
    lines = [head + (f": {one_line(result['description'])}" if result["description"] else "")]
    if place := place_of(run, problem.row):
        lines.append(f"  at {one_line(str(place), 1000)}")
    if run.details and len(problem.test.variants) > 1:
        lines.append(f"  vars: {one_line(json.dumps(run.details[problem.row]['vars'], ensure_ascii=False))}")
    reasons = reasons_of(result)
    for reason in reasons[:5]:
        if reason in first_with and (len(reason) > 160 or "\n" in reason.strip()):
            lines.append(f"  {one_line(reason, 80)} (as for {first_with[reason]})")
        else:
            first_with[reason] = name
            lines += excerpt(reason, "  ")
    if len(reasons) > 5:
        lines.append(f"  and {counted(len(reasons) - 5, 'more failing assertion')}")
    if (tools := tools_of(result)) is not None:
        lines.append(f"  tools that ran: {one_line(some(tools, 20), 600) or 'none'}")
    if obligations := [f"{key} ({titles[key]})" if key in titles else key for key in result["obligationIds"]]:
        lines.append(f"  covers: {one_line(some(obligations), 300)}")
    return lines


def _pass_rates(run: Run, tests: list[Test], color: bool) -> list[str]:
    rated = [(test.state, name, test) for name, test in zip(names_of(tests), tests, strict=True)]
    rated.sort(key=lambda entry: STATES.index(entry[0]))
    counts: Counter[str] = Counter(stability for stability, _, _ in rated)
    rows = [(state, name, pass_rate(test) or f"{test.passes}/1 passed") for state, name, test in rated[:MOST_RATES]]
    lines = [f"pass rates: {', '.join(f'{counts[state]} {state}' for state in STATES if counts[state])}"]
    lines += [f"  {line}" for line in table(rows, color)]
    if len(rated) > MOST_RATES:
        lines.append(f"  and {len(rated) - MOST_RATES:,} more; `hajer show {run.payload['runId']}` lists them all")
    return lines
