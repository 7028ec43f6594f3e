"""A provider's worker: it imports the app, then serves one call at a time, or forks the workers that do."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import json
import os
import sys
import time
from typing import TYPE_CHECKING, Any

from .effects import Effects
from .failures import check_breakpoints, describe, forget_breakpoints
from .late_imports import LateImports
from .loading import forget_shadowed, load
from .template import Template

if TYPE_CHECKING:
    from collections.abc import Callable

    from hajer.evals.watched_calls import WatchedCalls
    from hajer.protocol import Invoke, Load, Reply

    from .line import Line

_NO_STUBS = "[E_STUB_UNKNOWN] stubs need Hajer, with its `evals` extra, in the provider's Python; install it there"


class Provider:
    """Made while the engine is still loading."""

    def __init__(self) -> None:
        before = set(sys.modules)
        self._watched = _start_tracing()
        self._imported_for_hajer = set(sys.modules) - before

    def serve(self, line: Line, request: Load) -> None:
        watched = self._watched
        try:
            if watched:
                watched.children.restore_environment()
            sys.path.insert(0, request["wrapperFolder"])
            with Effects(request["forksFor"]) as effects:
                wrapper = __import__("persistent_wrapper")
                forget_shadowed(os.path.dirname(request["script"]), self._imported_for_hajer)
                calls = _Calls(wrapper, load(request["script"]), watched)
        except (Exception, SystemExit) as error:
            line.send({"error": describe(error)})
            return
        if watched:
            watched.prepare_to_fork()
        if obstacle := effects.obstacle():
            line.send({"reports": watched is not None, "obstacle": obstacle})
        else:
            late_imports = LateImports(shares_leading=False)
            line = Template(effects, late_imports).fork_workers(line, {"reports": watched is not None})
            calls.answered = late_imports.end_call
            if watched:
                watched.become_a_worker()
        calls.serve(line)


def _start_tracing() -> WatchedCalls | None:
    try:
        from hajer.evals.watched_calls import watch_calls

        return watch_calls()
    except (ImportError, SyntaxError):
        return None


class _Calls:
    def __init__(
        self,
        wrapper: Any,
        module: Any,
        watched: WatchedCalls | None,
    ) -> None:
        self._wrapper, self._module, self._watched = wrapper, module, watched
        self._loop: asyncio.AbstractEventLoop | None = None
        self.answered: Callable[[], None] = lambda: None

    def serve(self, line: Line) -> None:
        read = line.requests.readline
        while request := self._watched.meanwhile(read) if self._watched else read():
            line.send(self._answer(json.loads(request), line))
            self.answered()

    def _answer(self, request: Invoke, line: Line) -> Reply:
        reply: Reply
        forget_breakpoints()
        os.environ.update(request["variables"])
        waiting: Reply = {"waiting": True}
        with self._watched.call(request, lambda: line.send(waiting)) if self._watched else contextlib.nullcontext():
            start = time.perf_counter()
            try:
                refusal = request["hasStubs"] and (
                    self._watched.why_unstubbable(request) if self._watched else _NO_STUBS
                )
                reply = {"data": {"error": refusal} if refusal else self._call(request["name"], request["args"])}
                check_breakpoints()
            except (Exception, asyncio.CancelledError) as error:
                reply = {"error": describe(error)}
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
