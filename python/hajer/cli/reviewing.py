"""What the review commands share: finding the runs that RUN names, and printing."""

import contextlib
import gc
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from hajer.errors import HajerError
from hajer.payload.model import Payload
from hajer.payload.notes import repeats_of, suite_of
from hajer.payload.read import read_payload
from hajer.project.details import RunHead, read_result_details
from hajer.project.manifest import find_manifest, project_root
from hajer.project.runs import find_payloads, list_runs, payload_path, runs_folder
from hajer.project.started import lost_runs
from hajer.review.run import Run
from hajer.review.terminal import json_text
from hajer.settings import Settings, load_settings
from hajer.text import one_line

PLATFORM_BASE = "platform:default"
RUN_HELP = (
    "RUN is a run id or a unique prefix of one, a payload file, or a folder of payload files. "
    "Where it is optional, it defaults to this project's latest run of each suite."
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def load_runs(names: Sequence[str], *, details: bool = False) -> list[Run]:
    """The named runs, each once; with no names, this project's latest of each suite."""
    runs = read_runs(names, details=details) if names else _latest_runs(load_settings(), details)
    unique: dict[str, Run] = {}
    for run in runs:
        first = unique.setdefault(run.payload["runId"], run)
        if first is not run and _outcomes(first) != _outcomes(run):
            raise HajerError(f"{first.path} and {run.path} have one run id and different results; name one of them")
    return list(unique.values())


def read_runs(names: Sequence[str], *, details: bool = False) -> list[Run]:
    """One run for each file named, even one named twice."""
    settings, runs = load_settings(), []
    for name in names:
        if not name.strip():
            raise HajerError("RUN is empty; give a run id, a payload file or a folder of them")
        runs += [_read_run(settings, path, details) for path in find_payloads(settings, name)]
    return runs


def load_base(name: str, heads: list[Run]) -> list[Run]:
    """A suite that has no run on the platform's default branch yet is left out."""
    if name != PLATFORM_BASE:
        return load_runs([name])
    from hajer.client.fetch import latest_default_run

    settings = load_settings()
    suites = {suite_of(run.payload): run.payload for run in heads}
    bases = []
    for head in suites.values():
        base = latest_default_run(settings, head)
        if base is None and head["suiteId"] is None:
            # Run with -c here, where the default branch runs the same file as a declared suite.
            manifest = find_manifest(Path.cwd())
            ids = [suite.id for suite in manifest.suites if suite.path == head["config"]["path"]] if manifest else []
            base = latest_default_run(settings, {**head, "suiteId": ids[0]}) if ids else None
        if base is None:
            click.echo(
                f"the platform has no complete run of suite {one_line(suite_of(head))} on the default branch; "
                "upload one from there, or name the right branch with `hajer server repo link --default-branch`",
                err=True,
            )
        bases += [Run(base)] if base else []
    return bases


def refuse_to_overwrite(path: Path, runs: Iterable[Run]) -> None:
    if path.is_file() and any(run.path and path.samefile(run.path) for run in runs):
        raise HajerError(f"{path} is one of the payloads being read; choose another path for -o")


def print_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines), color=True)  # The lines hold colour only when it is wanted.


def print_json(document: object) -> None:
    print_lines([json_text(document)])


def _outcomes(run: Run) -> list[tuple[str, str]]:
    return [(result["testCaseId"], result["outcome"]) for result in run.payload["results"]]


def _read_run(settings: Settings, path: Path, details: bool) -> Run:
    payload = _read_for_good(path)
    _recount(payload)
    if not details and repeats_of(payload) == (1, {}):  # Details also help to group repeats.
        return Run(payload, path)
    # A --payload-out copy has its details in the run's own directory.
    kept = runs_folder(settings) / payload["runId"]
    return Run(payload, path, read_result_details(path.parent, payload) or read_result_details(kept, payload))


def _recount(payload: Payload) -> None:
    """Another client's totals, or an edited file's, may be kinder than its results."""
    outcomes, stats = [result["outcome"] for result in payload["results"]], payload["stats"]
    stats["total"], stats["passed"] = len(outcomes), outcomes.count("passed")
    stats["failed"], stats["errored"] = outcomes.count("failed"), outcomes.count("errored")
    if payload["status"] == "passed" and stats["passed"] < stats["total"]:
        payload["status"] = "failed" if stats["failed"] else "errored"


def _read_for_good(path: Path) -> Payload:
    """The process is short and a payload is many objects, so neither scanning nor freeing them is worth the time."""
    gc.disable()
    payload = read_payload(path)
    cycle: list[object] = [payload]
    cycle.append(cycle)
    gc.freeze()
    return payload


def _latest_runs(settings: Settings, details: bool) -> list[Run]:
    manifest = None
    with contextlib.suppress(HajerError):  # A manifest being edited should not hide past runs.
        manifest = find_manifest(Path.cwd())
    declared = {suite.path: suite.id for suite in manifest.suites} if manifest else {}
    root = project_root(Path.cwd())
    heads = list_runs(settings, root)
    latest: dict[str, RunHead] = {}
    for head in heads:
        latest.setdefault(declared.get(head["suite"], head["suite"]), head)
    for lost in lost_runs(settings, root, heads):
        suite = declared.get(lost.suite, lost.suite)
        is_current = suite in declared.values() or _config_exists(suite, root) or (suite in latest and not manifest)
        if is_current and (suite not in latest or lost.follows(latest[suite])):
            raise HajerError(f"{lost}; run the suite again, or name a run id or a payload file")
    runs = [_read_run(settings, payload_path(settings, latest[suite]["runId"]), details) for suite in sorted(latest)]
    if manifest:
        # The last run of a suite that was since renamed or removed would go on verifying its obligations.
        current = {None, *(suite.id for suite in manifest.suites)}
        runs = [run for run in runs if run.payload["suiteId"] in current and not _config_is_gone(run.payload, root)]
    if not runs:
        raise HajerError(f"no run is kept for {root}; run `hajer eval`, or name a run id or a payload file")
    return runs


def _config_is_gone(payload: Payload, root: Path) -> bool:
    path = payload["config"]["path"]
    return not (payload["suiteId"] or not path or _config_exists(path, root))


def _config_exists(path: str, root: Path) -> bool:
    """Of a run made with -c, whose path lists its configs."""
    return any(os.path.exists(root / name) for name in (path, *path.split(", ")))
