"""Attributes that every span inside a block carries."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from hajer.tracing.guard import Block


class Layer(dict[str, Any]):
    """A block's attributes, over those of the blocks around it."""

    block: "carrying"
    outer: "Layer | None"


AMBIENT: ContextVar[Layer | None] = ContextVar("hajer_ambient", default=None)


def session(id: object) -> Block:
    """Put `session.id` on every span started inside the block. None changes nothing."""
    return carrying({} if id is None else {"session.id": str(id)})


def user(id: object) -> Block:
    """Put `user.id` on every span started inside the block. None changes nothing."""
    return carrying({} if id is None else {"user.id": str(id)})


class carrying(Block):
    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self._attributes = attributes

    def __enter__(self) -> None:
        AMBIENT.set(self.over(AMBIENT.get()))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Generators end their blocks in any order and any context, so only this block's layer is taken out.
        later, layer = [], AMBIENT.get()
        while layer is not None and layer.block is not self:
            later.append(layer.block)
            layer = layer.outer
        if layer is not None:
            layer = layer.outer
            for block in reversed(later):
                layer = block.over(layer)
            AMBIENT.set(layer)

    def over(self, outer: Layer | None) -> Layer:
        layer = Layer({**(outer or {}), **self._attributes})
        layer.block, layer.outer = self, outer
        return layer
