"""Child processes: each is told where the receiver is and whose it is, whatever environment the app gives it."""

import contextlib
import inspect
import os
import subprocess
from collections.abc import Mapping
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import CHILD, Work, current_owner, note_input_to
from hajer.protocol import CHILD_ORIGIN, HAS_STUBS, REPLAY, REPLAY_SITE, Origin, exporter_variables
from hajer.tracing.ownership import WORK

_RESOURCE = "OTEL_RESOURCE_ATTRIBUTES"
_POPEN = inspect.signature(subprocess.Popen.__init__)


class Children:
    def __init__(self, worker: str) -> None:
        self.worker = worker
        # Read now: the app may yet load a .env over them.
        self._ours = {name: os.environ[name] for name in ("HAJER_EVAL_RUN_ID", "HAJER_OTLP_ENDPOINT")}
        self._replays = REPLAY in os.environ
        # By its descriptor, each pipe to a child's input, and that child.
        self._pipes: dict[int, tuple[Any, Work]] = {}
        around(subprocess.Popen, "__init__", self._open)
        around(os, "write", lambda write, descriptor, data: self._feed(descriptor) or write(descriptor, data))

    def restore_environment(self) -> None:
        """For a child that is not started through `subprocess`."""
        os.environ.update(self._variables(os.environ, Origin(self.worker)))

    def _variables(self, given: Mapping[str, Any], origin: Origin) -> dict[str, str]:
        pairs = [pair for pair in os.fsdecode(given.get(_RESOURCE, "")).split(",") if pair and CHILD_ORIGIN not in pair]
        path = [
            each for each in os.fsdecode(given.get("PYTHONPATH", "")).split(os.pathsep) if each not in ("", REPLAY_SITE)
        ]
        return (
            self._ours
            | ({REPLAY: "1", "PYTHONPATH": os.pathsep.join([REPLAY_SITE, *path])} if self._replays else {})
            | ({HAS_STUBS: "1"} if HAS_STUBS in os.environ else {})
            | {_RESOURCE: ",".join([*pairs, f"{CHILD_ORIGIN}={':'.join(origin)}"])}
        )

    def _open(self, start: Function, child: Any, /, *args: Any, **kwargs: Any) -> None:
        call, work = _POPEN.bind(child, *args, **kwargs), Work(CHILD, WORK.get())
        given = os.environ if call.arguments.get("env") is None else call.arguments["env"]
        env = {"PYTHONDONTWRITEBYTECODE": "1"} | {os.fsdecode(name): value for name, value in given.items()}
        env |= self._variables(env, work.origin(self.worker)) | exporter_variables(self._ours["HAJER_OTLP_ENDPOINT"])
        call.arguments["env"] = env
        work.start(lambda: start(*call.args, **call.kwargs), lambda _: _is_running(child))
        if pipe := child.stdin:
            self._pipes[descriptor := pipe.fileno()] = (pipe, work)
            around(pipe, "write writelines", lambda write, data: self._feed(descriptor) or write(data))

    def _feed(self, descriptor: int) -> Any:
        if (child := self._pipes.get(descriptor)) and not child[0].closed:
            note_input_to(child[1])
            if call := current_owner():
                call.report.reached_out = True


def has_children() -> bool:
    """Also those that a library started without the standard modules."""
    with contextlib.suppress(AttributeError, ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return True
    return False


def _is_running(child: subprocess.Popen[Any]) -> bool:
    """poll() would take the exit status, for which asyncio may be waiting."""
    if child.returncode is not None or not hasattr(os, "waitid"):
        return child.poll() is None
    with contextlib.suppress(ChildProcessError):
        return os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    return False
