"""`hajer.wrap` and `hajer.instrument`: a `gen_ai` span for each call of a model client.

Both patch the vendor's classes once, and a patch does nothing for a client that is not chosen. Where the span goes
is decided at each call, since a client is often wrapped before the application loads its .env or sets its provider.
"""

from typing import TypeVar

from hajer.tracing.guard import warn_once

C = TypeVar("C")


def wrap(client: C) -> C:
    """Trace this OpenAI or Anthropic client and its `with_options()` copies. Returns the same client.

    Raises TypeError for any other object, and ImportError when the vendor's extra is not installed.
    """
    from hajer.tracing.models import chosen, vendors

    vendor = vendors.vendor_of(client)
    if problem := vendor.problem():
        raise ImportError(problem)
    vendor.install()
    chosen.choose(client)
    return client


def instrument() -> None:
    """Trace every OpenAI and Anthropic client, whenever it is made. Neither library is imported for this."""
    from importlib.util import find_spec

    from hajer.tracing.models import chosen, imports, vendors

    chosen.choose_all()
    for vendor in vendors.VENDORS:
        imports.when_imported(vendor.name, vendor.install_or_warn)
    if not any(find_spec(vendor.name) for vendor in vendors.VENDORS):
        warn_once("instrument() found neither openai nor anthropic; install Hajer's `openai` or `anthropic` extra")
