"""The tools that a model asked for, from the messages on its span."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from hajer.spans.model import ReceivedSpan


class ToolRequest(NamedTuple):
    name: str
    # Whether the model was given a result. It gets none when the call is its way to give a structured answer.
    has_result: bool


def tool_requests(spans: Sequence[ReceivedSpan]) -> list[ToolRequest]:
    """A name that the model made up is left out, where the span says which tools it was offered."""
    requests = []
    for span in spans:
        output = span.attributes.get("gen_ai.output.messages")
        if output is None or (isinstance(output, str) and "tool_call" not in output):
            continue
        offered = {str(each.get("name")) for each in _objects(span.attributes.get("gen_ai.tool.definitions"))}
        for part in (part for message in _objects(output) for part in _objects(message.get("parts"))):
            kind, name = part.get("type"), str(part.get("name"))
            if kind == "server_tool_call":  # The model's vendor has run it.
                requests.append(ToolRequest(name, True))
            elif kind == "tool_call" and (name in offered or not offered):
                requests.append(ToolRequest(name, _has_result(part.get("id"), span, spans)))
    return requests


def _has_result(id: object, asking: ReceivedSpan, spans: Sequence[ReceivedSpan]) -> bool:
    later = (str(span.attributes.get("gen_ai.input.messages", "")) for span in spans if span.start_ns > asking.start_ns)
    return isinstance(id, str) and any(id in messages for messages in later)


def _objects(value: object) -> list[dict[str, Any]]:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return []
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
