"""The tools whose calls this process would trace. A test may forbid only a tool that could have been seen."""

from _thread import RLock
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from hajer.conventions import ANSWER, DECLARATION
from hajer.tracing.tool_call import Declared

if TYPE_CHECKING:
    from hajer.protocol import TracedTool

_MOST_TOOLS = 10_000


class _Entry(NamedTuple):
    layer: str
    name: str
    # Asked late: a schema takes time to make, and a declaration may yet be put on the tool.
    schema: Callable[[], Mapping[str, Any] | None]
    declared: Callable[[], Declared | None]


# The layers whose seam is in place.
traced_layers = {DECLARATION, ANSWER}
_entries: dict[object, _Entry] = {}
_undescribed: list[_Entry] = []
_described: "list[TracedTool]" = []
_describing = RLock()


def register(
    layer: str,
    name: str,
    function: object = None,
    schema: Callable[[], Mapping[str, Any] | None] = lambda: None,
    declared: Callable[[], Declared | None] = lambda: None,
) -> None:
    """An app that makes its tools anew for each request adds each once, by its name and its function's code."""
    key = (layer, name, function if isinstance(function, str) else getattr(function, "__code__", None))
    if key not in _entries and len(_entries) < _MOST_TOOLS:
        _undescribed.append(_entries.setdefault(key, _Entry(layer, name, schema, declared)))


def all_tools() -> "list[TracedTool]":
    """New ones come last."""
    with _describing:
        entries = [_undescribed.pop() for _ in range(len(_undescribed))]
        _described.extend([_describe(entry) for entry in entries if entry.layer in traced_layers])
    return _described


def _describe(entry: _Entry) -> "TracedTool":
    import json

    from hajer.tracing.arguments import arguments_json
    from hajer.tracing.parameters import parameters_of

    tool: TracedTool = {"name": entry.name, "aliases": [], "layer": entry.layer, "parameters": None, "defaults": {}}
    with suppress(Exception):  # It is then known by its name alone.
        if declared := entry.declared():
            tool["id"], tool["name"] = declared
            tool["aliases"] = [entry.name] if entry.name != declared.name else []
        if (schema := entry.schema()) is not None and "properties" in schema:
            properties = schema["properties"]
            tool["parameters"] = parameters_of(schema, schema)
            tool["defaults"] = {
                name: json.loads(arguments_json(each["default"]))
                for name, each in properties.items()
                if isinstance(each, dict) and "default" in each
            }
    return tool
