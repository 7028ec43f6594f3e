"""The checks of `hajer doctor`. None of them changes anything."""

import importlib.metadata
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from hajer.client import platform
from hajer.engine import pin
from hajer.engine.install import damaged_parts, engine_home, installed_engine
from hajer.engine.node import PINNED, chosen_node, find_micromamba, node_on_path, node_version
from hajer.errors import HajerError
from hajer.project.configs import default_config
from hajer.project.manifest import find_manifest
from hajer.settings import Settings, read_settings
from hajer.text import counted

_EXTRAS = {
    "evals": ("opentelemetry-sdk",),
    "openai": ("openai", "opentelemetry-instrumentation-genai-openai"),
    "anthropic": ("anthropic",),
    "server": ("starlette", "uvicorn", "sqlalchemy", "alembic", "psycopg"),
}


class Finding(NamedTuple):
    """A `note` is something absent that only some uses need."""

    check: str
    status: Literal["ok", "note", "fail"]
    detail: str
    fix: str | None = None


def examine(*, online: bool) -> Iterator[Finding]:
    settings, problems = read_settings()
    for problem in problems:
        yield Finding("settings", "fail", problem, "correct or unset the variable")
    if not problems:
        yield Finding("settings", "ok", "every HAJER_* variable is valid")
    yield _node(settings)
    yield _engine(settings)
    yield from map(_extra, _EXTRAS)
    yield _manifest()
    yield _credentials(settings)
    if online and not problems:
        yield _platform(settings)


def _node(settings: Settings) -> Finding:
    try:
        engine = installed_engine(settings)
        node = engine.node if engine else chosen_node(settings) or node_on_path()
    except HajerError as error:
        return _failure("node", error)
    if node and (version := node_version(node)):
        return Finding("node", "ok", f"{'.'.join(map(str, version))} at {node}")
    if node:
        return Finding("node", "fail", f"{node} does not run", "run `hajer eval --install-only`")
    source = "Node 24 from conda-forge" if find_micromamba(settings) else f"Node {PINNED}"
    return Finding("node", "note", "no Node 22.22 or newer on PATH", f"`hajer eval --install-only` fetches {source}")


def _engine(settings: Settings) -> Finding:
    home, fix = engine_home(settings), "run `hajer eval --install-only`"
    folder = next(folder for folder in (home, *home.parents) if folder.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return Finding("engine", "fail", f"cannot write in {folder}", "set HAJER_CACHE_DIR to a writable folder")
    if not (home / "packages.json").exists():
        return Finding("engine", "note", f"promptfoo {pin.version()} is not installed yet", fix)
    if damaged_parts(settings):
        return Finding("engine", "fail", f"the files in {home} are damaged or incomplete", fix)
    return Finding("engine", "ok", f"promptfoo {pin.version()} in {home}")


def _extra(name: str) -> Finding:
    try:
        versions = [f"{package} {importlib.metadata.version(package)}" for package in _EXTRAS[name]]
    except importlib.metadata.PackageNotFoundError as error:
        fix = f'in a checkout of Hajer, run pip install ".[{name}]"'
        return Finding(f"extra {name}", "fail" if name == "evals" else "note", f"{error.name} is not installed", fix)
    return Finding(f"extra {name}", "ok", versions[0])


def _manifest() -> Finding:
    try:
        manifest = find_manifest(Path.cwd())
    except HajerError as error:
        return Finding("manifest", "fail", str(error), "correct the file; docs/manifest.md lists its keys")
    if manifest:
        counts = f"{counted(len(manifest.suites), 'suite')}, {counted(len(manifest.obligations), 'obligation')}"
        return Finding("manifest", "ok", f"{manifest.path}: {counts}")
    config = default_config(Path.cwd())
    detail = "no hajer.yaml here or above" + (f"; `hajer eval` runs {config.name}" if config else "")
    return Finding("manifest", "note", detail, "run `hajer init`")


def _credentials(settings: Settings) -> Finding:
    reason = platform.why_inert(settings)
    if reason is None:
        return Finding("credentials", "ok", "HAJER_API_KEY and HAJER_TEAM_ID are set; --online tries them")
    half_set = bool(settings.api_key or settings.team_id) and not settings.disabled
    fix = "to upload, set HAJER_API_KEY, HAJER_TEAM_ID and your own server's HAJER_BASE_URL, and unset HAJER_DISABLED"
    return Finding("credentials", "fail" if half_set else "note", f"nothing is uploaded, because {reason}", fix)


def _platform(settings: Settings) -> Finding:
    if reason := platform.why_inert(settings):
        return Finding("platform", "fail", f"not contacted, because {reason}", "set the credentials first")
    try:
        answer = platform.get(settings, platform.team_path(settings, "eval-runs"), {"limit": 1})
    except HajerError as error:
        return _failure("platform", error)
    if answer.status != 200:
        return _failure("platform", HajerError(platform.explain(settings, answer)))
    return Finding("platform", "ok", "it accepts the key for this team")


def _failure(check: str, error: HajerError) -> Finding:
    """An expected error is written `cause; fix`."""
    cause, _, fix = str(error).rpartition("; ")
    return Finding(check, "fail", cause, fix) if cause else Finding(check, "fail", fix)
