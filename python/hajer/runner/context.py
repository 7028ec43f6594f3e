"""What the suites of one command share, and starting the engine for one of them."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from hajer.engine.install import Engine
from hajer.engine.launch import Launch, Message, RunningEngine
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
    """`folder` is named for the run's id and holds the engine's `work_folder`. `options` go to the extension."""

    job: Job
    folder: Path
    work_folder: Path
    at: float
    engine: RunningEngine
    options: Message


def start(context: Context, engine: Engine, job: Job, port: int, options: Message) -> Started:
    request, settings, manifest = context.request, context.settings, context.manifest
    folder = Path(settings.cache_dir, "runs", f"evalrun_{os.urandom(16).hex()}")
    launch = Launch(
        run_id=folder.name,
        # A declared suite runs the same from any folder: .env and the app's own relative paths go by this one.
        folder=manifest.path.parent if manifest and job.suite_id else Path.cwd(),
        arguments=[*request.engine_arguments, *(part for file in job.configs for part in ("-c", str(file)))],
        work_folder=folder / "engine",
        otlp_endpoint=f"http://127.0.0.1:{port}",
        response_cache=Path(settings.cache_dir, "responses") if request.cache else None,
        verbose=request.verbose,
        check=request.check,
        workflow=request.workflow,
        obligations=request.obligations,
        manifest=manifest.path if manifest else None,
        declared_obligations=[obligation.id for obligation in manifest.obligations] if manifest else [],
    )
    wishes = {"check": request.check, "verbose": request.verbose, "shard": request.shard}
    greeting = wishes | options | {"wantedPort": settings.eval_otlp_port}
    return Started(job, folder, launch.work_folder, time.time(), RunningEngine(engine, launch), greeting)
