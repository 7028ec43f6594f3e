"""Child processes: each is told where the receiver is, whatever environment the app gives it."""

import os
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

from hajer.tracing.capture.leftovers import Leftovers
from hajer.tracing.capture.patch import around
from hajer.tracing.capture.registry import Registry
from hajer.tracing.capture.source import is_application_code

_PROCESS_EVENTS = frozenset({"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"})
_ENV_POSITION = 10
_FROM_ENV_ON = subprocess.Popen.__init__.__code__.co_varnames[1 + _ENV_POSITION :]
_RESOURCE = "OTEL_RESOURCE_ATTRIBUTES"


class Children:
    def __init__(self, registry: Registry, leftovers: Leftovers) -> None:
        self._registry, self._leftovers = registry, leftovers
        # Read now: the app may yet load a .env over them.
        self._ours = {name: os.environ[name] for name in ("HAJER_EVAL_RUN_ID", "HAJER_OTLP_ENDPOINT")}
        self._worker = [pair for pair in os.environ.get(_RESOURCE, "").split(",") if pair.startswith("hajer.eval.")]
        self._alive: list[Callable[[], object]] = []
        around(subprocess.Popen, "__init__")(self._open)
        around(BaseProcess, "start")(self._start)
        sys.addaudithook(self._audit)

    def any_alive(self) -> bool:
        self._alive = [is_alive for is_alive in self._alive if is_alive()]
        return bool(self._alive)

    def restore_environment(self) -> None:
        os.environ.update(self._variables(os.environ.get(_RESOURCE, "")))

    def _variables(self, resource: str) -> dict[str, str]:
        pairs = [pair for pair in resource.split(",") if pair and pair not in self._worker] + self._worker
        return self._ours | ({_RESOURCE: ",".join(pairs)} if pairs else {})

    def _keep(self, is_alive: Callable[[], object], is_job: Callable[[], object]) -> None:
        """A job should end with its test. A pool's worker, or a server that is fed through a pipe, need not."""
        if self._registry.in_worker:
            self._alive.append(is_alive)
            self._leftovers.note(lambda: is_job() and is_alive(), "a child process")

    def _open(self, start: Callable[..., None], process: Any, /, *args: Any, **kwargs: Any) -> None:
        args, kwargs = args[:_ENV_POSITION], dict(zip(_FROM_ENV_ON, args[_ENV_POSITION:], strict=False)) | kwargs
        given = os.environ if kwargs.get("env") is None else kwargs["env"]
        environment = {os.fsdecode(name): value for name, value in given.items()}
        receiver = self._ours["HAJER_OTLP_ENDPOINT"]
        exporter = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver,
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver}/v1/traces",
            "OTEL_BSP_SCHEDULE_DELAY": os.environ.get("OTEL_BSP_SCHEDULE_DELAY", "50"),
        }
        ours = self._variables(os.fsdecode(environment.get(_RESOURCE, ""))) | exporter
        start(process, *args, **kwargs | {"env": {"PYTHONDONTWRITEBYTECODE": "1"} | environment | ours})
        self._keep(lambda: process.poll() is None, lambda: process.stdin is None or process.stdin.closed)

    def _start(self, start: Callable[..., None], process: Any) -> None:
        run = getattr(process, "_target", None) or process.run
        code = getattr(run, "__code__", None)
        is_job = code is None or is_application_code(code.co_filename, run.__module__ or "")
        self.restore_environment()
        start(process)
        self._keep(lambda: not process._closed and process.is_alive(), lambda: is_job)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # The model SDKs run uname for their headers, through the platform module.
        if event in _PROCESS_EVENTS and arguments[:1] != ("uname",):
            for binding in self._registry.concerned():
                binding.escaped = True
