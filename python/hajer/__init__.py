"""Declare an agent's workflows, components and tools, and grade its evals on their traces."""

from hajer._version import __version__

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

# Nothing loads until it is used, not even `typing`: the command cannot take a Ctrl-C quietly until this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hajer import evals
    from hajer.tracing.ambient import session, user
    from hajer.tracing.declarations import component, tool, workflow
    from hajer.tracing.emitter import flush
    from hajer.tracing.instrumentation import instrument
    from hajer.tracing.models import wrap
    from hajer.tracing.ownership import service
else:
    _HOMES = {
        **dict.fromkeys(("session", "user"), "ambient"),
        **dict.fromkeys(("component", "tool", "workflow"), "declarations"),
        "flush": "emitter",
        "instrument": "instrumentation",
        "wrap": "models",
        "service": "ownership",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "evals":
            return import_module("hajer.evals")
        if name not in _HOMES:
            raise AttributeError(f"module 'hajer' has no attribute {name!r}")
        # All at once, so that none is first loaded in the middle of a request.
        for key, home in _HOMES.items():
            globals().setdefault(key, getattr(import_module(f"hajer.tracing.{home}"), key))
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
