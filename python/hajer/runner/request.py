"""What the user asked for, and the engine runs that follow from it."""

import os
from pathlib import Path
from typing import NamedTuple

from hajer.engine.flags import STANDALONE
from hajer.errors import HajerError
from hajer.project.configs import default_config
from hajer.project.manifest import Manifest, why_not_ignorable


class Request(NamedTuple):
    configs: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    workflow: str | None = None
    obligations: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    debug: bool = False
    record: bool = False
    replay: bool = False
    recordings: str | None = None
    replay_ignore: tuple[str, ...] = ()
    upload: bool = False
    payload_out: str | None = None
    shard: tuple[int, int] | None = None
    failed: bool = False
    check: bool = False
    as_json: bool = False
    min_pass_rate: float | None = None
    cache: bool = False
    verbose: bool = False
    progress: bool = True
    engine_arguments: tuple[str, ...] = ()

    @property
    def uses_recordings(self) -> bool:
        return (self.record or self.replay) and not self.check


class Job(NamedTuple):
    """One engine run. `path` is what the payload calls its config."""

    suite_id: str | None
    configs: list[Path]
    path: str | None
    description: str | None = None
    payload_out: Path | None = None

    @property
    def label(self) -> str:
        return f"hajer eval (suite {self.suite_id})" if self.suite_id else "hajer eval"


def plan_jobs(request: Request, manifest: Manifest | None, project: Path) -> list[Job]:
    _check_obligations(request, manifest)
    _check_replay(request)
    if request.configs and request.suites:
        raise HajerError("-c and --suite cannot be used together; -c names a file, --suite an entry of hajer.yaml")
    if request.suites or (manifest and manifest.suites and not request.configs and not _is_standalone(request)):
        jobs = _declared(request, manifest)
    else:
        configs = [file for config in request.configs for file in _config_files(config)] or _default_config(request)
        names = [
            file.relative_to(project).as_posix() if file.is_relative_to(project) else str(file) for file in configs
        ]
        jobs = [Job(None, configs, ", ".join(names) or None)]
    return _with_payload_files(jobs, request.payload_out)


def _is_standalone(request: Request) -> bool:
    return bool({"-a", "--assertions"} & set(request.engine_arguments))


def _check_replay(request: Request) -> None:
    if request.record and request.replay:
        raise HajerError("--record and --replay cannot be used together; --record alone also replays what it has")
    if not (request.record or request.replay):
        if request.recordings or request.replay_ignore:
            raise HajerError("--recordings and --replay-ignore go with --record or --replay; add one of them")
    elif request.cache:
        raise HajerError("--cache would answer calls that the recordings never see; leave it out")
    if request.recordings and os.path.isfile(request.recordings):
        raise HajerError(f"--recordings {request.recordings} is a file; name a folder")
    for pattern in request.replay_ignore:
        if problem := why_not_ignorable(pattern):
            raise HajerError(f"--replay-ignore {pattern!r} {problem}")


def _check_obligations(request: Request, manifest: Manifest | None) -> None:
    if manifest:
        declared = {obligation.id for obligation in manifest.obligations}
        if unknown := [id for id in request.obligations if id not in declared]:
            raise HajerError(f"--obligation {unknown[0]} is not declared in {manifest.path}; correct or declare it")


def _declared(request: Request, manifest: Manifest | None) -> list[Job]:
    if manifest is None:
        raise HajerError("--suite needs a hajer.yaml here or in a folder above; write one with `hajer init`, or use -c")
    ids = [suite.id for suite in manifest.suites]
    if unknown := [id for id in request.suites if id not in ids]:
        raise HajerError(f"{manifest.path} has no suite {unknown[0]!r}; its suites are {', '.join(ids) or 'none'}")
    suites = [suite for suite in manifest.suites if not request.suites or suite.id in request.suites]
    return [Job(suite.id, [manifest.path.parent / suite.path], suite.path, suite.description) for suite in suites]


def _config_files(config: str) -> list[Path]:
    """A file, a folder that has a promptfooconfig, or a pattern, as promptfoo takes them."""
    import glob

    path = Path(os.path.abspath(config))
    if path.is_file():
        return [path]
    if found := default_config(path):
        return [found]
    if not path.is_dir() and (matches := sorted(glob.glob(config, recursive=True))):
        return [Path(os.path.abspath(match)) for match in matches]
    raise HajerError(f"-c {config}: no such config file; give the path of a promptfoo config")


def _default_config(request: Request) -> list[Path]:
    if found := default_config(Path.cwd()):
        return [found]
    if STANDALONE & set(request.engine_arguments):
        return []
    raise HajerError(
        "found no suite: no hajer.yaml with suites here or above, and no promptfooconfig.yaml here;"
        " start with `hajer init`, or name a config with -c"
    )


def _with_payload_files(jobs: list[Job], given: str | None) -> list[Job]:
    if given is None:
        return jobs
    out = Path(given)
    if len(jobs) == 1 and not out.is_dir() and not given.endswith(("/", os.sep)):
        return [jobs[0]._replace(payload_out=out)]
    if out.exists() and not out.is_dir():
        raise HajerError(f"--payload-out {out} is a file, but {len(jobs)} suites need a folder; name one")
    return [job._replace(payload_out=out / f"{job.suite_id or 'payload'}.json") for job in jobs]
