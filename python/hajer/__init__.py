"""Declare an agent's workflows, components and tools, and grade its evals on their traces."""

from hajer._version import __version__
from hajer.tracing.ambient import session, user
from hajer.tracing.declarations import component, tool, workflow
from hajer.tracing.emitter import flush

__all__ = ["__version__", "component", "flush", "session", "tool", "user", "workflow"]
