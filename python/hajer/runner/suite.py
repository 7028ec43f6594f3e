"""One suite, from a started engine to a stored payload."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hajer.engine.launch import RunningEngine
from hajer.errors import HajerError, NoResultsError
from hajer.files import write_atomically
from hajer.payload.encode import encode
from hajer.payload.lineage import Lineage
from hajer.payload.model import Git
from hajer.payload.notes import is_note, partial_reason
from hajer.project.details import write_details
from hajer.project.git import read_git_context, read_lineage
from hajer.project.retention import in_progress
from hajer.project.runs import PAYLOAD_NAME
from hajer.project.started import forget_earlier, forget_start, note_start
from hajer.protocol import Plan
from hajer.receiver.server import Receiver
from hajer.redaction import redactor_for
from hajer.review.run import Run
from hajer.runner.context import Context, Started
from hajer.runner.record import MAX_WARNINGS, Facts, build_payload
from hajer.runner.request import Job
from hajer.runner.session import Session
from hajer.settings import Settings
from hajer.text import counted

if TYPE_CHECKING:
    from hajer.recordings.store import Recordings

TESTS_FAILED = 100
_SHOWN_ERRORS, _SHOWN_WARNINGS = 1000, 20


class Outcome(NamedTuple):
    """A check and a skipped suite have no `run`. `trouble` is why the engine did not finish.

    `unkept` is why the run could not be stored, and then it has no path.
    """

    exit_code: int
    plan: Plan | None
    run: Run | None = None
    body: bytes = b""
    trouble: str | None = None
    unkept: HajerError | None = None


def follow(context: Context, started: Started, receiver: Receiver, recordings: "Recordings | None") -> Outcome:
    settings, run_id, suite = context.settings, started.folder.name, suite_name(context, started.job)
    if not context.request.check:
        note_start(settings, context.project, suite, run_id, started.at)
    with in_progress(started.folder), ThreadPoolExecutor(1) as pool:
        try:
            outcome = _Suite(context, started, receiver, recordings, pool).run()
        finally:
            # Its logs and blobs are not redacted.
            if not context.request.verbose or context.request.check:
                shutil.rmtree(started.work_folder, ignore_errors=True)
    if not outcome.run:
        forget_start(settings, run_id)
    elif outcome.run.path and not partial_reason(outcome.run.payload):
        forget_earlier(settings, context.project, suite, run_id, started.at)
    return outcome


def suite_name(context: Context, job: Job) -> str:
    """As the job's payload will have it."""
    return job.suite_id or redactor_for(context.settings).text(job.path or "", 4096)


