"""A process that has done the importing, and forks a worker for each connection of the host."""

from __future__ import annotations

import contextlib
import gc
import os
import select
import signal
import socket
import struct
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any

from .libraries import new_modules
from .line import Line

if TYPE_CHECKING:
    from collections.abc import Iterator

    from hajer.protocol import Reply

    from .effects import Effects
    from .late_imports import LateImports

_MOST_SUCCESSORS = 3
# Forks wait this long for a successor, whose import may never end.
_PATIENCE_SECONDS = 1


def fork() -> int:
    """Python warns of any thread, also one that its library starts again in the child."""
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


class Template:
    """To import more, it forks a successor, which takes over the address only if it can still be forked."""

    def __init__(self, effects: Effects, late_imports: LateImports) -> None:
        self._effects, self._host_id = effects, os.getppid()
        self._listener = socket.socket(socket.AF_UNIX)
        self._late_imports = late_imports
        # By process id. The template keeps each line open, to say on it how the worker ended.
        self._workers: dict[int, Line] = {}
        self._successor, self._successors_left = 0, _MOST_SUCCESSORS
        # This process's end of a pipe that the successor closes once it has imported.
        self._importing: int | None = None
        self._patient_until = 0.0

    def fork_workers(self, host: Line, loaded: Reply) -> Line:
        """Returns in each worker, with its line. The template itself ends when the host and its workers are done."""
        address = f"\0hajer-{os.urandom(16).hex()}".ljust(107, "-")
        self._listener.bind(address)
        self._listener.listen(1024)
        self._listener.setblocking(False)
        host.send({**loaded, "address": address, "reads": sorted(self._effects.reads)})
        while True:
            with _child_signals() as signals:
                line = self._serve(host, signals)
            while self._workers:
                self._workers.popitem()[1].close()
            if line:
                break
            self._import_more()
        self._listener.close()
        host.close()
        self._effects.reseed()
        self._late_imports.report()
        line.send({"pid": os.getpid()})
        return line

    def _serve(self, host: Line, signals: socket.socket) -> Line | None:
        """Returns only in a fork: a worker's line, or None in a successor."""
        new_modules()
        gc.freeze()  # A collection would write to every page, and each worker would then need its own.
        hosts = [host.requests]
        while hosts or self._workers or (self._successor and self._importing is None):
            pipes = [] if self._importing is None else [self._importing]
            wait = max(0, self._patient_until - time.monotonic()) if pipes else 0
            listens = not wait if pipes else not self._successor
            sources: list[Any] = [signals, *hosts, *pipes, *[self._listener] * listens]
            ready = select.select(sources, [], [], wait or None)[0]
            if signals in ready:
                signals.recv(4096)
                self._reap()
            if self._importing in ready:
                self._close_pipe()
            elif self._listener not in ready:
                hosts = [each for each in hosts if each not in ready]
            elif self._successors_left and self._late_imports.has_news():
                if self._fork_successor():
                    return None
            elif line := self._accept():
                self._close_pipe()
                return line
        if self._successor:
            os.kill(self._successor, signal.SIGKILL)
        os._exit(0)  # The app's exit handlers are for its workers to run.

    def _fork_successor(self) -> bool:
        """Returns true in the successor. This process gets no second one."""
        left, self._successors_left = self._successors_left - 1, 0
        with contextlib.suppress(OSError):
            ends = os.pipe()
            self._successor = fork()
            self._importing, other = ends if self._successor else ends[::-1]
            os.close(other)
            self._patient_until = time.monotonic() + _PATIENCE_SECONDS
            self._successors_left = 0 if self._successor else left
            return not self._successor
        return False

    def _import_more(self) -> None:
        with contextlib.suppress(BaseException):
            with self._effects:
                self._late_imports.catch_up()
            if not self._effects.obstacle():
                return self._close_pipe()
        os._exit(0)

    def _close_pipe(self) -> None:
        if self._importing is not None:
            os.close(self._importing)
        self._importing = None

    def _accept(self) -> Line | None:
        try:
            connection = self._listener.accept()[0]
        except BlockingIOError:
            return None  # A successor that has just become ready took it.
        with connection:
            # Any local process can connect to such an address.
            peer = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            if peer != self._host_id:
                return None
            connection.setblocking(True)
            line = Line(os.fdopen(os.dup(connection.fileno()), "rb"), os.fdopen(os.dup(connection.fileno()), "wb"))
        try:
            pid = fork()
        except OSError as error:
            _end(line, f"could not start: {error.strerror}; lower -j")
            return None
        if pid:
            self._workers[pid] = line
            self._late_imports.first_fork = self._late_imports.first_fork or pid
        return None if pid else line

    def _reap(self) -> None:
        while (self._workers or self._successor) and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            how = f"exit code {os.WEXITSTATUS(status)}" if os.WIFEXITED(status) else f"signal {_signal(status)}"
            if pid in self._workers:
                _end(self._workers.pop(pid), f"crashed ({how})")
            elif pid == self._successor:
                self._successor = 0


@contextlib.contextmanager
def _child_signals() -> Iterator[socket.socket]:
    """A socket that is readable once a child has ended."""
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    wakeup = signal.set_wakeup_fd(waker.fileno())
    with woken, waker:
        yield woken
        signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGCHLD, handler or signal.SIG_DFL)


def _signal(status: int) -> object:
    with contextlib.suppress(ValueError):
        return signal.Signals(os.WTERMSIG(status)).name
    return os.WTERMSIG(status)


def _end(line: Line, how: str) -> None:
    with contextlib.suppress(OSError):
        line.send({"ended": how})
    with contextlib.suppress(OSError):
        line.close()
