"""Attributes that every span inside a block carries."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

AMBIENT: ContextVar[Mapping[str, Any] | None] = ContextVar("hajer_ambient", default=None)


def session(id: object) -> AbstractContextManager[None]:
    """Put `session.id` on every span started inside the block. None changes nothing."""
    return carrying({} if id is None else {"session.id": str(id)})


def user(id: object) -> AbstractContextManager[None]:
    """Put `user.id` on every span started inside the block. None changes nothing."""
    return carrying({} if id is None else {"user.id": str(id)})


@contextmanager
def carrying(attributes: Mapping[str, Any]) -> Iterator[None]:
    outer = AMBIENT.get()
    AMBIENT.set({**(outer or {}), **attributes})
    try:
        yield
    finally:
        AMBIENT.set(outer)  # Not reset(): a generator may finish in another context.
