"""The model libraries that can be traced, and what each needs."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from hajer.tracing.guard import warn_once
from hajer.tracing.models import anthropic_patch, openai_patch


class Vendor(NamedTuple):
    name: str
    lacks: Callable[[], str | None]
    install: Callable[[], None]

    def problem(self) -> str | None:
        lacking = self.lacks()
        return lacking and f"tracing {self.name} calls needs {lacking}; install Hajer with its `{self.name}` extra"

    def install_or_warn(self, _: ModuleType) -> None:
        if problem := self.problem():
            warn_once(problem)
        else:
            self.install()


def _openai_lacks() -> str | None:
    try:
        found = find_spec("opentelemetry.instrumentation.genai.openai")
    except ImportError:
        found = None
    return None if found else "opentelemetry-instrumentation-genai-openai"


def _anthropic_lacks() -> str | None:
    traces = hasattr(sys.modules["anthropic"].Anthropic, "open_telemetry")
    return None if traces else "anthropic 2.25 or newer"


VENDORS = (
    Vendor("openai", _openai_lacks, openai_patch.install),
    Vendor("anthropic", _anthropic_lacks, anthropic_patch.install),
)


def vendor_of(client: object) -> Vendor:
    packages = {kind.__module__.partition(".")[0] for kind in type(client).__mro__ if "with_options" in vars(kind)}
    for vendor in VENDORS:
        if vendor.name in packages and hasattr(client, "base_url"):
            return vendor
    if isinstance(client, type | ModuleType):
        given = f"the {'class' if isinstance(client, type) else 'module'} {client.__name__}"
    else:
        given = f"{type(client).__module__}.{type(client).__qualname__}".removeprefix("builtins.")
    raise TypeError(
        f"hajer.wrap() takes an OpenAI or Anthropic client, such as openai.OpenAI(), not {given};"
        " for a framework that makes its own clients, call hajer.instrument()"
    )
