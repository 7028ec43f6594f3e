"""A result's spans as a tree, and what a span says about its tool call."""

import json
from collections import defaultdict
from typing import NamedTuple

from hajer.conventions import RESULT, STUBBED, TOOL_NAME
from hajer.payload.model import Result, Span
from hajer.spans.tools import arguments_key


class Node(NamedTuple):
    depth: int
    span: Span


def span_tree(spans: list[Span]) -> list[Node]:
    """Every span once: each after its parent, siblings earliest first.

    A span whose parent is missing is a root, and so is one span of each cycle.
    """
    order = sorted(range(len(spans)), key=lambda index: spans[index]["startTime"])
    index_of = {spans[index]["spanId"]: index for index in reversed(order)}
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    for index in order:
        parent = spans[index]["parentSpanId"]
        children[None if parent is None else index_of.get(parent)].append(index)
    nodes, seen = [], set()
    for root in children[None] + order:
        stack = [(0, root)]
        while stack:
            depth, index = stack.pop()
            if index not in seen:
                seen.add(index)
                nodes.append(Node(depth, spans[index]))
                stack.extend((depth + 1, child) for child in reversed(children.get(index, ())))
    return nodes


def duration_ms(span: Span) -> int | None:
    """None for a span that never ended."""
    return None if span["endTime"] is None else max(span["endTime"] - span["startTime"], 0)


def tool_name(span: Span) -> str | None:
    """As it was decided when the payload was written, from attributes that the payload may not keep."""
    name = span["attributes"].get(TOOL_NAME)
    return name if isinstance(name, str) else None


def span_title(span: Span) -> str:
    return span["name"] + " (stubbed)" * (STUBBED in span["attributes"])


def tool_arguments(span: Span) -> str | None:
    return _text(span["attributes"][key]) if tool_name(span) and (key := arguments_key(span["attributes"])) else None


def tool_result(span: Span) -> str | None:
    return _text(span["attributes"].get(RESULT)) if tool_name(span) else None


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def span_error(span: Span) -> str | None:
    """Such as `KeyError: 'id'`, or None for a span that did not fail."""
    parts = [str(part) for key in ("error.type", "error.message") if (part := span["attributes"].get(key))]
    if parts[1:] and parts[1].partition(":")[0] in (parts[0], parts[0].rpartition(".")[2]):
        return parts[1]
    return ": ".join(parts) or ("error" if span["status"] == "error" else None)


def tools_of(result: Result) -> list[str] | None:
    """The tools that ran, each once, or None when nothing is known of the trace. It outlives trimming."""
    summary = result["spanSummary"]
    return None if summary is None else list(dict.fromkeys(summary["toolNames"]))


def tool_calls(result: Result) -> list[str] | None:
    """Every tool call in order, or None when the result's spans were trimmed or capped."""
    summary, spans = result["spanSummary"], result["spans"]
    if summary is None or len(spans) < summary["count"]:
        return None
    calls = [name for span in sorted(spans, key=lambda span: span["startTime"]) if (name := tool_name(span))]
    return calls if set(calls) == set(summary["toolNames"]) else None
