"""`hajer compare`"""

from typing import Any

import click

from hajer.cli.reviewing import RUN_HELP, json_option, load_base, load_runs, print_json, print_lines
from hajer.review import changes
from hajer.review.compare import CHANGES, Comparison, Side, compare_runs
from hajer.review.significance import METHOD
from hajer.review.terminal import paint, use_color
from hajer.text import one_line

_MOST_OF_A_KIND = 50


@click.command("compare", epilog=f"BASE and HEAD are each a RUN. {RUN_HELP}")
@click.argument("base_name", metavar="BASE")
@click.argument("head_name", metavar="[HEAD]", required=False)
@json_option
def command(base_name: str, head_name: str | None, as_json: bool) -> None:
    """Say what changed from BASE to HEAD.

    Exits 1 on a regression, a new test that fails, a test that was not graded, an aborted head, or an obligation that
    lost its last test. The BASE `platform:default` is the platform's run of each suite on the default branch's newest
    commit.
    """
    head = load_runs([] if head_name is None else [head_name])
    base = load_base(base_name, head)
    comparison = compare_runs(base, head)
    if as_json:
        ids = {side: [run.payload["runId"] for run in runs] for side, runs in (("base", base), ("head", head))}
        print_json(_document(comparison) | ids)
    else:
        print_lines(_lines(comparison, use_color()))
    if comparison.failed:
        raise click.exceptions.Exit(1)


def _lines(comparison: Comparison, color: bool) -> list[str]:
    kinds: dict[str, list[changes.Entry]] = {}
    for entry in changes.notable(comparison):
        kinds.setdefault(entry.kind, []).append(entry)
    lines = []
    for kind, entries in kinds.items():
        for _, name, test in entries[:_MOST_OF_A_KIND]:
            lines.append(f"{paint(kind.ljust(9), color)}  {one_line(name, 300)}: {changes.outcome_move(test)}")
            lines += [f"{'':13}{one_line(line, 300)}" for line in changes.explanations(test)]
        if len(entries) > _MOST_OF_A_KIND:
            lines.append(f"{paint(kind.ljust(9), color)}  {len(entries) - _MOST_OF_A_KIND:,} more; --json lists all")
    lines += [""] if lines else []
    lines += [one_line(line, 600) for line in changes.remarks(comparison) + changes.blockers(comparison)]
    verdict = paint("failed" if comparison.failed else "passed", color)
    return [*lines, f"hajer compare: {verdict}: {changes.change_counts(comparison)}"]


def _side(side: Side | None) -> dict[str, Any] | None:
    if side is None:
        return None
    return {
        "passed": side.passes,
        "total": len(side.results),
        "replayed": side.replayed,
        "tokens": side.tokens,
        "cost": side.cost,
        "latencyMs": side.latency_ms,
    }


def _document(comparison: Comparison) -> dict[str, Any]:
    kinds = [test.documented_change for test in comparison.tests]
    return {
        "tests": [
            {
                "testCaseId": test.id,
                "change": kind,
                "notRun": test.change == "not run",
                "notGraded": test.change == "not graded",
                "failsAsNew": test.fails_as_new,
                "newlyBroken": test.broken,
                "suite": test.suite,
                "provider": test.provider,
                "prompt": test.prompt,
                "base": _side(test.base),
                "head": _side(test.head),
                "noise": test.noise,
                "pValue": test.p_value,
                "trajectory": test.trajectory,
            }
            for test, kind in zip(comparison.tests, kinds, strict=True)
        ],
        "failed": comparison.failed,
        "counts": {change: kinds.count(change) for change in CHANGES[:5]},
        "lostObligations": comparison.lost_obligations,
        "abortedSuites": comparison.aborted,
        "means": {measure.key: {"base": old, "head": new} for measure, old, new in changes.usage_means(comparison)},
        "method": METHOD,
        "notes": comparison.notes,
    }
