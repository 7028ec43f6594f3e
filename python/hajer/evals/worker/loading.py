"""Importing the user's file."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any


def load(script: str) -> Any:
    """As the engine does, but registered by its name, as pickle and dataclasses need, unless that names another."""
    sys.path.insert(0, os.path.dirname(script))
    name, original = os.path.basename(script).rsplit(".", 1)[0], builtins.__import__
    spec = importlib.util.spec_from_file_location(name, script)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)

    def give_way() -> None:
        found = sys.modules.get(name) is module and importlib.machinery.PathFinder.find_spec(name)
        if found and found.origin != script:
            del sys.modules[name]

    def import_(wanted: str, *args: Any, **kwargs: Any) -> Any:
        if wanted.partition(".")[0] == name:
            give_way()
        return original(wanted, *args, **kwargs)

    builtins.__import__ = import_  # type: ignore[assignment]
    try:
        spec.loader.exec_module(module)
    finally:
        if builtins.__import__ is import_:
            builtins.__import__ = original
    give_way()
    return module


def forget_shadowed(folder: str, imported_for_hajer: set[str]) -> None:
    """The app's own `queue.py` is what it imports, as it would be if Hajer had not loaded the standard one first."""
    own = {name[:-3] if name.endswith(".py") else name for name in os.listdir(folder)}
    for name in own & sys.modules.keys() & {"random", *imported_for_hajer}:  # effects.py imports the first.
        found = importlib.machinery.PathFinder.find_spec(name, [folder])
        if found and found.loader and found.origin not in (None, getattr(sys.modules[name], "__file__", None)):
            for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[loaded]
