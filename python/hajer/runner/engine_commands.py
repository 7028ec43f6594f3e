"""--install-only and --engine-help."""

import subprocess
import tempfile
from pathlib import Path

from hajer.engine import pin
from hajer.engine.flags import REFUSED
from hajer.engine.install import ensure_engine, forget_damage, installed_engine, quiet_environment
from hajer.engine.processes import environment_without_key
from hajer.runner.console import Console
from hajer.settings import Settings


def install(settings: Settings) -> str:
    console = Console()
    if installed_engine(settings) and forget_damage(settings):
        console.say("the engine's files are damaged; repairing them")
    engine = ensure_engine(settings, console.say)
    return f"hajer eval: promptfoo {pin.version()} is installed, and runs on {engine.node}"


def engine_help(settings: Settings) -> str:
    engine = ensure_engine(settings, Console().say)
    with tempfile.TemporaryDirectory() as folder:
        environment = environment_without_key() | quiet_environment(Path(folder))
        shown = subprocess.run(engine.command("--help"), cwd=folder, env=environment, capture_output=True)
    refusals = "".join(f"\n  {flag}: {reason}" for flag, reason in REFUSED.items())
    return f"{shown.stdout.decode(errors='replace')}\nHajer refuses these:{refusals}"
