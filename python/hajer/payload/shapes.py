"""The model's annotations as plain data, for the reader and the schema."""

import functools
import types
import typing
from typing import Any, NamedTuple


class Shape(NamedTuple):
    kind: type
    nullable: bool = False
    choices: tuple[Any, ...] = ()
    pattern: str | None = None
    item: "Shape | None" = None
    fields: "dict[str, Shape] | None" = None


@functools.cache
def shape_of(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return shape_of(arguments[0])._replace(nullable=True)
    if origin is typing.Annotated:
        return Shape(str, pattern=arguments[1])
    if origin is typing.Literal:
        return Shape(type(arguments[0]), choices=arguments)
    if origin is list:
        return Shape(list, item=shape_of(arguments[0]))
    if typing.is_typeddict(hint):
        return Shape(dict, fields={key: shape_of(field) for key, field in hint.__annotations__.items()})
    return Shape(origin or hint)


JSON_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
