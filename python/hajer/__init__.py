"""Declare an agent's workflows, components and tools, and grade its evals on their traces."""

from typing import TYPE_CHECKING

from hajer._version import __version__
from hajer.tracing.ambient import session, user
from hajer.tracing.declarations import component, tool, workflow
from hajer.tracing.emitter import flush
from hajer.tracing.instrumentation import instrument
from hajer.tracing.models import wrap
from hajer.tracing.ownership import service

__all__ = [
    "__version__",
    "component",
    "evals",
    "flush",
    "instrument",
    "service",
    "session",
    "tool",
    "user",
    "workflow",
    "wrap",
]

if TYPE_CHECKING:
    from hajer import evals
else:

    def __getattr__(name: str) -> object:
        if name != "evals":
            raise AttributeError(f"module 'hajer' has no attribute {name!r}")
        import hajer.evals

        return hajer.evals
