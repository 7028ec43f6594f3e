"""From the first message of the host to the process's end."""

from __future__ import annotations

import atexit
import contextlib
import gc
import json
import os
import sys
import threading
from typing import Any

from .failures import refuse_breakpoints
from .libraries import OWN_MODULES, compile_only_libraries, new_modules
from .line import take_standard_streams

_NO_REPLAY = "--record and --replay need Python 3.11 or newer, and one that reads PYTHONPATH; use another"


def main(writes_no_bytecode: bool) -> None:
    flags, sys.argv[1:] = sys.argv[1:], []  # An app may parse its command line on import.
    line = take_standard_streams(debugs="--debug" in flags)
    _withhold_key()
    if writes_no_bytecode:
        compile_only_libraries()
    if "--debug" not in flags:
        refuse_breakpoints()
    if "--scripts" in flags:
        from .script import serve
    else:
        from .provider import Provider

        serve = Provider().serve  # type: ignore[assignment]
    with contextlib.suppress(KeyboardInterrupt, ConnectionError):
        if first := line.requests.readline():
            request = json.loads(first)
            # A spare worker started before the engine had read .env and run the suite's hooks.
            for name, text in request.get("changes", {}).items():
                if text is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = text
            if "HAJER_EVAL_REPLAY" in os.environ and "hajer.evals.replay.clients" not in sys.modules:
                line.send({"error": _NO_REPLAY})
            else:
                serve(line, request)
    _leave()


def _withhold_key() -> None:
    """The app's own `load_dotenv()` would bring it back."""
    kind = type(os.environ)

    def set_variable(environment: Any, name: str, value: str) -> None:
        if name.upper() != "HAJER_API_KEY":
            kind.__setitem__(environment, name, value)

    os.environ.__class__ = type(kind.__name__, (kind,), {"__setitem__": set_variable})


def _leave() -> None:
    """As a process of `multiprocessing` ends. Taking a framework's modules apart costs more than many tests do."""
    with contextlib.suppress(AttributeError, OSError):
        threading._shutdown()  # type: ignore[attr-defined]  # noqa: SLF001
        atexit._run_exitfuncs()  # noqa: SLF001
        # So that the objects of the user's own modules are finalized.
        new_modules()
        for name in OWN_MODULES:
            sys.modules.pop(name, None)
        gc.collect()
        sys.stdout.flush()
        sys.stderr.flush()
        # A file that the app left open may have writes that only the usual end flushes.
        if not any(os.path.isfile(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd")):
            os._exit(0)
    gc.unfreeze()
