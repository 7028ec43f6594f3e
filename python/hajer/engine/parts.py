"""A part of an install: a folder that counts only once its marker, written last, says what the folder holds.

Each attempt builds in a new folder, so the stray children of a killed install cannot spoil the next one.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hajer.files import write_atomically

_INVENTORY = ".inventory.json"


class Part(NamedTuple):
    home: Path
    name: str

    def read(self) -> tuple[Path, dict[str, Any]] | None:
        """The folder and its facts, if the files that the marker watches are there at their size."""
        try:
            marker = json.loads((self.home / f"{self.name}.json").read_bytes())
            folder = self.home / marker["folder"]
            return (folder, marker["facts"]) if _sizes(folder, marker["watch"]) == marker["watch"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def build(self, make: Callable[[Path], tuple[Iterable[Path], dict[str, Any]]]) -> tuple[Path, dict[str, Any]]:
        """`make` fills a new folder, and returns the files to check on every run and any facts to keep."""
        self.forget()
        for old in self.home.glob(f"{self.name}-*"):
            shutil.rmtree(old, ignore_errors=True)
        folder = self.home / f"{self.name}-{os.urandom(3).hex()}"
        folder.mkdir(parents=True)
        try:
            watched, facts = make(folder)
            names = [str(file.relative_to(folder) if file.is_relative_to(folder) else file) for file in watched]
            write_atomically(folder / _INVENTORY, json.dumps(_sizes(folder, _files_in(folder))).encode())
            marker = {"folder": folder.name, "watch": _sizes(folder, names), "facts": facts}
            write_atomically(self.home / f"{self.name}.json", json.dumps(marker).encode())
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder, facts

    def is_whole(self) -> bool:
        """Looks at every file, which takes too long to do on every run."""
        try:
            folder, _ = self.read() or (None, None)
            inventory = json.loads((folder / _INVENTORY).read_bytes()) if folder else None
            return folder is not None and _sizes(folder, inventory or ()) == inventory
        except (OSError, ValueError):
            return False

    def forget(self) -> None:
        (self.home / f"{self.name}.json").unlink(missing_ok=True)


def _sizes(folder: Path, names: Iterable[str]) -> dict[str, int]:
    base = str(folder)
    return {name: os.stat(os.path.join(base, name)).st_size for name in names}


def _files_in(folder: Path) -> Iterable[str]:
    for parent, folders, files in os.walk(folder):
        if parent == str(folder) and "compiled" in folders:
            folders.remove("compiled")  # Node checks and renews its own cache.
        prefix = os.path.relpath(parent, folder)
        yield from (os.path.join(prefix, name) for name in files if not os.path.islink(os.path.join(parent, name)))
