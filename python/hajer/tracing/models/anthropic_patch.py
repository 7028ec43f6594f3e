"""Anthropic's library makes its own spans. A chosen client's options are pointed at Hajer before each call."""

import functools
import sys
from typing import Any

from hajer.tracing import emitter
from hajer.tracing.guard import guarded
from hajer.tracing.models.chosen import is_chosen


@functools.cache
def install() -> None:
    base = sys.modules["anthropic._base_client"].BaseClient
    own_tracer = base._tracer.fget

    def tracer(client: Any) -> Any:
        if is_chosen(client):
            with guarded("tracing an Anthropic call"):
                _point_at_hajer(client)
        return own_tracer(client)

    base._tracer = property(tracer)


def _point_at_hajer(client: Any) -> None:
    pipeline = emitter.pipeline()
    if pipeline is None:
        return
    options = client.open_telemetry
    provider = options.get("tracer_provider")
    # A provider that the application gave this client keeps its spans.
    if provider is None or provider is pipeline.private_provider or not pipeline.include(provider):
        provider = pipeline.provider()
    traces = options["traces"] | {"enabled": True} | ({"content_mode": "content"} if pipeline.captures_content else {})
    # Trace context sent to the vendor would leave a test's trace open, waiting for spans that never come.
    wanted = options | {"tracer_provider": provider, "traces": traces, "propagation": False}
    if wanted != options:
        client._set_open_telemetry(wanted)
