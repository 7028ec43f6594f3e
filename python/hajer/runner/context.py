"""What the suites of one command share, and starting the engine for one of them."""

import os
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

from hajer.engine.install import Engine
from hajer.engine.launch import Launch, RunningEngine
from hajer.project.manifest import Manifest
from hajer.runner.console import Console
from hajer.runner.request import Job, Request
from hajer.runner.signals import Interrupts
from hajer.settings import Settings


class Context(NamedTuple):
    request: Request
    settings: Settings
    manifest: Manifest | None
    project: Path
    console: Console
    interrupts: Interrupts


class Started(NamedTuple):
    """`folder` is named for the run's id. It holds the engine's `work_folder`, unless its disk is full."""

    job: Job
    folder: Path
    work_folder: Path
    at: float
    engine: RunningEngine


class Part(NamedTuple):
    """What sets one suite's run apart from the command's others."""

    only: list[str] | None
    output_suffix: str | None
    taken_outputs: list[str]


def _work_folder(folder: Path) -> Path:
    """The engine stops when it cannot write there."""
    if shutil.disk_usage(next(filter(Path.exists, folder.parents))).free >= 1 << 20:
        return folder / "engine"
    import tempfile

    return Path(tempfile.mkdtemp(prefix="hajer-"))


def start(context: Context, engine: Engine, job: Job, port: int, part: Part) -> Started:
    request, settings, manifest = context.request, context.settings, context.manifest
    folder = Path(settings.cache_dir, "runs", f"evalrun_{os.urandom(16).hex()}")
    ruled: dict[str, list[str]] = {}
    for obligation in (each for each in (manifest.obligations if manifest else ()) if each.rules):
        ruled.setdefault(obligation.workflow, []).append(obligation.id)
    replay, variables = None, dict[str, str]()
    if request.uses_recordings:
        from hajer.runner.replay import engine_options

        replay, variables = engine_options(context, job)
    terminal = [os.dup(stream) for stream in range(3)] if request.debug else None
    launch = Launch(
        run_id=folder.name,
        # A declared suite runs the same from any folder: .env and the app's own relative paths go by this one.
        folder=manifest.path.parent if manifest and job.suite_id else Path.cwd(),
        arguments=[*request.engine_arguments, *(part for file in job.configs for part in ("-c", str(file)))],
        work_folder=_work_folder(folder),
        otlp_endpoint=f"http://127.0.0.1:{port}",
        response_cache=Path(settings.cache_dir, "responses") if request.cache else None,
        options={
            "python": sys.executable,
            "project": str(context.project),
            "worker": str(Path(__file__).parents[1] / "evals" / "worker" / "start.py"),
            "forks": settings.eval_fork,
            "terminal": terminal,
            "check": request.check,
            "verbose": request.verbose,
            "workflow": request.workflow,
            "obligations": list(request.obligations),
            "ruled": ruled,
            "tests": list(request.tests),
            "only": part.only,
            "shard": list(request.shard) if request.shard else None,
            "outputSuffix": part.output_suffix,
            "takenOutputs": part.taken_outputs,
            "wantedPort": settings.eval_otlp_port,
            "replay": replay,
        },
        variables=variables,
        manifest=manifest.path if manifest else None,
        declared_obligations=[obligation.id for obligation in manifest.obligations] if manifest else [],
    )
    return Started(job, folder, launch.work_folder, time.time(), RunningEngine(engine, launch))
