"""The Markdown report, for pull requests and GitHub's step summary."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from hajer.payload.notes import abort_cause, suite_of
from hajer.project.manifest import Manifest
from hajer.review import changes
from hajer.review.compare import Comparison, compare_runs, with_lost
from hajer.review.coverage import STATUSES, Coverage, project_coverage
from hajer.review.flakiness import Test, group_tests
from hajer.review.phrases import (
    coverage_gaps,
    coverage_phrase,
    names_of,
    outage_phrase,
    pass_rate,
    replay_phrase,
    some,
    suite_name,
    tally,
)
from hajer.review.problems import Problem, find_problems, place_of, reasons_of
from hajer.review.run import Run
from hajer.review.steps import tools_of
from hajer.text import counted, one_line

_Item = TypeVar("_Item")
# Markup and bare links. An underscore inside a word is not emphasis, so ids stay searchable.
_MARKUP = re.compile(r"[\\`*\[\]|~$#<>&@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
# GitHub finds mentions and addresses after it has undone backslashes.
_REPLACEMENTS = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@<!-- -->"}


def render_markdown(
    runs: list[Run], manifest: Manifest | None, baseline: list[Run] | None = None, most_rows: int | None = None
) -> str:
    """`most_rows` caps each table of tests."""
    grouped = [(run, group_tests(run.payload, run.details)) for run in runs]
    blocks = [f"## Hajer: {tally([run.payload for run in runs])}", _suites(runs)]
    for run in runs:
        if cause := abort_cause(run.payload):
            lines = "<br>".join(escape(line, 1000) for line in cause.splitlines())
            blocks.append(f"Suite {escape(suite_of(run.payload))} was aborted: {lines}")
    if replayed := replay_phrase([run.payload for run in runs]):
        blocks.append(f"{replayed}.")
    blocks.append(escape(outage_phrase([run.payload for run in runs])))
    comparison = None if baseline is None else compare_runs(baseline, runs)
    if comparison:
        blocks += _comparison(comparison, most_rows)
    for run, tests in grouped:
        blocks += _problems(run, tests, most_rows)
    coverage = project_coverage(runs, manifest)
    blocks += _coverage(coverage if manifest else with_lost(coverage, comparison))
    for run, tests in grouped:
        blocks += _passed(run, tests, most_rows)
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str, limit: int = 300) -> str:
    """One line that renders as written. It must not start a line, where `-` or `1.` would open a list."""
    return _MARKUP.sub(lambda match: _REPLACEMENTS.get(match[0]) or "\\" + match[0], one_line(text, limit))


def _table(
    head: Sequence[str], items: Sequence[_Item], cells: Callable[[_Item], Sequence[str]], most: int | None = None
) -> str:
    """`cells` returns escaped text."""
    shown = items[:most]
    lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *map(cells, shown))]
    if len(shown) < len(items):
        lines.append(f"\nAnd {len(items) - len(shown):,} more, which `hajer report` lists.")
    return "\n".join(lines) if items else ""


def _lines(texts: Sequence[str]) -> str:
    return "<br>".join(escape(text) for text in texts[:5] if text)


def _suites(runs: list[Run]) -> str:
    def cells(run: Run) -> list[str]:
        payload, stats, git = run.payload, run.payload["stats"], run.payload["git"]
        counts = [f"{stats['passed']}/{stats['total']}", str(stats["failed"]), str(stats["errored"])]
        commit = escape((git["commitSha"] or "")[:7]) if git else ""
        return [escape(suite_name(payload)), payload["status"], *counts, commit, f"`{payload['runId']}`"]

    return _table(("Suite", "Status", "Passed", "Failed", "Errored", "Commit", "Run"), runs, cells)


def _comparison(comparison: Comparison, most: int | None) -> list[str]:
    def cells(entry: changes.Entry) -> list[str]:
        test = entry.test
        return [entry.kind, escape(entry.name), changes.outcome_move(test), _lines(changes.explanations(test))]

    return [
        f"### Against the baseline: {changes.change_counts(comparison)}",
        "\n".join(f"- **{escape(line)}**" for line in changes.blockers(comparison)),
        _table(("Change", "Test", "Result", "Details"), changes.notable(comparison), cells, most),
        "\n".join(f"- {escape(line)}" for line in changes.remarks(comparison)),
    ]


def _problems(run: Run, tests: list[Test], most: int | None) -> list[str]:
    def cells(problem: Problem) -> list[str]:
        result, tools = problem.result, tools_of(problem.result)
        return [
            _lines([problem.name, result["description"] or "", str(place_of(run, problem.row) or "")]),
            _lines([problem.verdict, pass_rate(problem.test)]),
            _lines(reasons_of(result)),
            "" if tools is None else escape(some(tools, 10)) or "none",
            escape(result["output"] or "", 200),
        ]

    problems = find_problems(run, tests)
    title = f"### Did not pass in {escape(suite_name(run.payload))}"
    return [title, _table(("Test", "Result", "Why", "Tools that ran", "Output"), problems, cells, most)] * bool(
        problems
    )


def _coverage(coverage: Coverage) -> list[str]:
    gaps = [f"- {title}: {escape(some(names, 50), 4000)}" for title, names in coverage_gaps(coverage)]
    if not coverage.obligations and not gaps:
        return []
    table = _table(
        ("Status", "Obligation", "Title", "Tests"),
        sorted(coverage.obligations, key=lambda one: STATUSES.index(one.state)),
        lambda one: (one.state, escape(one.id), escape(one.title or ""), str(len(one.tests))),
    )
    return [f"### Coverage: {escape(coverage_phrase(coverage), 600)}", table, "\n".join(gaps)]


def _passed(run: Run, tests: list[Test], most: int | None) -> list[str]:
    passed = [(name, test) for name, test in zip(names_of(tests), tests, strict=True) if test.stability == "passed"]
    if not passed:
        return []
    table = _table(
        (f"Passed in {escape(suite_name(run.payload))}", "Result"),
        passed,
        lambda entry: (escape(entry[0]), pass_rate(entry[1]) or "passed"),
        most,
    )
    return [f"<details><summary>{counted(len(passed), 'test')} passed</summary>", table, "</details>"]
