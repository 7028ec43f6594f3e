"""`hajer.evals.bind` and `hajer.evals.provider`."""

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar, cast

from hajer.evals.engine_context import attributes_of, parent_of
from hajer.tracing import emitter
from hajer.tracing.guard import Block, guarded

F = TypeVar("F", bound=Callable[..., Any])


class bind(Block):
    """Put the spans started inside the block in the test's trace, and flush them on the way out. Never raises."""

    def __init__(self, context: object) -> None:
        self._context = context
        self._stack = ExitStack()

    def __enter__(self) -> None:
        with guarded("binding to the test"):
            _enter(self._stack, self._context)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with guarded("flushing the test's spans"):
            self._stack.close()


def provider(function: F) -> F:
    """Run a provider inside `bind`, with the context from its third argument or its `context=` keyword."""
    position = 3 if _takes_receiver(function) else 2

    def context_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        return args[position] if len(args) > position else kwargs.get("context")

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with bind(context_of(args, kwargs)):
            return function(*args, **kwargs)

    @functools.wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with bind(context_of(args, kwargs)):
            return await function(*args, **kwargs)

    return cast(F, call_async if inspect.iscoroutinefunction(function) else call)


def _takes_receiver(function: Callable[..., Any]) -> bool:
    try:
        return next(iter(inspect.signature(function).parameters), None) in ("self", "cls")
    except (TypeError, ValueError):
        return False


def _enter(stack: ExitStack, context: object) -> None:
    pipeline = emitter.pipeline()
    if pipeline is None or context is None:
        return
    from opentelemetry import context as otel_context
    from opentelemetry import trace

    parent = stack.enter_context(pipeline.bound(parent_of(context), attributes_of(context)))
    if parent and trace.get_current_span().get_span_context().trace_id != parent.trace_id:
        token = otel_context.attach(trace.set_span_in_context(trace.NonRecordingSpan(parent)))
        stack.callback(otel_context.detach, token)
