"""A function that gives a stub's answer in the manner of the function that it replaces."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from hajer.tracing.tool_call import Stub
from hajer.tracing.wrappers import kind_of


def stand_in(
    stub: Stub, function: Callable[..., Any], shape: Callable[[Any], Any] = lambda value: value
) -> Callable[..., Any]:
    """`shape` turns the answer into what the function would return."""

    def plain(*_: object, **__: object) -> Any:
        return shape(stub.give())

    async def coroutine(*_: object, **__: object) -> Any:
        return shape(await stub.give_later())

    def generator(*_: object, **__: object) -> Iterator[Any]:
        yield from _items(stub.give())

    async def async_generator(*_: object, **__: object) -> AsyncIterator[Any]:
        for item in _items(await stub.give_later()):
            yield item

    kind = kind_of(function)
    # Another's plain decorator may run an async function itself, but not in a thread that has a loop.
    if kind == "plain" and (inner := kind_of(inspect.unwrap(function))) in ("coroutine", "async generator"):
        import asyncio

        with suppress(RuntimeError):
            asyncio.get_running_loop()
            kind = inner
    return {"coroutine": coroutine, "generator": generator, "async generator": async_generator}.get(kind, plain)


def _items(answer: Any) -> list[Any]:
    return answer if isinstance(answer, list) else [answer]
