"""`hajer.evals.bind` and `hajer.evals.provider`."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar, cast

from hajer.evals.context import attributes_of, parent_of
from hajer.tracing import emitter
from hajer.tracing.ambient import carrying
from hajer.tracing.guard import swallow

F = TypeVar("F", bound=Callable[..., Any])


@contextmanager
def bind(context: object) -> Iterator[None]:
    """Put the spans started inside the block in the test's trace, and flush them on the way out. Never raises."""
    stack = ExitStack()
    try:
        _enter(stack, context)
    except Exception as error:
        swallow(error, "binding to the test")
    try:
        yield
    finally:
        try:
            stack.close()
        except Exception as error:
            swallow(error, "flushing the test's spans")


def provider(function: F) -> F:
    """Run a provider inside `bind`, with the context from its third argument or its `context=` keyword."""
    code = getattr(function, "__code__", None)
    position = 3 if code and code.co_varnames[:1] in (("self",), ("cls",)) else 2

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


def _enter(stack: ExitStack, context: object) -> None:
    pipeline = emitter.pipeline()
    if pipeline is None or context is None:
        return
    from opentelemetry import context as otel_context
    from opentelemetry import trace

    parent, attributes = parent_of(context), attributes_of(context)
    stack.enter_context(pipeline.bound(parent, attributes))
    stack.enter_context(carrying(attributes))
    if parent and trace.get_current_span().get_span_context().trace_id != parent.trace_id:
        token = otel_context.attach(trace.set_span_in_context(trace.NonRecordingSpan(parent)))
        stack.callback(otel_context.detach, token)
