"""Ctrl-C and SIGTERM."""

import contextlib
import signal
from collections.abc import Callable, Iterator


class Interrupts:
    """A signal ends the command at once, except inside `deferred`."""

    def __init__(self) -> None:
        self.exit_code: int | None = None
        self._on_signal: Callable[[], None] | None = None
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            # One that is ignored, as under nohup, stays so.
            if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                signal.signal(getattr(signal, name), self._handle)

    @contextlib.contextmanager
    def deferred(self, on_signal: Callable[[], None]) -> Iterator[None]:
        """For the time in which finished rows would be lost."""
        self._on_signal = on_signal
        try:
            yield
        finally:
            self._on_signal = None

    def _handle(self, number: int, _frame: object) -> None:
        self.exit_code = self.exit_code or 128 + number
        if self._on_signal is None:
            raise SystemExit(self.exit_code)
        self._on_signal()
