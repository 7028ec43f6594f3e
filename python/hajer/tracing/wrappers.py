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
_KINDS = {
    "coroutine": inspect.iscoroutinefunction,
    "async generator": inspect.isasyncgenfunction,
    "generator": inspect.isgeneratorfunction,
}


def traced(function: _Function, begin: _Begin) -> _Function:
    """`begin` gets each call's arguments, and gives its scope, or None to leave the call alone."""
    wrap = _WRAPPERS[kind_of(function)]
    return functools.wraps(function)(wrap(function, begin))


def lazy_reader(function: _Function) -> Callable[[], _Function]:
    """Gives what reads a call's arguments. Only a process that captures content pays for making it."""

    @functools.cache
    def reader() -> _Function:
        from hajer.tracing.arguments import arguments_reader

        return arguments_reader(function)

    return reader


def kind_of(function: _Function) -> str:
    return next(
        (kind for kind, is_kind in _KINDS.items() if is_kind(function) or is_kind(type(function).__call__)), "plain"
    )


def _plain(function: _Function, begin: _Begin) -> _Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        scope = begin(args, kwargs)
        if scope is None:
            return function(*args, **kwargs)
        scope.__enter__()
        try:
            result = scope.body(function)(*args, **kwargs)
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
            scope.returned(result := await scope.body(function)(*args, **kwargs))
            return result

    return wrapper


def _generator(function: _Function, begin: _Begin) -> _Function:
    """The span covers the whole iteration, but is current only while the generator's own code runs."""

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        scope = begin(args, kwargs)
        if scope is None:
            return (yield from function(*args, **kwargs))
        with scope:
            inner = scope.body(function)(*args, **kwargs)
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
            inner = scope.body(function)(*args, **kwargs)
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

    def body(self, function: _Function) -> _Function:
        return function

    __enter__ = __exit__ = pause = resume = yielded = _nothing


_WRAPPERS = {"plain": _plain, "coroutine": _coroutine, "generator": _generator, "async generator": _async_generator}
