"""From a finished session to the payload."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from hajer._version import __version__
from hajer.engine import pin
from hajer.engine.flags import REPLACE_TESTS
from hajer.payload.lineage import Lineage, lineage_note
from hajer.payload.marks import marks_notes
from hajer.payload.model import Git, Payload, Result
from hajer.payload.notes import Shard, Stretch, abort_note, partial_note, repeat_note, rows_notes, shard_note
from hajer.payload.replays import Replayed, replayed_notes
from hajer.payload.totals import Totals
from hajer.protocol import Plan
from hajer.redaction import Redactor
from hajer.runner.request import Job, Request
from hajer.runner.session import Session

MAX_WARNINGS = 1000


class Facts(NamedTuple):
    """`cause` is why the run did not finish, redacted."""

    run_id: str
    started: float
    git: Git | None
    lineage: Lineage | None
    exit_code: int
    cause: str | None


def build_payload(job: Job, request: Request, session: Session, facts: Facts, redactor: Redactor) -> Payload:
    plan = session.plan
    results = session.results.finish() if session.results is not None else []
    empty_shard = facts.cause is None and not results and request.shard
    description = (plan and plan["description"]) or job.description
    warnings = [*(plan["warnings"] if plan else [])[:MAX_WARNINGS], *session.warnings()[:MAX_WARNINGS]]
    notes = _notes(plan, request, results) if plan else []
    notes += replayed_notes(session.results.replayed if session.results else ())
    notes += marks_notes(session.results.marked if session.results else ())
    replacing = sorted(REPLACE_TESTS.intersection(request.engine_arguments)) if job.suite_id else []
    selecting = ["--test"] * bool(request.tests) + ["--failed"] * request.failed
    if flags := (plan["filters"] if plan else []) + replacing + selecting:
        notes.append(partial_note(flags))
    if facts.lineage:
        notes.append(lineage_note(facts.lineage))
    if facts.cause:
        notes.append(abort_note(facts.cause))
    totals, replayed = Totals(), Replayed({"warnings": warnings + notes})
    for result in results:
        totals.add(result, replayed=result in replayed)
    return {
        "schemaVersion": 1,
        "runId": facts.run_id,
        "createdAt": datetime.fromtimestamp(facts.started, UTC).isoformat(timespec="milliseconds")[:-6] + "Z",
        "status": "passed" if empty_shard else totals.status(finished=facts.cause is None),
        "engineExitCode": facts.exit_code,
        "engine": {
            "name": "promptfoo",
            "version": pin.version(),
            "lockfileDigest": pin.lockfile_digest(),
            "nodeVersion": session.node_version,
            "evalId": plan["evalId"] if plan else None,
        },
        "sdk": {"version": __version__},
        "git": facts.git,
        "suiteId": job.suite_id,
        "config": {
            "path": job.path and redactor.text(job.path, 4096),
            "description": description and redactor.text(description, 1024),
            "providerIds": [redactor.text(id, 1024) for id in plan["providerIds"]] if plan else [],
        },
        "filters": {"workflowId": request.workflow, "obligationIds": list(request.obligations)},
        "stats": totals.stats(round((time.time() - facts.started) * 1000)),
        "warnings": [redactor.text(warning, 2048) for warning in warnings] + notes,
        "results": results,
    }


def _notes(plan: Plan, request: Request, results: list[Result]) -> list[str]:
    notes = [repeat_note(plan["repeat"])] if plan["repeat"] > 1 else []
    own = {test["id"]: test["repeat"] for test in plan["tests"] if test["id"] and test["repeat"] != plan["repeat"]}
    notes += [repeat_note(times, id) for id, times in own.items()]
    if any(test["repeat"] > 1 for test in plan["tests"]):
        notes += rows_notes(_stretches(plan, results))
    if request.shard:
        notes.append(shard_note(Shard(*request.shard, plan["matching"], plan["selection"])))
    return notes


def _stretches(plan: Plan, results: list[Result]) -> Iterator[Stretch]:
    """Where the tests lie that have no id or share one, and those whose own repeat count moves the later ones."""
    if len(results) != sum(test["rows"] for test in plan["tests"]):
        return  # With rows missing, counting cannot tell whose the others are.
    ids, row = Counter(test["id"] for test in plan["tests"]), 0
    for test in plan["tests"]:
        first, last = results[row]["testIdx"], results[row + test["rows"] - 1]["testIdx"]
        row += test["rows"]
        variants, odd = divmod(last - first + 1, test["repeat"])
        if not odd and (not test["id"] or ids[test["id"]] > 1 or test["repeat"] != plan["repeat"]):
            yield Stretch(first, 1, variants, test["repeat"])
