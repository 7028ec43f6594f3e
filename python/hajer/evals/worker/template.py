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

from .line import Line

if TYPE_CHECKING:
    from hajer.protocol import Reply

    from .effects import Effects


def fork() -> int:
    """Python warns of any thread, also one that its library starts again in the child."""
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


class Template:
    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._listener = socket.socket(socket.AF_UNIX)
        self._woken, self._waker = socket.socketpair()
        # By process id. The template keeps each line open, to say on it how the worker ended.
        self._workers: dict[int, Line] = {}

    def fork_workers(self, host: Line, loaded: Reply) -> Line:
        """Returns in each worker, with its line. The template itself ends when the host and its workers are done."""
        address = f"\0hajer-{os.urandom(16).hex()}".ljust(107, "-")
        self._listener.bind(address)
        self._listener.listen(1024)
        self._waker.setblocking(False)
        handler = signal.signal(signal.SIGCHLD, lambda *_: None)
        wakeup = signal.set_wakeup_fd(self._waker.fileno())
        gc.freeze()  # A collection would write to every page, and each worker would then need its own.
        host.send({**loaded, "address": address, "reads": sorted(self._effects.reads)})
        sources: list[Any] = [host.requests, self._woken, self._listener]
        while True:
            ready = select.select(sources, [], [])[0]
            if self._woken in ready:
                self._woken.recv(4096)
                self._reap()
            if self._listener in ready:
                if line := self._accept():
                    break
            elif host.requests in ready:
                sources.remove(host.requests)
            if not self._workers and host.requests not in sources:
                os._exit(0)  # The app's exit handlers are for its workers to run.
        signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGCHLD, handler or signal.SIG_DFL)
        for own in (self._listener, self._woken, self._waker):
            own.close()
        for other in (host, *self._workers.values()):
            other.close()
        self._effects.reseed()
        line.send({"pid": os.getpid()})
        return line

    def _accept(self) -> Line | None:
        with self._listener.accept()[0] as connection:
            # Any local process can connect to such an address.
            if struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] != os.getppid():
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
        return None if pid else line

    def _reap(self) -> None:
        while self._workers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            how = f"exit code {os.WEXITSTATUS(status)}" if os.WIFEXITED(status) else f"signal {_signal(status)}"
            if pid in self._workers:
                _end(self._workers.pop(pid), f"crashed ({how})")


def _signal(status: int) -> object:
    with contextlib.suppress(ValueError):
        return signal.Signals(os.WTERMSIG(status)).name
    return os.WTERMSIG(status)


def _end(line: Line, how: str) -> None:
    with contextlib.suppress(OSError):
        line.send({"ended": how})
    with contextlib.suppress(OSError):
        line.close()
