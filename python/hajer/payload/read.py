"""Reading a payload: every key checked, and left-out nullable keys and lists filled in."""

import functools
import json
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn, cast

from hajer.errors import HajerError
from hajer.payload.model import Payload
from hajer.payload.shapes import JSON_TYPES, Shape, shape_of

_Check = Callable[[Any], None]


class PayloadError(HajerError):
    """`field` is a path such as `results[3].score`, or empty when the whole document is at fault."""

    def __init__(self, problem: str, field: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.field = field

    def __str__(self) -> str:
        return f"{self.field.lstrip('.') or 'the document'} {self.problem}"


def read_payload(path: Path) -> Payload:
    try:
        return parse_payload(path.read_bytes())
    except OSError as error:
        raise HajerError(f"cannot read {path}: {error.strerror}") from error
    except PayloadError as error:
        raise HajerError(
            f"{path} is not a readable Hajer payload: {error}; use a payload.json as `hajer eval` wrote it"
        ) from error


def parse_payload(body: bytes) -> Payload:
    try:
        document = json.loads(body, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise PayloadError(f"is not valid JSON ({error})") from error
    if not isinstance(document, dict):
        raise PayloadError("must be a JSON object")
    if document.get("schemaVersion") != 1:
        raise PayloadError("must be 1, the version this release of Hajer reads", "schemaVersion")
    try:
        _payload_check()(document)
    except PayloadError as error:
        error.field = error.field.lstrip(".")
        raise
    try:
        datetime.fromisoformat(document["createdAt"])
    except ValueError as error:
        raise PayloadError("is not a real date and time", "createdAt") from error
    return cast(Payload, document)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


@functools.cache
def _payload_check() -> _Check:
    return _object_check(shape_of(Payload).fields or {})


def _types(shape: Shape) -> frozenset[type]:
    kinds: set[type] = {float, int} if shape.kind is float else {shape.kind}
    return frozenset(kinds | {type(None)} if shape.nullable else kinds)


def _wrong_type(shape: Shape, value: object) -> PayloadError:
    expected = JSON_TYPES[shape.kind] + (" or null" if shape.nullable else "")
    return PayloadError(f"must be of type {expected}, not {JSON_TYPES[type(value)]}")


def _content_check(shape: Shape) -> _Check | None:
    """What is left to check once a value has the right type."""
    if shape.fields:
        return _object_check(shape.fields)
    if shape.item:
        return _list_check(shape.item)
    if shape.choices:
        return _rule(frozenset(shape.choices).__contains__, f"must be one of {', '.join(map(str, shape.choices))}")
    if shape.pattern:
        return _rule(re.compile(shape.pattern).fullmatch, f"must match {shape.pattern}")
    if shape.kind is int:
        return _rule(range(-(2**63), 2**63).__contains__, "is too large a number")
    if shape.kind is float:
        # json reads 1e999 as infinity, and an integer of any size.
        return _rule(lambda number: -1e308 < number < 1e308, "is too large a number")
    return None


def _rule(holds: Callable[[Any], object], problem: str) -> _Check:
    def check(value: Any) -> None:
        if not holds(value):
            raise PayloadError(problem)

    return check


def _object_check(fields: dict[str, Shape]) -> _Check:
    rows = [(key, _types(shape), _content_check(shape)) for key, shape in fields.items()]
    keys = frozenset(fields)

    def fill(document: dict[str, Any]) -> None:
        for key in sorted(document.keys() - keys):
            raise PayloadError("is not a key of version 1", f".{key[:80]}")
        for key, shape in fields.items():
            if key not in document:
                if not shape.nullable and shape.kind is not list:
                    raise PayloadError("is required", f".{key}")
                document[key] = None if shape.nullable else []

    def check(document: dict[str, Any]) -> None:
        if document.keys() != keys:
            fill(document)
        try:
            for key, types, content in rows:
                value = document[key]
                if type(value) not in types:
                    raise _wrong_type(fields[key], value)
                if content and value is not None:
                    content(value)
        except PayloadError as error:
            error.field = f".{key}{error.field}"
            raise

    return check


def _list_check(shape: Shape) -> _Check:
    types, content = _types(shape), _content_check(shape)

    def check(items: list[Any]) -> None:
        try:
            for item in items:
                if type(item) not in types:
                    raise _wrong_type(shape, item)
                if content:
                    content(item)
        except PayloadError as error:
            index = next(index for index, other in enumerate(items) if other is item)
            error.field = f"[{index}]{error.field}"
            raise

    return check
