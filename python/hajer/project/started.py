"""Which runs were started, so that an older run never stands in for one that left no results.

Each is an empty file, with the facts in its name and its time: that can still be made on a full disk.
"""

import contextlib
import hashlib
import os
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from hajer.project.details import RunHead
from hajer.settings import Settings


class LostRun(NamedTuple):
    run_id: str
    suite: str
    at: float

    def __str__(self) -> str:
        return (
            f"run {self.run_id} of suite {self.suite or '(unnamed)'} has no readable results:"
            " it is still running, was killed, could not be stored or is damaged"
        )

    def follows(self, head: RunHead) -> bool:
        return self.at >= datetime.fromisoformat(head["createdAt"]).timestamp()


def note_start(settings: Settings, project: Path, suite: str, run_id: str, at: float) -> None:
    mark = _folder(settings) / f"{run_id}.{_key(project, suite)}"
    mark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        mark.touch()
    except OSError:
        # A disk with no room for a file can still rename one.
        if not (earlier := next(mark.parent.glob(f"*.{_key(project, suite)}"), None)):
            raise
        earlier.rename(mark)
    os.utime(mark, (at, at))


def forget_start(settings: Settings, run_id: str) -> None:
    for mark in _folder(settings).glob(f"{run_id}.*"):
        mark.unlink(missing_ok=True)


def forget_earlier(settings: Settings, project: Path, suite: str, run_id: str, at: float) -> None:
    """Once a complete run is stored, no run before it matters."""
    for mark, time in _marks(settings, _key(project, suite)):
        if time < at and not mark.name.startswith(run_id):
            mark.unlink(missing_ok=True)


def lost_runs(settings: Settings, project: Path, heads: list[RunHead]) -> list[LostRun]:
    """The project's runs that were started and are not among `heads`, newest first."""
    kept = {head["runId"] for head in heads}
    suites = {_key(project, suite): suite for suite in {head["suite"] for head in heads}}
    lost = []
    for mark, time in _marks(settings, _key(project, "") + "*"):
        run_id, _, key = mark.name.partition(".")
        if run_id not in kept:
            lost.append(LostRun(run_id, suites.get(key) or unquote(key.partition("-")[2]), time))
    return sorted(lost, key=lambda run: run.at, reverse=True)


def _folder(settings: Settings) -> Path:
    return Path(settings.cache_dir, "started-1")


def _key(project: Path, suite: str) -> str:
    """Short enough for a file's name."""
    return f"{hashlib.sha256(os.fsencode(project)).hexdigest()[:16]}-{quote(suite, '', errors='replace')[:180]}"


def _marks(settings: Settings, key: str) -> list[tuple[Path, float]]:
    marks = []
    for mark in _folder(settings).glob(f"*.{key}"):
        with contextlib.suppress(FileNotFoundError):  # Another command has just removed it.
            marks.append((mark, mark.stat().st_mtime))
    return marks
