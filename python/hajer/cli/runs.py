"""`hajer runs`"""

from datetime import datetime
from pathlib import Path

import click

from hajer.cli.reviewing import json_option, print_json, print_lines
from hajer.project.details import RunHead
from hajer.project.manifest import project_root
from hajer.project.runs import list_runs, payload_path
from hajer.review.terminal import table, use_color
from hajer.settings import load_settings


@click.command("runs")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every project.")
@json_option
def command(everywhere: bool, as_json: bool) -> None:
    """List this project's kept runs, newest first."""
    settings = load_settings()
    heads = list_runs(settings, None if everywhere else project_root(Path.cwd()))
    if as_json:
        entries = [{**head, "payload": str(payload_path(settings, head["runId"]))} for head in heads]
        print_json({"runs": [{key: value for key, value in entry.items() if key != "version"} for entry in entries]})
    elif heads:
        rows = [("RUN", "STARTED", "SUITE", "STATUS", "PASSED", "PARTIAL", "COMMIT", "PROJECT"), *map(_row, heads)]
        columns = [column for column in zip(*rows, strict=True) if any(column[1:]) or column[0] == "SUITE"]
        print_lines(table(list(zip(*columns[: None if everywhere else -1], strict=True)), use_color(), status_column=3))
    else:
        print_lines(["No runs are kept" + ("." if everywhere else " for this project; --all lists every project's.")])


def _row(head: RunHead) -> tuple[str, ...]:
    started = datetime.fromisoformat(head["createdAt"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    passed = f"{head['stats']['passed']}/{head['stats']['total']}" + (" (replayed)" if head.get("replayed") else "")
    commit = f"{(head['commitSha'] or '')[:7]} {head['branch'] or ''}".strip()
    return head["runId"], started, head["suite"], head["status"], passed, head["partial"] or "", commit, head["project"]
