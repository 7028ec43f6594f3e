"""`hajer coverage`"""

import math
from pathlib import Path
from typing import Any

import click

from hajer.cli.reviewing import RUN_HELP, json_option, load_runs, print_json, print_lines
from hajer.errors import HajerError
from hajer.project.manifest import find_manifest
from hajer.review.coverage import Coverage, CoveringTest, ObligationCoverage, project_coverage
from hajer.review.phrases import coverage_gaps, coverage_phrase, percent, some
from hajer.review.run import Run
from hajer.review.terminal import table, use_color
from hajer.text import counted, one_line


@click.command("coverage", epilog=RUN_HELP)
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option(
    "--fail-under",
    "bar",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 when a smaller share of the obligations is verified, or the answer is partial.",
)
@click.option("--allow-partial", is_flag=True, help="Hold a partial answer to the bar by its share alone.")
@json_option
def command(names: tuple[str, ...], bar: float | None, allow_partial: bool, as_json: bool) -> None:
    """Say which of hajer.yaml's obligations are verified, failing or untested."""
    if bar is not None and math.isnan(bar):
        raise HajerError("--fail-under must be a number from 0 to 100")
    manifest = find_manifest(Path.cwd())
    if bar and not (manifest and manifest.obligations):
        # Runs alone cannot show an obligation that has no test.
        cause = f"{manifest.path} declares none" if manifest else "there is no hajer.yaml here or above"
        raise HajerError(f"--fail-under needs obligations, and {cause}; declare them under `obligations:`")
    runs = load_runs(names)
    coverage = project_coverage(runs, manifest)
    if as_json:
        print_json(_document(coverage, runs))
    else:
        note = [] if manifest else ["No hajer.yaml was found, so only the obligations that tests name are listed."]
        print_lines(note + _lines(coverage))
    if bar and (share := coverage.percent or 0) < bar:
        click.echo(f"hajer coverage: {percent(share)} verified is under the bar of {bar:g}%", err=True)
        raise click.exceptions.Exit(1)
    if bar and coverage.partial and not allow_partial:
        click.echo(
            f"hajer coverage: a partial answer cannot meet the bar of {bar:g}%, since a test that did not run may fail;"
            " give a complete run of every suite, or add --allow-partial",
            err=True,
        )
        raise click.exceptions.Exit(1)


def _lines(coverage: Coverage) -> list[str]:
    lines = table([(one.state, one.id, one.title or "", _why(one)) for one in coverage.obligations], use_color())
    if gaps := [f"{title}: {one_line(some(names, 50), 4000)}" for title, names in coverage_gaps(coverage)]:
        lines += ["", *gaps] if lines else gaps
    return [*lines, *[""] * bool(lines), f"coverage: {one_line(coverage_phrase(coverage), 600)}"]


def _why(obligation: ObligationCoverage) -> str:
    ungraded = dict.fromkeys(obligation.ungraded)
    if failing := [test.id for test in obligation.tests if not test.passed and test not in ungraded]:
        return f"{len(failing):,} of {counted(len(obligation.tests), 'test')} failing: {some(failing)}"
    if names := [test.id for test in ungraded]:
        return f"{len(names):,} of {counted(len(obligation.tests), 'test')} not graded: {some(names)}"
    if obligation.status == "untested" and obligation.unasserted:
        return f"no assertions in {some([test.id for test in obligation.unasserted])}"
    if obligation.status == "untested" and obligation.never_held:
        return f"never triggered: {some([f'rule {number}' for number in obligation.never_held])}"
    return counted(len(obligation.tests), "test")


def _document(coverage: Coverage, runs: list[Run]) -> dict[str, Any]:
    def tests(entries: list[CoveringTest]) -> list[dict[str, Any]]:
        return [{"suite": test.suite, "testCaseId": test.id, "passed": test.passed} for test in entries]

    return {
        "obligations": [
            {
                "id": one.id,
                "status": one.status,
                "notGraded": one.state == "not graded",
                "title": one.title,
                "workflow": one.workflow,
                "tests": tests(one.tests),
                "testsWithoutAssertions": tests(one.unasserted),
            }
            for one in coverage.obligations
        ],
        "verified": coverage.number("verified"),
        "failing": coverage.number("failing"),
        "untested": coverage.number("untested") + coverage.number("not graded"),
        "notGraded": coverage.number("not graded"),
        "percent": coverage.percent,
        "partial": bool(coverage.partial),
        "partialSuites": [one._asdict() for one in coverage.partial],
        "componentsNeverRan": coverage.components_never_ran,
        "undeclaredComponents": coverage.undeclared_components,
        "undeclaredTools": coverage.undeclared_tools,
        "undeclaredObligations": coverage.unknown_obligations,
        "runs": [run.payload["runId"] for run in runs],
    }
