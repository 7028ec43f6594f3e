"""`hajer show`"""

import click

from hajer.cli.reviewing import RUN_HELP, json_option, load_runs, print_json, print_lines
from hajer.errors import HajerError
from hajer.review.explain import chosen_lines, run_json, run_lines
from hajer.review.flakiness import Test, group_tests
from hajer.review.run import Run
from hajer.review.terminal import use_color
from hajer.text import one_line


@click.command("show", epilog=RUN_HELP)
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--test", "test_id", metavar="ID", help="Explain every result of this testCaseId.")
@json_option
def command(name: str | None, test_id: str | None, as_json: bool) -> None:
    """List a run's tests and explain those that did not pass: assertions, output and spans."""
    runs = load_runs([] if name is None else [name], details=True)
    found = []
    for run in runs:
        tests = group_tests(run.payload, run.details)
        chosen = tests if test_id is None else _having(run, tests, test_id)
        if chosen or test_id is None:
            found.append((run, tests, chosen))
    if test_id is not None and not found:
        raise HajerError(f"no test has the id {one_line(test_id)!r}; {_hint(runs, test_id)}")
    if as_json:
        print_json({"runs": [run_json(run, chosen) for run, _, chosen in found]})
        return
    lines, color = [], use_color()
    for run, tests, chosen in found:
        block = run_lines(run, tests, color=color) if test_id is None else chosen_lines(run, tests, chosen, color=color)
        lines += ["", *block]
    print_lines(lines[1:])


def _having(run: Run, tests: list[Test], test_id: str) -> list[Test]:
    rows = {row for row, result in enumerate(run.payload["results"]) if result["testCaseId"] == test_id}
    return [test for test in tests if not rows.isdisjoint(test.rows)]


def _hint(runs: list[Run], test_id: str) -> str:
    from difflib import get_close_matches

    ids = dict.fromkeys(one_line(result["testCaseId"]) for run in runs for result in run.payload["results"])
    close = get_close_matches(one_line(test_id), list(ids)[:2000])
    return f"the closest: {', '.join(close)}" if close else "`hajer show` without --test lists the ids"
