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
import warnings
from typing import TYPE_CHECKING, Any

from .late_imports import LateImports
from .libraries import new_modules
from .line import Line

if TYPE_CHECKING:
    from collections.abc import Iterator

    from hajer.protocol import Reply

    from .effects import Effects

_MOST_SUCCESSORS = 3


def fork() -> int:
    """Python warns of any thread, also one that its library starts again in the child."""
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


class Template:
    """To import more, it forks a successor, which takes over the address only if it can still be forked."""

    def __init__(self, effects: Effects) -> None:
        self._effects, self._host_id = effects, os.getppid()
        self._listener = socket.socket(socket.AF_UNIX)
        self.late_imports = LateImports()
        # By process id. The template keeps each line open, to say on it how the worker ended.
        self._workers: dict[int, Line] = {}
        self._successor, self._successors_left = 0, _MOST_SUCCESSORS

    def fork_workers(self, host: Line, loaded: Reply) -> Line:
        """Returns in each worker, with its line. The template itself ends when the host and its workers are done."""
        address = f"\0hajer-{os.urandom(16).hex()}".ljust(107, "-")
        self._listener.bind(address)
        self._listener.listen(1024)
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
        self.late_imports.report()
        line.send({"pid": os.getpid()})
        return line

    def _serve(self, host: Line, signals: socket.socket) -> Line | None:
        """Returns only in a fork: a worker's line, or None in a successor."""
        new_modules()
        gc.freeze()  # A collection would write to every page, and each worker would then need its own.
        sources: list[Any] = [host.requests, signals]
        while host.requests in sources or self._workers or self._successor:
            ready = select.select(sources if self._successor else [*sources, self._listener], [], [])[0]
            if signals in ready:
                signals.recv(4096)
                self._reap()
            if self._listener not in ready:
                sources = [each for each in sources if each is signals or each not in ready]
            elif self._successors_left and self.late_imports.has_news():
                self._successors_left -= 1
                with contextlib.suppress(OSError):
                    if not (pid := fork()):
                        return None
                    self._successor, self._successors_left = pid, 0
            elif line := self._accept():
                return line
        os._exit(0)  # The app's exit handlers are for its workers to run.

    def _import_more(self) -> None:
        with contextlib.suppress(BaseException):
            with self._effects:
                self.late_imports.catch_up()
            if not self._effects.obstacle():
                return
        os._exit(0)

    def _accept(self) -> Line | None:
        with self._listener.accept()[0] as connection:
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
            self.late_imports.first_fork = self.late_imports.first_fork or pid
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
