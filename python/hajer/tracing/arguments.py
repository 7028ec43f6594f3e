"""A call's arguments and result as JSON, without running the application's own code to get them."""

import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import math
import os
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from hajer.conventions import HIDDEN
from hajer.tracing.imports import is_of

_MOST_REPEATS = 100_000
_MOST_RESULT_CHARS = 1_000_000
TOO_LARGE = "<too large>"
# What a framework hands a tool beside the model's arguments, by package and class. It holds the app's dependencies.
_CONTEXTS = {
    *(("agents", "RunContextWrapper"), ("pydantic_ai", "RunContext"), ("google", "ReadonlyContext")),
    *(("langgraph", "ToolRuntime"), ("langgraph", "Runtime"), ("mcp", "Context"), ("fastmcp", "Context")),
}


def arguments_reader(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Reads a call as the function sees it: by name, with defaults, without `self` or a framework's context."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return _as_given
    parameters = list(signature.parameters.values())
    receiver = parameters[0].name if parameters and parameters[0].name in ("self", "cls") else None
    rest = next((each.name for each in parameters if each.kind is each.VAR_KEYWORD), None)

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            return _as_given(args, kwargs)
        bound.apply_defaults()
        named = {name: value for name, value in bound.arguments.items() if name not in (receiver, rest)}
        named |= bound.arguments[rest] if rest else {}
        return {name: value for name, value in named.items() if not _is_context(value)}

    return read


def _is_context(value: object) -> bool:
    return is_of(value, _CONTEXTS)


def _as_given(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return {"args": args, **kwargs} if args else kwargs


def arguments_json(arguments: object) -> str:
    return json.dumps(_jsonable(arguments, (), _Visits(math.inf)), ensure_ascii=False)


def result_text(result: object) -> str:
    """Text stays as it is. A huge result is left out whole, since a part could mislead a rule."""
    try:
        plain = _jsonable(result, (), _Visits(_MOST_REPEATS))
        text = str.__str__(plain) if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    except OverflowError:
        return TOO_LARGE
    return text if len(text) <= _MOST_RESULT_CHARS else TOO_LARGE


class _Visits:
    """Objects that refer to each other can be reached along more paths than could ever be written out."""

    def __init__(self, most: float) -> None:
        self._seen: dict[int, object] = {}
        self._repeats, self._most = 0, most

    def note(self, value: object) -> None:
        self._repeats += id(value) in self._seen
        self._seen[id(value)] = value
        if self._repeats > _MOST_REPEATS or len(self._seen) > self._most:
            raise OverflowError


def _jsonable(value: Any, parents: tuple[int, ...], visits: _Visits) -> Any:
    if isinstance(value, enum.Enum):
        return _jsonable(value.value, parents, visits)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | decimal.Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, uuid.UUID | os.PathLike):
        return str(value)
    visits.note(value)
    if id(value) not in parents and len(parents) < 32 and not _is_context(value):
        inside = (*parents, id(value))
        if (fields := _fields(value)) is not None:
            return {
                str(_jsonable(key, inside, visits)): _jsonable(item, inside, visits) for key, item in fields.items()
            }
        if isinstance(value, list | tuple | set | frozenset):
            return [_jsonable(item, inside, visits) for item in value]
        if type(value).__module__ == "numpy" and value.ndim == 0:
            return _jsonable(value.item(), inside, visits)
    # Never repr(): it can run a query, consume a stream or print a client's key.
    return f"<{type(value).__name__}>"


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and (names := getattr(value, "_fields", None)):
        return dict(zip(names, value, strict=False))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {
            each.name: getattr(value, each.name, None) if each.repr else HIDDEN for each in dataclasses.fields(value)
        }
    if (fields := getattr(type(value), "__pydantic_fields__", None)) is not None:
        hidden = {name: HIDDEN for name, field in fields.items() if field.exclude or not field.repr}
        return {**vars(value), **(getattr(value, "__pydantic_extra__", None) or {}), **hidden}
    return None