class _Suite:
    def __init__(
        self,
        context: Context,
        started: Started,
        receiver: Receiver,
        recordings: "Recordings | None",
        pool: ThreadPoolExecutor,
    ) -> None:
        self._context, self._started, self._job, self._request = context, started, started.job, context.request
        self._console = context.console
        folder = self._job.configs[0].parent if self._job.configs else Path.cwd()
        self._git = None if self._request.check else pool.submit(_read_git, folder, context.settings)
        self._session = Session(
            started.engine, receiver, recordings, context.settings, context.manifest, self._wait_for_git
        )

    def run(self) -> Outcome:
        engine, session = self._started.engine, self._session
        engine.read_output(self._echo if self._request.verbose else None)
        session.run(self._on_plan, self._tick)
        code, plan, results = engine.wait(), session.plan, session.results
        self._console.clear()
        interrupted = self._context.interrupts.exit_code
        if plan and results is not None and not interrupted:
            if plan["errors"]:
                errors = [session.redactor.text(error, 2048) for error in plan["errors"][:_SHOWN_WARNINGS]]
                return self._store(HajerError.exit_code, HajerError.exit_code, "\n".join(errors))
            if self._request.check or not (plan["tests"] or (self._request.shard and plan["matching"])):
                return Outcome(0, plan)
            if session.finished and len(results) == results.expected and code < 128 and not session.stop_reason:
                results.wait_for_last_spans()
                return self._store(code, code, None)
        if interrupted:
            return self._store(interrupted, code, f"interrupted by signal {interrupted - 128}")
        trouble = self._trouble(engine, code)
        return self._store((HajerError if session.has_bad_input else NoResultsError).exit_code, code, trouble)._replace(
            trouble=trouble
        )

    def _wait_for_git(self) -> None:
        """Git is read before any hook or provider can change the tree."""
        if self._git:
            self._git.result()

    def _echo(self, lines: str) -> None:
        if lines:
            self._console.err(self._session.redactor.text(_uncolored(lines), 1 << 20))

    def _tick(self, seconds: float) -> None:
        results = self._session.results
        done, total, bad = (0, 0, 0) if results is None else (len(results), results.expected, results.not_passed)
        self._console.progress(self._job.label, done, total, bad, seconds)

    def _on_plan(self, plan: Plan) -> None:
        if plan["tests"] or plan["errors"]:
            self._console.release()
        self._print("error", plan["errors"], _SHOWN_ERRORS)
        if not plan["errors"]:
            self._print("warning", plan["warnings"], _SHOWN_WARNINGS)

    def _print(self, level: str, lines: list[str], most: int) -> None:
        for line in lines[:most]:
            self._console.say(f"{level} {' '.join(self._session.redactor.text(line, 2048).splitlines())}")
        if len(lines) > most:
            self._console.say(f"and {counted(len(lines) - most, 'more ' + level)}")

    def _trouble(self, engine: RunningEngine, code: int) -> str:
        session = self._session
        if session.stop_reason:
            place = f"{self._job.path}: " if self._job.path else ""
            return self._session.redactor.text(place + _uncolored(session.stop_reason), 8000)
        done = f" after {len(session.results)} of {session.results.expected} results" if session.results else ""
        ending = f"was killed by signal {code - 128}" if code > 128 else f"ended with exit code {code}"
        # Redacted before it is cut, so that no part of a secret is left at the cut.
        output = self._session.redactor.text(_uncolored(engine.output()), 1 << 23)
        lines = [line for line in output.splitlines() if line.strip() and not line.startswith("    at ")]
        said = "".join(f"\n{line[:1000]}" for line in lines[-30:]) or "; run again with --verbose to see why"
        if re.search("Invalid (Record|Opening|Closing)|Quote Not Closed", said):
            sheets = ", ".join(file.name for file in session.test_files if file.suffix.lower() == ".csv")
            said += f"; save {sheets or 'the CSV'} with commas and a header in its first row"
        return f"promptfoo {ending}{done}{':' if lines else ''}{said}"

    def _store(self, exit_code: int, engine_code: int, cause: str | None) -> Outcome:
        session, started = self._session, self._started
        if self._git is None:
            return Outcome(exit_code, session.plan)
        if session.recordings:
            from hajer.runner.replay import close_recordings

            is_whole = bool(cause is None and session.plan and not session.plan["filters"])
            if said := close_recordings(self._context, session.recordings, is_whole=is_whole):
                self._console.err(f"{self._job.label}: {said}")
        facts = Facts(started.folder.name, started.at, *self._git.result(), engine_code, cause)
        payload = build_payload(self._job, self._request, session, facts, session.redactor)
        if session.results and session.results.revoked:
            exit_code = exit_code or TESTS_FAILED
        early = min(len(session.plan["warnings"]), MAX_WARNINGS) if session.plan else 0
        self._print("warning", [line for line in payload["warnings"][early:] if not is_note(line)], _SHOWN_WARNINGS)
        details = session.results.details([*self._job.configs, *session.test_files]) if session.results else []
        body, path = encode(payload), started.folder / PAYLOAD_NAME
        try:
            write_atomically(path, body)
            write_details(started.folder, self._context.project, payload, details)
        except HajerError as error:
            return Outcome(exit_code, session.plan, Run(payload, None, details), body, unkept=error)
        return Outcome(exit_code, session.plan, Run(payload, path, details), body)


def _read_git(folder: Path, settings: Settings) -> tuple[Git | None, Lineage | None]:
    git = read_git_context(folder, settings)
    return git, read_lineage(folder, settings, git)


def _uncolored(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
