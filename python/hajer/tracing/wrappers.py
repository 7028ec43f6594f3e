"""Wrapping each kind of function in a span, keeping its kind, signature and results."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from types import CoroutineType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hajer.tracing.scope import Scope

_Function = Callable[..., Any]
_Begin = Callable[[tuple[Any, ...], dict[str, Any]], "Scope | None"]


def traced(function: _Function, begin: _Begin) -> _Function:
    """`begin` gets each call's arguments, and gives its scope, or None to leave the call alone."""
    kinds = (
        (inspect.iscoroutinefunction, _coroutine),
        (inspect.isasyncgenfunction, _async_generator),
        (inspect.isgeneratorfunction, _generator),
    )
    wrap = next((wrap for is_kind, wrap in kinds if is_kind(function) or is_kind(type(function).__call__)), _plain)
    return functools.wraps(function)(wrap(function, begin))


def _plain(function: _Function, begin: _Begin) -> _Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        scope = begin(args, kwargs)
        if scope is None:
            return function(*args, **kwargs)
        scope.__enter__()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            scope.end(error)
            raise
        if type(result) is CoroutineType:
            scope.pause()
            return _continuing(scope, result)
        scope.returned(result)
        scope.end(None)
        return result

    return wrapper


def _continuing(scope: "Scope", work: Coroutine[Any, Any, Any]) -> Coroutine[Any, Any, Any]:
    """An async function under another's plain decorator has done none of its work when it returns."""

    async def wrapper() -> Any:
        scope.resume()
        try:
            result = await work
        except BaseException as error:
            scope.__exit__(None, error, None)
            raise
        scope.returned(result)
        scope.__exit__(None, None, None)
        return result

    return wrapper()


def _coroutine(function: _Function, begin: _Begin) -> _Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        scope = begin(args, kwargs)
        if scope is None:
            return await function(*args, **kwargs)
        with scope:
            scope.returned(result := await function(*args, **kwargs))
            return result

    return wrapper


def _generator(function: _Function, begin: _Begin) -> _Function:
    """The span covers the whole iteration, but is current only while the generator's own code runs."""

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        scope = begin(args, kwargs)
        if scope is None:
            return (yield from function(*args, **kwargs))
        with scope:
            inner = function(*args, **kwargs)
            step, value = inner.send, None
            while True:
                try:
                    item = step(value)
                except StopIteration as stop:
                    return stop.value
                scope.yielded(item)
                scope.pause()
                try:
                    step, value = inner.send, (yield item)
                except BaseException as error:
                    step, value = inner.throw, error
                scope.resume()

    return wrapper


def _async_generator(function: _Function, begin: _Begin) -> _Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        scope = begin(args, kwargs) or _NoScope()
        with scope:
            inner = function(*args, **kwargs)
            step = _first_step(inner)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                scope.yielded(item)
                scope.pause()
                try:
                    step = inner.asend((yield item))
                except BaseException as error:
                    step = inner.athrow(error)
                scope.resume()

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hides the inner generator from the event loop, which would close it and its wrapper at the same time."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class _NoScope:
    """An async generator has no `yield from`, so it steps through its inner one even when nothing is traced."""

    def _nothing(self, *_: object) -> None:
        return None

    __enter__ = __exit__ = pause = resume = yielded = _nothing
