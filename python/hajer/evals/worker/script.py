"""One call of a Python assertion, transform, prompt or hook.

Each call has a process of its own, as on promptfoo. It is forked from one that holds the script's libraries, and none
of the user's code, so nothing that one call does is seen by the next.
"""

from __future__ import annotations

import functools
import json
import os
import types
from typing import TYPE_CHECKING

from .effects import Effects
from .failures import check_breakpoints, describe
from .late_imports import LateImports
from .loading import forget_shadowed, load
from .template import Template

if TYPE_CHECKING:
    from hajer.protocol import Prepare, Reply, RunScript

    from .line import Line


def serve(line: Line, request: Prepare) -> None:
    with Effects(request["forksFor"]) as effects:
        pass  # The first calls show which libraries to import.
    late_imports = None
    if obstacle := effects.obstacle():
        line.send({"obstacle": obstacle})
    else:
        late_imports = LateImports(shares_leading=True)
        line = Template(effects, late_imports).fork_workers(line, {})
    if call := line.requests.readline():
        line.send(_run(json.loads(call)))
    if late_imports:
        late_imports.end_call()


def _run(request: RunScript) -> Reply:
    os.environ.update(request["variables"])
    try:
        forget_shadowed(os.path.dirname(request["script"]), set())
        function = functools.reduce(getattr, request["name"].split("."), load(request["script"]))
        result = function(*request["args"])
        if isinstance(result, types.CoroutineType):
            import asyncio

            result = asyncio.run(result)
        check_breakpoints()
    except BaseException as error:  # pytest.fail() and sys.exit() raise no Exception.
        return {"error": describe(error)}
    return {"data": result}
