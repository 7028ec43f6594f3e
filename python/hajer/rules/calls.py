"""A trace's tool calls, as rules see them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from hajer.conventions import CLIP_SLACK, EXPORTED_CHARS, HIDDEN, RESULT
from hajer.rules.model import Call
from hajer.spans.echoes import names_of
from hajer.spans.model import ReceivedSpan
from hajer.spans.order import in_start_order
from hajer.spans.tools import arguments_key


def calls_of(spans: Iterable[ReceivedSpan], defaults: Mapping[str, Mapping[str, Any]]) -> list[Call]:
    """`spans` have had their echoes folded. `defaults` are each tool's, by its name."""
    calls = []
    for span in in_start_order(span for span in spans if span.tool):
        names, attributes = tuple(names_of(span)), span.attributes
        arguments = _read(attributes[key]) if (key := arguments_key(attributes)) else HIDDEN
        if isinstance(arguments, dict):
            arguments = {**next((defaults[name] for name in names if name in defaults), {}), **arguments}
        # OpenInference has its own name for the result.
        result = _read(attributes.get(RESULT, attributes.get("output.value", None if span.failed else HIDDEN)))
        facts = {"args": arguments, "result": result, "failed": span.failed if span.end_ns else HIDDEN}
        calls.append(Call(names, facts, span.start_ns, span.end_ns or None))
    return calls


def _read(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        # A service's exporter clips long text, and leaves no mark.
        return HIDDEN if 0 <= EXPORTED_CHARS - len(str(value)) < CLIP_SLACK else value
