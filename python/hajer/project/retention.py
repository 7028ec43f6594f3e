"""A run's directory while it is in use, and pruning the old ones."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from hajer.project.runs import PAYLOAD_NAME, run_folders
from hajer.project.started import forget_start
from hajer.settings import Settings

_LOCK = "in-progress.lock"


@contextlib.contextmanager
def in_progress(folder: Path) -> Iterator[None]:
    """The lock dies with the process, so a killed run does not count as in progress for ever."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / _LOCK):
            yield
    finally:
        with contextlib.suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            folder.rmdir()  # Only when the run left nothing.


def prune_runs(settings: Settings, started: float) -> None:
    """Keep the newest. Also keep any run that overlapped this command, whose caller has yet to read it."""
    ages = {}
    for folder in run_folders(settings):
        with contextlib.suppress(OSError):
            ages[folder] = ((folder / PAYLOAD_NAME).exists(), folder.stat().st_mtime)
    kept = sorted((folder for folder, (finished, _) in ages.items() if finished), key=ages.__getitem__, reverse=True)
    newest = set(kept[: settings.eval_runs_keep])
    for folder, (finished, changed) in ages.items():
        # A run that has just begun may not hold its lock yet.
        if folder not in newest and changed < (started if finished else time.time() - 60) and not _is_locked(folder):
            if finished:
                forget_start(settings, folder.name)
            shutil.rmtree(folder, ignore_errors=True)


def _is_locked(folder: Path) -> bool:
    try:
        with filelock.FileLock(folder / _LOCK, blocking=False):
            return False
    except OSError:  # filelock's Timeout is one.
        return True
