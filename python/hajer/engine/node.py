"""Finding or fetching a Node that is new enough, and building its environment with nodeenv."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from hajer.engine.processes import Deadline, environment_without_key
from hajer.errors import NoNodeError
from hajer.settings import Settings

OLDEST = (22, 22)
# 25 and later need libatomic, which slim images lack.
PINNED = "24.16.0"
_FIX = "set HAJER_EVAL_NODE to Node 22.22 or newer"
# -C '' keeps nodeenv from reading the user's tox.ini and setup.cfg.
_NODEENV = (sys.executable, "-m", "nodeenv", "-C", "", "--clean-src")


def node_version(node: str | Path) -> tuple[int, ...] | None:
    try:
        done = subprocess.run([node, "--version"], capture_output=True, timeout=30, env=environment_without_key())
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.match(rb"v(\d+)\.(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, match.groups())) if match else None


def chosen_node(settings: Settings) -> Path | None:
    """HAJER_EVAL_NODE, which is never passed over in silence."""
    if not settings.eval_node:
        return None
    found = shutil.which(settings.eval_node)
    version = node_version(found) if found else None
    if found and version and version >= OLDEST:
        return Path(found).absolute()
    cause = f"is Node {'.'.join(map(str, version))}" if version else "is not a Node that runs"
    raise NoNodeError(f"HAJER_EVAL_NODE ({settings.eval_node}) {cause}; point it at Node 22.22 or newer, or unset it")


def node_on_path() -> Path | None:
    found = shutil.which("node")
    if not found or (node_version(found) or ()) < OLDEST:
        return None
    # A version manager's shim picks its Node by the working directory, so keep the program behind it.
    real = subprocess.run([found, "-p", "process.execPath"], capture_output=True, env=environment_without_key())
    return Path(os.fsdecode(real.stdout.strip()) or found)


def find_micromamba(settings: Settings) -> str | None:
    """micromamba, if Node is to be fetched with it."""
    return None if settings.eval_node_mirror or sys.platform == "win32" else shutil.which("micromamba")


def build_environment(folder: Path, settings: Settings, deadline: Deadline, say: Callable[[str], None]) -> Path:
    """Return the Node to run. Whatever has to be installed for it goes in `folder`."""
    node = chosen_node(settings) or node_on_path()
    if not node and (micromamba := find_micromamba(settings)):
        say("fetching Node 24 from conda-forge")
        create = [micromamba, "create", "-y", "-q", "--override-channels", "-c", "conda-forge", "nodejs=24"]
        deadline.run("fetching Node", f"check the network, or {_FIX}", [*create, "-p", folder / "conda"], folder)
        node = folder / "conda" / "bin" / "node"
    if not node:
        say(f"downloading Node {PINNED}")
        node = install_release(PINNED, settings.eval_node_mirror, folder, deadline)
    elif sys.platform != "win32":  # There nodeenv refuses --node=system, and Node runs as well without it.
        path = os.pathsep.join([str(node.parent), os.environ.get("PATH", "")])
        deadline.run("setting up Node", _FIX, [*_NODEENV, "--node=system", "env"], folder, PATH=path)
    if (node_version(node) or ()) < OLDEST:
        raise NoNodeError(f"the Node that was fetched does not run on this system; {_FIX}")
    return node


def install_release(version: str, mirror: str | None, folder: Path, deadline: Deadline) -> Path:
    """Download an official build into `folder/env`, and return its Node."""
    from hajer.engine.download import download_node

    copy = folder / "mirror"
    download_node(version, mirror, copy, deadline)
    install = [*_NODEENV, "--prebuilt", f"--node={version}", "--mirror", copy.as_uri(), "env"]
    deadline.run("unpacking Node", f"check the disk's free space, or {_FIX}", install, folder)
    shutil.rmtree(copy)
    return folder / "env" / ("Scripts/node.exe" if sys.platform == "win32" else "bin/node")


def find_npm(node: Path) -> tuple[str, str]:
    """npm, and a PATH on which it runs with this Node."""
    path = os.pathsep.join([str(node.parent), str(node.resolve().parent), os.environ.get("PATH", "")])
    if npm := shutil.which("npm", path=path):
        return npm, path
    raise NoNodeError(f"{node} has no npm beside it or on PATH; install npm, or {_FIX} that has it")
