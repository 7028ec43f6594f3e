"""The small extracts of a run that lists and histories read, so that they never open a payload."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from hajer.payload.grading import is_not_graded, verdict_of
from hajer.payload.lineage import lineage_of
from hajer.payload.model import Payload, Result, Status
from hajer.payload.notes import abort_cause, is_filtered, partial_reason, shard_of, suite_of
from hajer.payload.replays import count_replayed
from hajer.payload.totals import totals_of
from hajer.review.coverage import Gathered, obligation_status
from hajer.review.flakiness import Test, group_tests
from hajer.server.repositories import origin_of
from hajer.server.tables import text_key

# One letter stands for a test's outcome in one run, worst first. It is a capital where the test was replayed.
MARKS = {"f": "failed", "e": "errored", "u": "not graded", "m": "flaky", "p": "passed"}
_LARGEST = 2**64
_HASH = re.compile("[0-9a-fA-F]{4,64}")
_WEB_URL = re.compile(r"https?://[^\s/\\@]+(/\S*)?", re.IGNORECASE)


class Summary(TypedDict):
    """Stored, and answered by the API. Counts are of the results themselves, whatever `stats` claims."""

    runId: str
    createdAt: str
    suite: str
    config: str | None
    status: Status
    cause: str | None
    partial: str | None
    branch: str | None
    commitSha: str | None
    commitUrl: str | None
    uncommitted: bool
    pullRequest: bool
    prNumber: int | None
    prUrl: str | None
    total: int
    passed: int
    failed: int
    errored: int
    replayed: int
    # How many of the failed. Runs stored by earlier releases lack it.
    notGraded: NotRequired[int]
    cost: float | None


class Tally(NamedTuple):
    """How many of a run's tests verify an obligation, and how many fail it."""

    workflow: str | None
    verifying: int
    failing: int
    # How many rules it has, and the numbers of those that held. Another suite may trigger the others.
    rules: int = 0
    held: Sequence[int] = ()
    ungraded: int = 0

    @property
    def tests(self) -> int:
        return self.verifying + self.failing + self.ungraded


def summarize(payload: Payload) -> Summary:
    totals, path = totals_of([payload]), payload["config"]["path"]
    stats, git, lineage = totals.stats(None), payload["git"], lineage_of(payload)
    ci = git["ci"] if git else None
    number, commit = ci["prNumber"] if ci else None, (git and git["commitSha"]) or ""
    cost = stats["cost"] if payload["stats"]["cost"] is None else payload["stats"]["cost"]
    # Another client's status may be kinder than its results, never the other way round.
    status = totals.status(finished=True) if payload["status"] == "passed" else payload["status"]
    return {
        "runId": payload["runId"],
        "createdAt": payload["createdAt"][:19] + "Z",
        "suite": short(suite_of(payload)),
        "config": short(path) if path else None,
        "status": status,
        "cause": (cause := abort_cause(payload)) and cause[:5000],
        "partial": partial_reason(payload) or (None if payload["results"] else "no results"),
        "branch": short(git["branch"]) if git and git["branch"] else None,
        "commitSha": short(commit) or None,
        "commitUrl": _page_url(payload, "commit", "commit", commit) if _HASH.fullmatch(commit) else None,
        # CI checks out a commit, so what is dirty there is the build's doing.
        "uncommitted": bool(git and git["dirty"] and not (ci and ci["provider"]))
        or bool(lineage and lineage.is_unpushed),
        "pullRequest": bool(ci and (number is not None or ci["baseRef"] or ci["headRef"])),
        "prNumber": None if number is None else bounded(number),
        "prUrl": None if number is None else _page_url(payload, "pull", "merge_requests", number),
        "total": stats["total"],
        "passed": stats["passed"],
        "failed": stats["failed"],
        "errored": stats["errored"],
        "replayed": count_replayed(payload),
        "notGraded": sum(map(is_not_graded, payload["results"])),
        "cost": None if cost is None else bounded(cost),
    }


def may_stand(payload: Payload, summary: Summary) -> bool:
    """Whether the run set out to test its whole suite as committed, however it ended."""
    return not (summary["uncommitted"] or shard_of(payload) or is_filtered(payload))


def tally_obligations(payload: Payload) -> dict[str, Tally]:
    gathered = Gathered()
    for result in payload["results"]:
        gathered.add("", result)
    tallies = {}
    for name, workflow in gathered.workflows.items():
        statuses = [obligation_status(rows) for rows in gathered.tests(name).values()]
        counts = statuses.count("verified"), statuses.count("failing")
        rules = gathered.rules.get(name, 0), sorted(gathered.held[name])
        tallies[short(name)] = Tally(workflow and short(workflow), *counts, *rules, statuses.count("not graded"))
    return tallies


def labelled_tests(payload: Payload) -> dict[str, list[Test]]:
    """A test's label is the JSON of its name, its provider's id and label, and its prompt number."""
    tests = defaultdict(list)
    for test in group_tests(payload):
        name = test.id
        if test.position is not None:
            name = payload["results"][test.rows[0]]["description"] or f"test {test.position + 1}"
        provider = [part and short(part) for part in (test.provider["id"], test.provider["label"])]
        tests[json.dumps([short(name), provider, bounded(test.prompt)])].append(test)
    return tests


def mark_tests(payload: Payload) -> dict[str, str]:
    """Each test's letter from MARKS, by label."""
    return {label: _mark(tests, payload["results"]) for label, tests in labelled_tests(payload).items()}


def short(text: str) -> str:
    """A name of bounded length. Two long names stay apart."""
    return text if len(text) <= 200 else f"{text[:180]}… ({text_key(text)[:12]})"


def bounded(value: Any, depth: int = 32) -> Any:
    """A copy that arithmetic and templates can take: version 1 limits neither a number's size nor nesting."""
    if isinstance(value, dict):
        return {key: bounded(item, depth - 1) for key, item in value.items()} if depth else "…"
    if isinstance(value, list):
        return [bounded(item, depth - 1) for item in value] if depth else "…"
    if isinstance(value, int | float) and abs(value) > _LARGEST:
        return _LARGEST if value > 0 else -_LARGEST
    return value


def web_url(text: str | None) -> str | None:
    """`text` when it may be a link's address."""
    return text if text and len(text) <= 2000 and text.isprintable() and _WEB_URL.fullmatch(text) else None


def _mark(tests: list[Test], results: list[Result]) -> str:
    states = {test.state for test in tests}
    if "failing" in states:
        mark = "f" if any(verdict_of(results[row]) == "failed" for test in tests for row in test.rows) else "e"
    else:
        mark = "u" if "not graded" in states else "m" if "flaky" in states else "p"
    return mark.upper() if mark != "m" and any(test.replayed for test in tests) else mark


def _page_url(payload: Payload, on_github: str, on_gitlab: str, name: object) -> str | None:
    """The address of a commit or a pull request, where the repository's host is known."""
    git = payload["git"]
    if git is None:
        return None
    if git["ci"] and git["ci"]["provider"] == "gitlab-ci":
        project = web_url(git["remoteUrl"])
        return project and web_url(f"{project.removesuffix('.git')}/-/{on_gitlab}/{name}")
    origin = origin_of(git["ci"] and git["ci"]["repository"], git["remoteUrl"])
    if not origin.remote_name:
        return None
    return web_url(f"https://github.com/{origin.ci_name or origin.remote_name}/{on_github}/{name}")
