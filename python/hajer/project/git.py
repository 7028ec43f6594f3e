"""The commit that a run tested, from git and from CI."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from hajer.payload.lineage import MOST_ANCESTORS, Lineage
from hajer.payload.model import Git
from hajer.project.ci import read_build
from hajer.project.remote import is_local, without_credentials
from hajer.redaction import redactor_for
from hajer.settings import Settings

# Separate commands, so that a slow `status` costs only `dirty`.
_COMMANDS = (
    ("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"),
    ("status", "--porcelain", "--untracked-files=no"),
    ("config", "--get", "remote.origin.url"),
)
# A git hook sets these for the repository's top folder. In the suite's folder they would give wrong answers.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_LONGEST_ANSWER = 8192


def read_git_context(folder: Path, settings: Settings, environ: Mapping[str, str] = os.environ) -> Git | None:
    """None outside both a checkout and CI. A value that cannot be read is None."""
    build, ci = read_build(environ)
    head, status, origin = _ask_git(folder, _COMMANDS, settings.eval_git_timeout_s)
    if head is None and status is None:
        if ci is None:
            return None
        origin = None  # Outside a checkout, only the user's global configuration can have answered.
    commit, ref, *_ = [*(head or "").splitlines(), "", ""]
    if build.commit and not commit.startswith(build.commit):
        commit = build.commit
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    url = without_credentials(origin) if origin else build.url
    return {
        "commitSha": commit or None,
        "branch": build.branch or branch,
        "dirty": None if status is None else bool(status),
        "remoteUrl": redactor_for(settings).text(url, _LONGEST_ANSWER) if url and is_local(url) else url,
        "ci": ci,
    }


def read_lineage(folder: Path, settings: Settings, git: Git | None) -> Lineage | None:
    if git is None or not (commit := git["commitSha"]):
        return None
    timeout = settings.eval_git_timeout_s
    commands = [
        ("rev-list", f"--max-count={MOST_ANCESTORS}", commit, "--"),
        ("rev-list", "--max-count=1", "--timestamp", commit, "--"),
        ("merge-base", commit, "@{upstream}"),
        # A shallow clone lists no ancestors, but the commit itself still names its parents.
        ("cat-file", "commit", commit),
    ]
    listed, dated, pushed, stored = _ask_git(folder, commands, timeout)
    if not (listed and dated and stored):
        return None
    commit, *older = listed.split()
    parents = re.findall("^parent ([0-9a-f]+)$", stored.partition("\n\n")[0], re.MULTILINE)
    is_unpushed = not git["ci"] and pushed not in (None, commit)
    return Lineage(commit, int(dated.split()[0]), list(dict.fromkeys(parents + older)), is_unpushed)


def _ask_git(folder: Path, commands: Sequence[Sequence[str]], timeout: float) -> list[str | None]:
    """Each command's output, or None where it failed or ran out of time. They all run at once."""
    answers: list[str | None] = [None] * len(commands)
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as stack:
        started = []
        for command in commands:
            # Not a pipe, which a child of a killed git could hold open.
            output = stack.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                ["git", "--no-optional-locks", *command],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(_stop, process)
            started.append((process, output))
        deadline = time.monotonic() + timeout
        for index, (process, output) in enumerate(started):
            with contextlib.suppress(subprocess.TimeoutExpired):
                if process.wait(max(0, deadline - time.monotonic())) == 0:
                    output.seek(0)
                    answers[index] = output.read(_LONGEST_ANSWER).decode(errors="replace").strip()
    return answers


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):  # One stuck on a network drive outlives even a kill.
        process.wait(1)
