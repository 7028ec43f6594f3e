"""A provider's process. The engine runs this file with the provider's Python, which may be old or lack Hajer.

Requests arrive on standard input and replies leave on standard output, a line of JSON each: see hajer/protocol.py.
"""

from __future__ import annotations

import os
import sys

if __name__ == "__main__" and sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
    del sys.path[0]  # Modules beside this file would shadow the app's.

import asyncio
import builtins
import contextlib
import importlib.machinery
import importlib.util
import inspect
import json
import time
import traceback
from typing import TYPE_CHECKING, Any, Callable  # noqa: UP035

if TYPE_CHECKING:
    from hajer.evals.watched_calls import WatchedCalls
    from hajer.protocol import Invoke, Load, Reply

_MARK = b"\n\x1ehajer "
_NO_STUBS = "[E_STUB_UNKNOWN] stubs need Hajer, with its `evals` extra, in the provider's Python; install it there"


class _Calls:
    def __init__(self, wrapper: Any, module: Any, watched: WatchedCalls | None, send: Callable[[Reply], None]) -> None:
        self._wrapper, self._module, self._watched, self._send = wrapper, module, watched, send
        self._loop: asyncio.AbstractEventLoop | None = None

    def serve(self, request: Invoke) -> Reply:
        reply: Reply
        waiting: Reply = {"waiting": True}
        with self._watched.call(request, lambda: self._send(waiting)) if self._watched else contextlib.nullcontext():
            start = time.perf_counter()
            try:
                refusal = request["hasStubs"] and (
                    self._watched.why_unstubbable(request) if self._watched else _NO_STUBS
                )
                reply = {"data": {"error": refusal} if refusal else self._call(request["name"], request["args"])}
            except (Exception, asyncio.CancelledError) as error:
                reply = {"error": _describe(error)}
            reply["seconds"] = time.perf_counter() - start
        return reply

    def _call(self, name: str, args: list[Any]) -> Any:
        function = self._wrapper.get_callable(self._module, name)
        failures: list[Exception] = []

        def once(*args: Any) -> Any:
            # With PROMPTFOO_ENABLE_OTEL, the engine's wrapper calls a provider again when it raises.
            if failures:
                raise failures[0]
            try:
                result = function(*args)
                return self._run(result) if inspect.isawaitable(result) else result
            except Exception as error:
                failures.append(error)
                raise

        return self._wrapper._traced_call(once, args, name)  # noqa: SLF001  The engine is pinned.

    def _run(self, awaitable: Any) -> Any:
        """One loop for all calls, since a module-level async client is tied to the first loop that uses it."""
        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)

        async def call() -> Any:
            return await awaitable

        # Not through create_task, which would make the call itself count as work that the call started.
        return self._loop.run_until_complete(asyncio.Task(call(), loop=self._loop))


def _describe(error: BaseException) -> str:
    """The cause first, then the frames of the user's own code."""
    here = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
    hidden = (f'  File "{here}', '  File "<frozen ', f'  File "{os.path.dirname(asyncio.__file__)}')
    parts = traceback.format_exception(type(error), error, error.__traceback__)
    kept = [part for part in parts if not part.startswith(hidden) and "persistent_wrapper.py" not in part]
    return kept[-1] + "".join(kept[:-1]).rstrip() if not isinstance(error, SyntaxError) else "".join(kept[1:]).strip()


def _load(script: str) -> Any:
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


def _forget_shadowed(folder: str, imported_for_hajer: set[str]) -> None:
    """The app's own `queue.py` is what it imports, as it would be if Hajer had not loaded the standard one first."""
    own = {name[:-3] if name.endswith(".py") else name for name in os.listdir(folder)} & imported_for_hajer
    for name in own:
        found = importlib.machinery.PathFinder.find_spec(name, [folder])
        if found and found.loader and found.origin not in (None, getattr(sys.modules[name], "__file__", None)):
            for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[loaded]


def _start_tracing() -> WatchedCalls | None:
    # Libraries may keep their compiled files. The user's tree gets none.
    unwritten, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        from hajer.evals.watched_calls import watch_calls

        return watch_calls()
    except (ImportError, SyntaxError):
        return None
    finally:
        sys.dont_write_bytecode = unwritten


def _take_standard_streams() -> tuple[Any, Callable[[Reply], None]]:
    """Whatever the app prints goes to the engine's log, and it reads nothing."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]

    def send(reply: Reply) -> None:
        replies.write(_MARK + json.dumps(reply, allow_nan=False).encode() + b"\n")
        replies.flush()

    return requests, send


def main() -> None:
    requests, send = _take_standard_streams()
    before = set(sys.modules)
    watched = _start_tracing()
    line = requests.readline()
    if not line:
        return
    load: Load = json.loads(line)
    # A spare worker started before the engine had read .env and run the suite's hooks.
    for name, text in load["changes"].items():
        if text is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = text
    try:
        imported_for_hajer = set(sys.modules) - before
        if watched:
            watched.children.restore_environment()
        sys.path.insert(0, load["wrapperFolder"])
        wrapper = __import__("persistent_wrapper")
        _forget_shadowed(os.path.dirname(load["script"]), imported_for_hajer)
        calls = _Calls(wrapper, _load(load["script"]), watched, send)
    except (Exception, SystemExit) as error:
        send({"error": _describe(error)})
        return
    send({"reports": watched is not None})
    while line := watched.meanwhile(requests.readline) if watched else requests.readline():
        reply = calls.serve(json.loads(line))
        try:
            send(reply)
        except (TypeError, ValueError, RecursionError) as error:
            del reply["data"]
            send({**reply, "error": f"the provider's result is not JSON ({error}); return plain values"})


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        main()
