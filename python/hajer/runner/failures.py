"""The tests that --failed runs again."""

from hajer.errors import HajerError
from hajer.payload.read import read_payload
from hajer.project.details import RunHead, read_result_details
from hajer.project.runs import list_runs, payload_path
from hajer.project.started import LostRun, lost_runs
from hajer.runner.context import Context
from hajer.runner.request import Job
from hajer.runner.suite import suite_name


def failed_keys(context: Context, jobs: list[Job]) -> list[list[str] | None]:
    """For each job, the tests whose latest result did not pass. None asks for the whole suite."""
    heads = list_runs(context.settings, context.project)
    names = [suite_name(context, job) for job in jobs]
    histories = [[head for head in heads if head["suite"] == name] for name in names]
    lost = {run.suite: run for run in reversed(lost_runs(context.settings, context.project, heads))}
    if not any(histories) and lost.keys().isdisjoint(names):
        raise HajerError("--failed needs an earlier run of this project, and none is kept; run `hajer eval` first")
    return [
        _failures(context, job, history, lost.get(name))
        for job, name, history in zip(jobs, names, histories, strict=True)
    ]


def _failures(context: Context, job: Job, history: list[RunHead], lost: LostRun | None) -> list[str] | None:
    if lost and all(lost.follows(head) for head in history if not head["partial"]):
        context.console.err(f"{job.label}: {lost}; so every test runs")
        return None
    if not history:
        context.console.err(f"{job.label}: skipped: it has no earlier run")
        return []
    if history[0]["status"] == "aborted":
        context.console.err(f"{job.label}: the last run was aborted, so every test runs")
        return None
    # Back to the last complete run: a filtered one says nothing of the tests it left out.
    failed: dict[str, bool] = {}
    for head in history:
        failed = _outcomes(context, head) | failed
        if not head["partial"]:
            break
    return sorted(key for key in failed if failed[key])


def _outcomes(context: Context, head: RunHead) -> dict[str, bool]:
    """Whether each test of the run had a result that did not pass."""
    path = payload_path(context.settings, head["runId"])
    payload = read_payload(path)
    details = read_result_details(path.parent, payload)
    if details is None:
        raise HajerError(f"the details of run {head['runId']} are damaged; run `hajer eval` without --failed")
    failed: dict[str, bool] = {}
    for result, each in zip(payload["results"], details, strict=True):
        key = each["key"] or ""
        failed[key] = failed.get(key, False) or result["outcome"] != "passed"
    return failed
