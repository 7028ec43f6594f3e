"""--watch: the whole command again, with new workers, whenever the project changes."""

import queue
import threading
from pathlib import Path

import watchfiles

from hajer.errors import HajerError
from hajer.project.manifest import project_root
from hajer.runner.command import evaluate
from hajer.runner.console import Console
from hajer.runner.request import Request
from hajer.runner.signals import Interrupts
from hajer.settings import Settings

# During a run only these count as edits. An app that writes a log or a database would otherwise rerun for ever.
_SOURCES = (".py", ".js", ".mjs", ".cjs", ".ts", ".yaml", ".yml")


def watch(request: Request, settings: Settings, interrupts: Interrupts) -> int:
    """Ends only on a signal."""
    console, project = Console(), project_root(Path.cwd())
    outside = {Path(config).resolve().parent for config in request.configs}
    folders = [project, *(folder for folder in outside if folder.is_dir() and not folder.is_relative_to(project))]
    written = {Path(settings.cache_dir), *map(Path, filter(None, [request.payload_out]))}
    changes: queue.SimpleQueue[Path] = queue.SimpleQueue()
    stop = threading.Event()

    def listen() -> None:
        for batch in watchfiles.watch(*folders, stop_event=stop, ignore_permission_denied=True, step=20):
            for _, name in batch:
                changes.put(Path(name))

    def next_change(seconds: float) -> Path | None:
        """The next file that the command did not write itself."""
        try:
            while True:
                file = changes.get(timeout=seconds)
                ours = any(file.is_relative_to(each.resolve()) for each in written)
                if not (ours or file.suffix == ".tmp" or file.is_dir()):
                    return file
        except queue.Empty:
            return None

    listener = threading.Thread(target=listen)
    listener.start()
    try:
        while True:
            try:
                evaluate(request, settings, interrupts, written)
            except HajerError as error:
                console.say(f"error: {error}")
            if interrupts.exit_code:
                return interrupts.exit_code
            during = list(iter(lambda: next_change(0.2), None))
            changed = next((file for file in during if file.suffix in _SOURCES), None)
            if not changed:
                console.say(f"watching {project} for changes; Ctrl-C ends")
            while not changed:
                changed = next_change(0.5)
            while next_change(0.1):
                continue
            console.say(f"{changed.name} changed; running again")
    finally:
        stop.set()
        listener.join()
