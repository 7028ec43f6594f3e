"""The names that a tool's arguments can have."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

_DEEPEST = 4


def parameters_of(schema: Any, root: Mapping[str, Any], depth: int = 0) -> dict[str, Any] | None:
    """Each name with the names inside its value, a list's items included. None where any name may occur."""
    if not isinstance(schema, Mapping) or depth > _DEEPEST:
        return None
    if reference := schema.get("$ref"):
        return parameters_of(root.get("$defs", {}).get(reference.rpartition("/")[2]), root, depth + 1)
    choices = [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]
    if inner := schema.get("items") or (len(choices) == 1 and choices[0]):
        return parameters_of(inner, root, depth)
    if "properties" not in schema or schema.get("additionalProperties") or (depth and not schema["properties"]):
        return None
    return {name: parameters_of(each, root, depth + 1) for name, each in schema["properties"].items()}


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    """As much of a JSON schema as says how `arguments_json` writes the function's arguments."""
    parameters, hints = inspect.signature(function).parameters.values(), {}
    with suppress(Exception):
        hints = typing.get_type_hints(function)
    return {
        "properties": {
            each.name: _fields(hints.get(each.name), 0)
            | ({} if each.default is each.empty else {"default": each.default})
            for each in parameters
            if each.name not in ("self", "cls")
        },
        "additionalProperties": any(each.kind is each.VAR_KEYWORD for each in parameters),
    }


def _fields(kind: Any, depth: int) -> dict[str, Any]:
    inner = [each for each in typing.get_args(kind) if each is not type(None)]
    if len(inner) == 1:  # A list of it, or an optional one.
        return _fields(inner[0], depth)
    if not isinstance(kind, type) or depth > _DEEPEST or getattr(kind, "model_config", {}).get("extra") == "allow":
        return {}
    if dataclasses.is_dataclass(kind):
        kinds = {each.name: each.type for each in dataclasses.fields(kind)}
    else:
        kinds = {name: each.annotation for name, each in getattr(kind, "__pydantic_fields__", {}).items()}
    return {"properties": {name: _fields(each, depth + 1) for name, each in kinds.items()}}
