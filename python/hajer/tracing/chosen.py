"""Which model clients are traced, and whether every tool of a framework is."""

import functools
from collections.abc import Callable
from typing import Any

_MARK = "_hajer_traced"
_all = False
# Under `hajer eval` the rest is traced too, through Hajer's private provider, so the app's exporters get nothing new.
_rest = False


def is_chosen(client: object = None) -> bool:
    return _all or hasattr(client, _MARK)


def is_traced(client: object = None) -> bool:
    return _rest or is_chosen(client)


def choose_all() -> None:
    global _all
    _all = True


def trace_the_rest_privately() -> None:
    global _rest
    _rest = True


def choose(client: Any) -> None:
    setattr(client, _MARK, True)
    for name in ("copy", "with_options"):
        copy = getattr(type(client), name, None)
        if copy and not hasattr(copy, _MARK):
            setattr(type(client), name, _passing_on_the_mark(copy))


def _passing_on_the_mark(copy: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(copy)
    def method(client: object, /, *args: Any, **kwargs: Any) -> Any:
        copied = copy(client, *args, **kwargs)
        if hasattr(client, _MARK):
            choose(copied)
        return copied

    setattr(method, _MARK, True)
    return method
