"""`hajer.service`, and the variable through which work inherits its test under `hajer eval`."""

from contextvars import ContextVar
from typing import Any

from hajer.tracing.guard import Block

# An `evals.capture.work.Work`. In production it is always None.
WORK: ContextVar[Any] = ContextVar("hajer_work", default=None)
# Where declared functions live. Such a package is the application's, even if it is installed among the libraries.
DECLARING_PACKAGES: set[str] = set()


class service(Block):
    """Threads, tasks, timers and processes started inside the block belong to no test, as if started at import.

    For what an application starts on first use and never ends. It does nothing outside `hajer eval`.
    """

    def __enter__(self) -> None:
        self._outer = WORK.get()
        WORK.set(None)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        WORK.set(self._outer)
