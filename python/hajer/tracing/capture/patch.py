"""Wrapping a method of someone else's class, or a function of their module."""

import functools
from collections.abc import Callable
from typing import Any

_Function = Callable[..., Any]


def around(owner: object, name: str) -> Callable[[_Function], None]:
    """The decorated function is called with the original method, then the call's own arguments."""

    def install(advice: _Function) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return advice(original, *args, **kwargs)

        setattr(owner, name, method)

    return install
