"""Wrapping a method of someone else's class, or a function of their module."""

import functools
from collections.abc import Callable
from typing import Any

from hajer.tracing import internals

Function = Callable[..., Any]
_NOT_CALLED, _RAISED = object(), object()


def around(owner: object, names: str, advice: Function) -> None:
    """`advice` gets the original, then its arguments. If it fails itself, the call goes on and tests are refused."""
    for name in names.split():
        if original := getattr(owner, name, None):
            setattr(owner, name, _guarded(original, advice))


def _guarded(original: Function, advice: Function) -> Function:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result: Any = _NOT_CALLED

        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal result
            result = _RAISED
            return (result := original(*args, **kwargs))

        try:
            return advice(call, *args, **kwargs)
        except Exception:
            if result is _RAISED:
                raise
        result = original(*args, **kwargs) if result is _NOT_CALLED else result
        internals.lost.add(internals.CAPTURE)
        return result

    return wrapper
