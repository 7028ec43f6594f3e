"""The tests that --failed runs again."""

from hajer.errors import HajerError
from hajer.payload.read import read_payload
from hajer.project.details import read_result_details
from hajer.project.runs import list_runs, payload_path
from hajer.redaction import redactor_for
from hajer.runner.context import Context
from hajer.runner.request import Job


def failed_keys(context: Context, jobs: list[Job]) -> list[list[str]]:
    """For each job, the tests that did not pass in its latest run that has results."""
    heads = [head for head in list_runs(context.settings, context.project) if head["stats"]["total"]]
    names = [job.suite_id or redactor_for(context.settings).text(job.path or "", 4096) for job in jobs]
    latest = [next((head for head in heads if head["suite"] == name), None) for name in names]
    if not any(latest):
        raise HajerError("--failed needs an earlier run of this project, and none is kept; run `hajer eval` first")
    keys: list[list[str]] = []
    for job, head in zip(jobs, latest, strict=True):
        if head is None:
            context.console.err(f"{job.label}: skipped: it has no earlier run")
            keys.append([])
            continue
        if head["status"] == "aborted":
            context.console.err(f"{job.label}: the last run was aborted; the tests it never reached are not rerun")
        path = payload_path(context.settings, head["runId"])
        payload = read_payload(path)
        details = read_result_details(path.parent, payload)
        if details is None:
            raise HajerError(f"the details of run {head['runId']} are damaged; run `hajer eval` without --failed")
        pairs = zip(payload["results"], details, strict=True)
        keys.append(sorted({each["key"] or "" for result, each in pairs if result["outcome"] != "passed"}))
    return keys
