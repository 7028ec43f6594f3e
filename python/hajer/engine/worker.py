"""A provider's process. The engine runs this file with the provider's Python, which may be old or lack Hajer.

Requests arrive on standard input and replies leave on standard output, a line of JSON each.
"""

from __future__ import annotations

import os
import sys

if __name__ == "__main__" and sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
    del sys.path[0]  # Modules beside this file would shadow the app's.

import asyncio
import contextlib
import importlib.util
import inspect
import json
import time
import traceback
from typing import Any, Callable  # noqa: UP035

_MARK = b"\n\x1ehajer "


class _Calls:
    def __init__(self, wrapper: Any, module: Any, begin_trace: Any, worker_id: str) -> None:
        self._wrapper, self._module, self._begin_trace, self._id = wrapper, module, begin_trace, worker_id
        self._loop: asyncio.AbstractEventLoop | None = None

    def serve(self, name: str, args: list[Any], watchful: bool) -> dict[str, Any]:
        """`watchful` is false where no test reads a trace, so that work left running need not be waited for."""
        report = {"worker": self._id, "startNs": str(time.time_ns())}
        end_trace = self._begin_trace(args[2] if len(args) > 2 else None) if self._begin_trace else None
        start = time.perf_counter()
        try:
            reply = {"data": self._call(name, args)}
        except (Exception, asyncio.CancelledError) as error:
            reply = {"error": _describe(error)}
        seconds = time.perf_counter() - start
        seen = end_trace(watchful) if end_trace else {}
        seconds -= seen.pop("sendingSeconds", 0)
        return {**reply, "seconds": max(seconds, 0), "report": {**report, "endNs": str(time.time_ns()), **seen}}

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

        return self._wrapper._traced_call(once, args, name)

    def _run(self, awaitable: Any) -> Any:
        """One loop for all calls, since a module-level async client is tied to the first loop that uses it."""
        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(awaitable)


def _describe(error: BaseException) -> str:
    """The cause first, then the frames of the user's own code."""
    here = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
    hidden = (f'  File "{here}', '  File "<frozen ', f'  File "{os.path.dirname(asyncio.__file__)}')
    parts = traceback.format_exception(type(error), error, error.__traceback__)
    kept = [part for part in parts if not part.startswith(hidden) and "persistent_wrapper.py" not in part]
    return kept[-1] + "".join(kept[:-1]).rstrip() if not isinstance(error, SyntaxError) else "".join(kept[1:]).strip()


def _load(script: str) -> Any:
    """As the engine does, but registered by name, so that its functions can be pickled for a process pool."""
    sys.path.insert(0, os.path.dirname(script))
    spec = importlib.util.spec_from_file_location(os.path.basename(script).rsplit(".", 1)[0], script)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return module


def _start_tracing() -> Any:
    # Libraries may keep their compiled files. The user's tree gets none.
    unwritten, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        from hajer.evals.calls import start_worker

        return start_worker()
    except (ImportError, SyntaxError):
        return None
    finally:
        sys.dont_write_bytecode = unwritten


def _take_standard_streams() -> tuple[Any, Callable[[object], None]]:
    """Whatever the app prints goes to the engine's log, and it reads nothing."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]

    def send(reply: object) -> None:
        replies.write(_MARK + json.dumps(reply, allow_nan=False).encode() + b"\n")
        replies.flush()

    return requests, send


def main() -> None:
    requests, send = _take_standard_streams()
    # Any OpenTelemetry SDK in a child process puts this on its spans, which tells the receiver whose they are.
    worker_id = os.urandom(8).hex()
    inherited = os.environ.get("OTEL_RESOURCE_ATTRIBUTES")
    os.environ["OTEL_RESOURCE_ATTRIBUTES"] = ",".join(filter(None, [inherited, f"hajer.eval.worker={worker_id}"]))
    begin_trace = _start_tracing()
    line = requests.readline()
    if not line:
        return
    load = json.loads(line)
    # A spare worker started before the engine had read .env and run the suite's hooks.
    for name, text in load["changes"].items():
        if text is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = text
    try:
        sys.path.insert(0, load["wrapperFolder"])
        wrapper = __import__("persistent_wrapper")
        calls = _Calls(wrapper, _load(load["script"]), begin_trace, worker_id)
    except (Exception, SystemExit) as error:
        send({"error": _describe(error)})
        return
    send({})
    for line in requests:
        reply = calls.serve(**json.loads(line))
        try:
            send(reply)
        except (TypeError, ValueError, RecursionError) as error:
            del reply["data"]
            send({**reply, "error": f"the provider's result is not JSON ({error}); return plain values"})


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        main()
