"""The tools that a model asked for, from the messages on its span."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from hajer.spans.model import ReceivedSpan

_NAME = re.compile(r'"name": ?"([^"\\]+)"')


def requested_tools(spans: Iterable[ReceivedSpan]) -> set[str]:
    """A name that the model made up is left out, where the span says which tools it was offered."""
    names = set()
    for span in spans:
        output = span.attributes.get("gen_ai.output.messages")
        if output is None or (isinstance(output, str) and "tool_call" not in output):
            continue
        offered = {str(each.get("name")) for each in _objects(span.attributes.get("gen_ai.tool.definitions"))}
        for part in (part for message in _objects(output) for part in _objects(message.get("parts"))):
            kind, name = part.get("type"), str(part.get("name"))
            # A server tool is one that the model's vendor has run.
            if kind == "server_tool_call" or (kind == "tool_call" and (name in offered or not offered)):
                names.add(name)
    return names


def mentioned_tools(spans: Iterable[ReceivedSpan]) -> Counter[str]:
    """How many calls of each tool one model call's messages show at most, history included. They may be clipped."""
    most: Counter[str] = Counter()
    for span in spans:
        messages = (span.attributes.get(f"gen_ai.{side}.messages") for side in ("input", "output"))
        texts = (each if isinstance(each, str) else json.dumps(each) for each in messages if each)
        most |= Counter(name for text in texts if "tool_call" in text for name in _NAME.findall(text))
    return most


def _objects(value: object) -> list[dict[str, Any]]:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return []
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
