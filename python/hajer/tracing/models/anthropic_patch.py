"""Anthropic's library makes its own spans. A chosen client's options are pointed at Hajer before each call."""

import functools
import json
from typing import Any

from hajer.tracing import emitter, internals
from hajer.tracing.chosen import is_chosen, is_traced
from hajer.tracing.guard import guarded

_OUTPUT = "gen_ai.output.messages"


@functools.cache
def install() -> None:
    internals.before_anthropic_calls(_prepare)
    internals.on_anthropic_events(_note_tool_call)


def _note_tool_call(span: Any, event: Any) -> None:
    """The library records no output for a stream that is read without its helper, and replaces this one otherwise."""
    if getattr(event, "type", None) != "content_block_start":
        return
    with guarded("tracing an Anthropic call"):
        known, block, pipeline = internals.attributes_of(span), event.content_block, emitter.pipeline()
        if pipeline and pipeline.captures_content and block.type.endswith("tool_use"):
            (message,) = json.loads(known.get(_OUTPUT, '[{"role": "assistant", "parts": []}]'))
            message["parts"].append({"type": "tool_call", "id": block.id, "name": block.name})
            span.set_attribute(_OUTPUT, json.dumps([message]))


def _prepare(client: Any) -> None:
    if is_traced(client):
        with guarded("tracing an Anthropic call"):
            _point_at_hajer(client)


def _point_at_hajer(client: Any) -> None:
    pipeline = emitter.pipeline()
    if pipeline is None:
        return
    from hajer.tracing.models.model_scope import cover_outer_call

    cover_outer_call()
    options = client.open_telemetry
    provider = options.get("tracer_provider")
    if not is_chosen(client):
        provider = pipeline.private_provider
    # A provider that the application gave this client keeps its spans.
    elif provider is None or provider is pipeline.private_provider or not pipeline.include(provider):
        provider = pipeline.provider()
    traces = options["traces"] | {"enabled": True} | ({"content_mode": "content"} if pipeline.captures_content else {})
    # Trace context sent to the vendor would leave a test's trace open, waiting for spans that never come.
    wanted = options | {"tracer_provider": provider, "traces": traces, "propagation": False}
    if wanted != options:
        internals.set_anthropic_options(client, wanted)
