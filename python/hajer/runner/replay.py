"""--record and --replay for one suite: where its recordings are, and what a run may do to them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hajer.protocol import MODEL_PATH, MODEL_SDK, PLACEHOLDER_KEY, REPLAY, REPLAY_SITE, ReplayOptions
from hajer.recordings.folder import Folder
from hajer.recordings.request import USUAL_KEYS
from hajer.recordings.store import Recordings
from hajer.redaction import redactor_for
from hajer.runner.request import Job
from hajer.text import counted

if TYPE_CHECKING:
    from hajer.runner.context import Context

# With any other flag of the engine, the run is not the suite as it is written.
_NEUTRAL_FLAGS = {
    *("-j", "--max-concurrency", "-o", "--output", "--repeat", "--delay", "--description", "--tag"),
    *("--env-file", "--env-path"),
}


def engine_options(context: "Context", job: Job) -> tuple[ReplayOptions, dict[str, str]]:
    """With the variables that the engine gets."""
    named = (_folder(context, job).key_variables() or USUAL_KEYS) if context.request.replay else ()
    # A caller that Hajer cannot reach then has no key either. Google's and AWS's keys serve the app's tools too.
    keys = [name for name in named if not (name.startswith(("GOOGLE_", "AWS_")) and os.environ.get(name))]
    # A set's order would otherwise change a request from one run to the next.
    variables = {REPLAY: "1", "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or "0"}
    variables |= dict.fromkeys(keys, PLACEHOLDER_KEY)
    return {"site": REPLAY_SITE, "path": MODEL_PATH, "sdk": MODEL_SDK, "placeholder": PLACEHOLDER_KEY}, variables


def open_recordings(context: "Context", job: Job, whose: Callable[[str, str], str]) -> Recordings:
    request = context.request
    ignored = [*(context.manifest.ignored if context.manifest else ()), *request.replay_ignore]
    redactor = redactor_for(context.settings._replace(redact_client=True))  # These files are committed.
    return Recordings(_folder(context, job), ignored, redactor, whose, records=request.record)


def close_recordings(context: "Context", recordings: Recordings, *, is_whole: bool) -> str:
    """Returns what to say. A run `is_whole` if it finished, and its config filtered nothing."""
    request = context.request
    flags = {each for each in request.engine_arguments if each.startswith("-")} - _NEUTRAL_FLAGS
    is_filtered = flags or request.workflow or request.obligations or request.tests or request.failed or request.shard
    # A folder that the user names may hold other projects' suites.
    owns_folder = not (request.recordings or request.suites or request.configs)

    def is_gone(suite: str) -> bool:
        return owns_folder and not all((context.project / path).exists() for path in suite.split(", "))

    if not request.record:
        return ""
    recordings.close(prunes=is_whole and not is_filtered, is_gone=is_gone)
    counts = recordings.counts
    said = (
        f"{counted(counts['replayed'], 'model call')} replayed, {counts['recorded']:,} recorded in {recordings.folder}"
    )
    return said + f", {counted(counts['removed'], 'unused recording')} removed" * bool(counts["removed"])


def _folder(context: "Context", job: Job) -> Folder:
    return Folder(Path(context.request.recordings or context.project / "recordings").absolute(), job.path or "")
