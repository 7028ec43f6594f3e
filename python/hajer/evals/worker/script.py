"""One call of a Python assertion, transform, prompt or hook.

Each call has a process of its own, as on promptfoo. It is forked from one that holds the script's libraries, and none
of the user's code, so nothing that one call does is seen by the next.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import os
import sys
import types
from typing import TYPE_CHECKING

from .effects import Effects
from .failures import check_breakpoints, describe
from .libraries import is_library
from .loading import forget_shadowed, load
from .template import Template

if TYPE_CHECKING:
    from hajer.protocol import Preload, Reply, RunScript

    from .line import Line

_CHANGES = frozenset({"os.putenv", "os.unsetenv", "os.chdir"})


def serve(line: Line, request: Preload) -> None:
    before = set(sys.modules)
    with Effects(request["forksFor"]) as effects:
        for name in request["libraries"]:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    is_pure = all(is_library(sys.modules[name]) for name in set(sys.modules) - before)
    if obstacle := effects.obstacle() if is_pure else "a library imports the user's code":
        line.send({"obstacle": obstacle})
    else:
        line = Template(effects).fork_workers(line, {})
    if call := line.requests.readline():
        line.send(_run(json.loads(call), request["libraries"]))


def _run(request: RunScript, preloaded: list[str]) -> Reply:
    os.environ.update(request["variables"])
    before, path, changes = set(sys.modules), list(sys.path), []
    sys.addaudithook(lambda event, _: changes.append(event) if event in _CHANGES else None)
    try:
        forget_shadowed(os.path.dirname(request["script"]), set(preloaded))
        function = functools.reduce(getattr, request["name"].split("."), load(request["script"]))
        result = function(*request["args"])
        if isinstance(result, types.CoroutineType):
            import asyncio

            result = asyncio.run(result)
        check_breakpoints()
    except BaseException as error:  # pytest.fail() and sys.exit() raise no Exception.
        return {"error": describe(error)}
    libraries = [name for name, module in list(sys.modules.items()) if name not in before and is_library(module)]
    # A library reads its settings on import, so one that the script may have changed must be imported by the script.
    return {"data": result, "libraries": [] if changes or sys.path[1:] != path else libraries}
