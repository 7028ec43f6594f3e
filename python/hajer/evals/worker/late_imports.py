"""The libraries that forks import during a call. Their template imports them too, so that later forks need not."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import select
import sys
import time
import zlib
from typing import Any

from .importers import callers, is_a_librarys_own, is_leading, is_nested
from .libraries import are_installed, is_library, new_modules

# Other forks wait for the first call's imports until it ends, is idle for one poll, or imports nothing for all of them.
_POLL_SECONDS, _POLLS = 0.02, 10
_SET_PIPE_SIZE, _PIPE_BYTES = 1031, 1 << 20
# Hajer sets these for each worker and call.
_OURS = ("HAJER_", "OTEL_RESOURCE_ATTRIBUTES")


class LateImports:
    """A pipe from the forks to their template, and the finder that writes to it and finds nothing."""

    def __init__(self, *, shares_leading: bool) -> None:
        """Leading imports can be shared only where every fork runs the same function first."""
        import fcntl

        self._shares_leading = shares_leading
        self._source, self._sink = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with contextlib.suppress(OSError):
            fcntl.fcntl(self._sink, _SET_PIPE_SIZE, _PIPE_BYTES)
        self._seen: set[str] = set()
        self._news: list[list[Any]] = []
        self._unread, self._reports, self._waits = b"", False, True
        self.first_fork = 0
        sys.meta_path.insert(0, self)

    def report(self) -> None:
        """In a fork, for its first call."""
        self._reports = True

    def end_call(self) -> None:
        if self._reports and self._waits:
            self._write("")
        self._reports = False

    def find_spec(self, name: str, *_: object) -> None:
        # What a library takes from another module on import may be a mock for now.
        if not self._reports or name in self._seen or "unittest.mock" in sys.modules:
            return
        with contextlib.suppress(Exception):
            # Not for `importlib.util.find_spec`, which only asks whether a module exists.
            if (frame := sys._getframe(2)).f_code.co_name != "_find_and_load_unlocked":  # noqa: SLF001
                return
            self._seen.add(name)
            if is_nested(frames := callers(frame)):
                return
            if is_a_librarys_own(frames) or (self._shares_leading and is_leading(frames)):
                self._write(json.dumps([name, _settings(), sys.path]))

    def has_news(self) -> bool:
        while self.first_fork and not self._news and self._is_readable():
            *lines, self._unread = (self._unread + os.read(self._source, _PIPE_BYTES)).split(b"\n")
            with contextlib.suppress(ValueError, LookupError, TypeError):  # The app may have replaced `json.dumps`.
                reports = (json.loads(line) for line in reversed(lines) if line)
                self._news = [report for report in reports if report[0] not in self._seen]
            self._waits &= all(lines)
        return bool(self._news)

    def catch_up(self) -> None:
        """Raises if the result is not what a fork would have had from importing them itself."""
        new_modules()
        while self.has_news():
            name, settings, path = self._news.pop()
            # A library reads its settings on import, so one that the user's code configures is left to that code.
            if name not in self._seen and settings == _settings():
                own, sys.path[:] = sys.path[:], path
                if _is_a_librarys(name):
                    _import(name)
                if sys.path != path:
                    raise ImportError(f"{name} changes the path")
                sys.path[:] = own
            self._seen.add(name)
        imported = new_modules()
        if not all(map(is_library, imported.values())):
            raise ImportError("a library imports the user's code")
        if "pydantic.plugin._loader" in imported:
            sys.modules["pydantic"].TypeAdapter(int)  # The first schema reads every installed package's entry points.

    def _is_readable(self) -> bool:
        for _ in range(_POLLS if self._waits else 0):
            before = _cpu_seconds(self.first_fork)
            if select.select([self._source], [], [], _POLL_SECONDS)[0]:
                return True
            if _cpu_seconds(self.first_fork) - before < _POLL_SECONDS / 10:
                break
        self._waits = False
        return bool(select.select([self._source], [], [], 0)[0])

    def _write(self, line: str) -> None:
        """A longer line could mix with another fork's. What is not reported is only not imported early."""
        if len(line) < select.PIPE_BUF:
            with contextlib.suppress(OSError):
                os.writev(self._sink, [line.encode(), b"\n"])


def _cpu_seconds(process: int) -> float:
    with contextlib.suppress(OSError):
        return time.clock_gettime(~process << 3 | 2)  # The id that clock_getcpuclockid gives.
    return 0


def _settings() -> int:
    variables = sorted(pair for pair in os.environ.items() if not pair[0].startswith(_OURS))
    return zlib.crc32(ascii([os.getcwd(), variables]).encode())


def _import(name: str) -> None:
    """A lazy package may give a module's name to a function in it, but is never asked once that name is bound."""
    module, (package, _, child) = importlib.import_module(name), name.rpartition(".")
    if package and vars(parent := sys.modules[package]).get(child) is module:
        del vars(parent)[child]
        if getattr(parent, child, module) is not module:
            raise ImportError(f"{name} has two meanings")
        vars(parent)[child] = module


def _is_a_librarys(name: str) -> bool:
    package = name.rpartition(".")[0]
    if name in sys.modules or (package and not hasattr(sys.modules.get(package), "__path__")):
        return False
    if not (spec := importlib.util.find_spec(name)):
        return False
    return are_installed([spec.origin] if spec.has_location else spec.submodule_search_locations or ())
