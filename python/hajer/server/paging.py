"""One page of a list or a query."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Connection, Executable, Select

T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    """`total` is None where counting would cost more than the page."""

    rows: Sequence[T]
    number: int
    size: int
    more: bool
    total: int | None = None


def page_of(rows: Sequence[T], number: int, size: int) -> Page[T]:
    """A number past the end gives the last page."""
    number = max(1, min(number, -(-len(rows) // size)))
    end = number * size
    return Page(rows[end - size : end], number, size, end < len(rows), len(rows))


def fetch_page(
    connection: Connection, query: "Select[*tuple[Any, ...]]", read: Callable[[Any], T], number: int, size: int
) -> Page[T]:
    window: Executable = query.offset((number - 1) * size).limit(size + 1)
    rows = connection.execute(window).all()
    return Page([read(row) for row in rows[:size]], number, size, len(rows) > size)
