"""`hajer.wrap`: a `gen_ai` span for each call of a model client.

The vendor's classes are patched once, and a patch does nothing for a client that is not chosen. Where the span goes
is decided at each call, since a client is often wrapped before the application loads its .env or sets its provider.
"""

from typing import TypeVar

C = TypeVar("C")


def wrap(client: C) -> C:
    """Trace this OpenAI or Anthropic client and its `with_options()` copies. Returns the same client.

    Raises TypeError for any other object, and ImportError when the vendor's extra is not installed.
    """
    from hajer.tracing import chosen
    from hajer.tracing.models import vendors

    vendor = vendors.vendor_of(client)
    if problem := vendor.problem():
        raise ImportError(problem)
    vendor.install()
    chosen.choose(client)
    return client
