"""details.jsonl: what a run directory knows beyond its payload. Line 1 is the head; then one line a result."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from hajer.files import write_atomically
from hajer.payload.encode import encode
from hajer.payload.model import Payload, Stats, Status
from hajer.payload.notes import partial_reason, suite_of
from hajer.payload.replays import count_replayed

NAME = "details.jsonl"


class RunHead(TypedDict):
    """Enough to list a run without reading its payload. `project` is an absolute folder."""

    version: int
    project: str
    runId: str
    createdAt: str
    suite: str
    status: Status
    partial: str | None
    branch: str | None
    commitSha: str | None
    stats: Stats
    # How many results were replayed. Left out when none was.
    replayed: NotRequired[int]


class ResultDetails(TypedDict):
    """`file` is absolute. `key` is what --failed selects the test by. `prompt` and `vars` are redacted."""

    key: str | None
    file: str | None
    line: int | None
    prompt: str | None
    vars: dict[str, Any]


def write_details(folder: Path, project: Path, payload: Payload, results: Iterable[ResultDetails]) -> None:
    """`results` is in the order of the payload's."""
    git = payload["git"]
    head: RunHead = {
        "version": 1,
        "project": str(project),
        "runId": payload["runId"],
        "createdAt": payload["createdAt"],
        "suite": suite_of(payload),
        "status": payload["status"],
        "partial": partial_reason(payload),
        "branch": git["branch"] if git else None,
        "commitSha": git["commitSha"] if git else None,
        "stats": payload["stats"],
    }
    if replayed := count_replayed(payload):
        head["replayed"] = replayed
    write_atomically(folder / NAME, (encode(line) + b"\n" for lines in ([head], results) for line in lines))


def read_head(folder: Path) -> RunHead | None:
    """None when the file is missing or damaged."""
    try:
        with (folder / NAME).open("rb") as stream:
            head = json.loads(stream.readline())
    except (OSError, ValueError):
        return None
    return cast(RunHead, head) if isinstance(head, dict) and head.keys() >= RunHead.__required_keys__ else None


def read_result_details(folder: Path, payload: Payload) -> list[ResultDetails] | None:
    """One entry for each of the payload's results, or None when the folder has none that belong to it."""
    head = read_head(folder)
    if head is None or head["runId"] != payload["runId"]:
        return None
    try:
        details: list[ResultDetails] = json.loads(b"[%b]" % b",".join((folder / NAME).read_bytes().splitlines()[1:]))
    except (OSError, ValueError):
        return None
    return details if len(details) == len(payload["results"]) else None
