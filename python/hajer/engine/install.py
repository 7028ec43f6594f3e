"""The managed engine: check, lock, check again, build, mark last."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from hajer.engine import pin
from hajer.engine.node import build_environment, chosen_node, find_npm, node_version
from hajer.engine.parts import Part
from hajer.engine.processes import Deadline
from hajer.errors import InstallError
from hajer.files import JS_FOLDER
from hajer.settings import Settings

LAUNCHER = JS_FOLDER / "host" / "launch.mjs"
_Built = tuple[list[Path], dict[str, Any]]


class Engine(NamedTuple):
    node: Path
    bundle: Path

    def command(self, *arguments: str) -> list[str | Path]:
        # A larger young heap saves collections while the engine loads. `--` keeps Node from taking its --env-file.
        return [self.node, "--min-semi-space-size=32", "--", LAUNCHER, self.bundle, "eval", *arguments]


def engine_home(settings: Settings) -> Path:
    machine = os.uname().machine if hasattr(os, "uname") else os.environ.get("PROCESSOR_ARCHITECTURE", "")
    libc = "-musl" if any(Path("/lib").glob("ld-musl-*")) and not Path("/etc/debian_version").exists() else ""
    identity = f"{pin.lockfile_digest()}-{sys.platform}-{machine.lower()}{libc}"
    # A short name, because Windows limits a path to 259 characters and the packages take most of them.
    return Path(settings.cache_dir, "engines", hashlib.sha256(identity.encode()).hexdigest()[:8])


def installed_engine(settings: Settings) -> Engine | None:
    """The engine, if it passes the quick check."""
    chosen = chosen_node(settings)
    home = engine_home(settings)
    node, packages = Part(home, "node").read(), Part(home, "packages").read()
    bundle = _bundle_part(packages[0]).read() if packages else None
    managed = node[0] / node[1]["node"] if node else None
    return Engine(program, bundle[0]) if bundle and (program := chosen or managed) else None


def ensure_engine(settings: Settings, say: Callable[[str], None]) -> Engine:
    if engine := installed_engine(settings):
        return engine
    import filelock

    home, deadline = engine_home(settings), Deadline(settings.eval_install_timeout_s)
    lock = filelock.FileLock(home / "install.lock")
    try:
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            say("waiting for another install of the engine")
            lock.acquire(deadline.left("waiting for another install"))
        return installed_engine(settings) or _install(home, settings, deadline, say)
    except filelock.Timeout:
        raise deadline.missed("waiting for another install") from None
    except OSError as error:
        raise InstallError(
            f"cannot install the engine in {home}: {error.strerror}; free some space there, or set HAJER_CACHE_DIR"
        ) from error
    finally:
        lock.release()


def damaged_parts(settings: Settings) -> list[Part]:
    """Looks at every file, and runs Node."""
    home = engine_home(settings)
    node, packages = Part(home, "node"), Part(home, "packages")
    found, managed = packages.read(), node.read()
    damaged = [part for part in (packages, *([_bundle_part(found[0])] if found else [])) if not part.is_whole()]
    runs = settings.eval_node or (managed and node_version(managed[0] / managed[1]["node"]))
    return damaged if runs else [node, *damaged]


def forget_damage(settings: Settings) -> bool:
    """True when some part was damaged; the next `ensure_engine` builds that part again."""
    damaged = damaged_parts(settings)
    for part in damaged:
        part.forget()
    return bool(damaged)


def _bundle_part(packages: Path) -> Part:
    # Inside the packages, so that what it leaves out still resolves.
    return Part(packages, f"bundle-{pin.recipe_digest()[:8]}")


def _install(home: Path, settings: Settings, deadline: Deadline, say: Callable[[str], None]) -> Engine:
    def make_node(folder: Path) -> _Built:
        node = build_environment(folder, settings, deadline, say)
        return [node], {"node": str(node.relative_to(folder) if node.is_relative_to(folder) else node)}

    def make_packages(folder: Path) -> _Built:
        say(f"installing promptfoo {pin.version()} (once; about 700 MB)")
        for name in pin.PIN_FILES:
            shutil.copyfile(pin.PIN_FOLDER / name, folder / name)
        npm, path = find_npm(node)
        # Optional packages include the database driver; install scripts would run strangers' code.
        flags = ["--ignore-scripts", "--include=optional", "--no-audit", "--no-fund", "--no-update-notifier"]
        fix = "correct what npm reports below (it needs its registry, and 1 GB of disk)"
        command = [npm, "ci", *flags, "--loglevel=http", "--color=false"]
        deadline.run("running npm ci", fix, command, folder, _npm_cause, PATH=path)
        modules = folder / "node_modules"
        watched = (
            "*/package.json",
            "@*/*/package.json",
            "promptfoo/dist/src/main.js",
            "promptfoo/dist/src/python/*.py",
        )
        return [file for pattern in watched for file in modules.glob(pattern)], {}

    def make_bundle(folder: Path) -> _Built:
        say("tuning the engine for this machine")
        fix = f"delete {home} and try again"
        deadline.run("bundling", fix, [node, JS_FOLDER / "bundle" / "build.mjs", packages, folder], folder)
        warm_up = Engine(node, folder).command("--help")
        if not deadline.run("starting it", fix, warm_up, folder, **quiet_environment(folder / "first-start")):
            raise InstallError(f"the engine was installed but does not start; {fix}")
        shutil.rmtree(folder / "first-start", ignore_errors=True)
        return list(folder.glob("*.mjs")), {}

    node_part, packages_part = Part(home, "node"), Part(home, "packages")
    node_folder, facts = node_part.read() or node_part.build(make_node)
    node = chosen_node(settings) or node_folder / facts["node"]
    packages, _ = packages_part.read() or packages_part.build(make_packages)
    bundle, _ = _bundle_part(packages).read() or _bundle_part(packages).build(make_bundle)
    say(f"the engine is ready in {home}")
    return Engine(node, bundle)


def _npm_cause(lines: list[str]) -> list[str]:
    """npm states the cause first and the path of its log last. Between them may be a stack or its usage text."""
    text = "\n".join(line for line in lines if not re.match(r"npm (http|warn|notice) |npm error( +at .*)?$", line))
    text = re.sub(r'(?s)(npm error Clean install a project\n)?npm error Usage:.*"npm help ci".*?(\n|$)', "", text)
    report = text.splitlines()
    if "Exit handler never called" in text:
        # All that npm 10 says when it cannot connect. Only its log of requests has the reason.
        failed = [line for line in lines if line.startswith("npm http") and " failed with " in line]
        report = [*failed[-1:], report[-1]] if failed else report
    # npm 10 logs a registry's password.
    return [re.sub(r"(?<=//)[^/\s]*@", "", line) for line in report[:-1][:11] + report[-1:]]


def quiet_environment(work_folder: Path) -> dict[str, str]:
    """Keeps the engine away from its vendor and from ~/.promptfoo."""
    switches = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")}
    return switches | {"PROMPTFOO_CONFIG_DIR": str(work_folder), "PROMPTFOO_LOG_DIR": str(work_folder / "logs")}
