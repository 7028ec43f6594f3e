"""`hajer eval`: every suite in turn, since suites may share fixtures.

Only what starts the engine is imported up here. The rest loads while Node does.
"""

import contextlib
import re
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from hajer.engine.install import ensure_engine, forget_damage
from hajer.project.manifest import find_manifest
from hajer.receiver.ports import listen_anywhere
from hajer.runner.console import Console
from hajer.runner.context import Context, Part, start
from hajer.runner.request import Job, Request, plan_jobs
from hajer.runner.signals import Interrupts
from hajer.settings import Settings

if TYPE_CHECKING:
    from hajer.runner.suite import Outcome

_MISSING_CODE = re.compile("Cannot find (module|package)|npm install|node_modules|is not installed")
_LOADED_LAZILY = ("-sql", "meteor")


def evaluate(request: Request, settings: Settings, interrupts: Interrupts, written: set[Path] | None = None) -> int:
    """Returns the exit code. `written` collects the output files of the suites."""
    began = time.time()
    manifest = find_manifest(Path.cwd())
    project = (manifest.path.parent if manifest else Path.cwd()).resolve()
    jobs = plan_jobs(request, manifest, project)
    context = Context(
        request, settings, manifest, project, Console(progress=request.progress and not request.debug), interrupts
    )
    reruns = None
    if request.failed:
        from hajer.runner.failures import failed_keys

        reruns = failed_keys(context, jobs)
        if all(keys == [] for keys in reruns):
            nothing = "hajer eval: nothing to rerun: no test failed in its latest run"
            context.console.out('{"valid": true, "suites": []}' if request.as_json else nothing)
            return 0

    verdict = None
    outputs: list[str] = []
    for number, job in enumerate(jobs):
        if reruns and reruns[number] == []:
            continue
        part = Part(reruns[number] if reruns else None, job.suite_id if len(jobs) > 1 else None, outputs)
        # A rerun of the whole suite is a complete run.
        own = context._replace(request=request._replace(failed=part.only is not None))
        outcome = _run(own, job, part)
        if _may_be_damage(outcome) and forget_damage(settings):
            context.console.say("the engine's files are damaged; repairing them and starting again")
            if outcome.run and outcome.run.path:
                shutil.rmtree(outcome.run.path.parent, ignore_errors=True)
            outcome = _run(own, job, part)
        outputs += outcome.plan["outputs"] if outcome.plan else []

        from hajer.runner.verdict import Verdict

        verdict = verdict or Verdict(context, several=len(jobs) > 1)
        verdict.add(job, outcome)
        if interrupts.exit_code:
            break
    if written is not None:
        written.update(map(Path, outputs))
    assert verdict
    return verdict.close(began)


def _run(context: Context, job: Job, part: Part) -> "Outcome":
    engine = ensure_engine(context.settings, context.console.say)
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(listen_anywhere(context.settings.eval_otlp_port))
        started = start(context, engine, job, listener.getsockname()[1], part)
        stack.enter_context(started.engine)
        stack.enter_context(context.interrupts.deferred(started.engine.interrupt))

        import hajer.runner.verdict  # noqa: F401
        from hajer.receiver.server import Receiver
        from hajer.receiver.store import TraceStore
        from hajer.runner.suite import follow

        settings = context.settings
        traces = TraceStore(settings.trace_flush_timeout_ms / 1000, isolates=settings.eval_isolate)
        recordings = None
        if context.request.uses_recordings:
            from hajer.runner.replay import open_recordings

            recordings = open_recordings(context, job, traces.whose)
        receiver = Receiver(listener, traces, recordings.answer if recordings else None)
        stack.callback(receiver.close)
        return follow(context, started, receiver, recordings)


def _may_be_damage(outcome: "Outcome") -> bool:
    """The engine loads some packages only when an assertion needs them, so damage can look like a failed test."""
    if outcome.trouble and (not outcome.plan or _MISSING_CODE.search(outcome.trouble)):
        return True
    return any(
        _MISSING_CODE.search(result["error"] or "")
        or any((each["type"] or "").endswith(_LOADED_LAZILY) for each in result["assertions"])
        for result in (outcome.run.payload["results"] if outcome.run else ())
        if result["outcome"] != "passed"
    )
