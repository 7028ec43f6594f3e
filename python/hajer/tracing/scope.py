"""One span of Hajer's own, from start to end. No method raises."""

from collections.abc import Callable, Mapping
from contextvars import Token
from types import TracebackType
from typing import Any, cast

from opentelemetry import context, trace

from hajer.tracing.ambient import AMBIENT
from hajer.tracing.guard import swallow
from hajer.tracing.imports import is_of

# Ways of stopping, or of pausing an agent, that are not failures of the code inside.
_NOT_ERRORS = frozenset(
    {"GeneratorExit", "CancelledError", "Cancelled", "StopIteration", "StopAsyncIteration"}
    | {"GraphBubbleUp", "ApprovalRequired", "CallDeferred"}
)


def is_failure(error: BaseException) -> bool:
    is_a_stop = any(kind.__name__ in _NOT_ERRORS for kind in type(error).__mro__)
    return not is_a_stop and not (isinstance(error, SystemExit) and not error.code)


class Scope:
    __slots__ = ("_ambient", "_borrowed", "_inner", "_outer", "_outer_ambient", "_resumed", "_token", "span")

    def __init__(self) -> None:
        self._token: Any = None
        self._ambient = self._outer_ambient = AMBIENT.get()
        self._inner = self._outer = context.get_current()
        self._borrowed = self._resumed = False
        self.span: trace.Span = trace.INVALID_SPAN

    def start(self, tracer: trace.Tracer, name: str, attributes: Mapping[str, Any]) -> "Scope":
        try:
            self.span = tracer.start_span(name, attributes=attributes)
        except Exception as error:
            swallow(error, f"starting the span `{name}`")
        self._inner = trace.set_span_in_context(self.span, self._inner)
        return self

    def body(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What to run for the traced function."""
        return function

    def returned(self, value: object) -> None:
        """The traced function's result."""

    def yielded(self, item: object) -> None:
        """An item of the traced generator."""

    def __enter__(self) -> None:
        self._token = context.attach(self._inner)

    def pause(self) -> None:
        """Give the context back to a generator's consumer, keeping any block that the generator has open."""
        self._inner, self._ambient = context.get_current(), AMBIENT.get()
        AMBIENT.set(self._outer_ambient)
        self._detach()

    def resume(self) -> None:
        self._outer, self._outer_ambient = context.get_current(), AMBIENT.get()
        self._resumed = True
        AMBIENT.set(self._ambient)
        self._token = context.attach(self._inner)

    def is_current(self) -> bool:
        return trace.get_current_span() is self.span

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._resumed:
            AMBIENT.set(self._outer_ambient)
        self.end(error)

    def fail(self, kind: str, message: str) -> None:
        self.span.set_attribute("error.type", kind)
        self.span.set_status(trace.StatusCode.ERROR, message)

    def raised(self, error: BaseException) -> None:
        if is_failure(error):
            self.fail(type(error).__name__, _message(error))

    def end(self, error: BaseException | None) -> None:
        self._detach()
        try:
            try:
                if error is not None:
                    self.raised(error)
            finally:
                if not self._borrowed:
                    self.span.end()
        except Exception as failure:
            swallow(failure, "ending a span")

    def _detach(self) -> None:
        token, self._token = self._token, None
        if isinstance(token, Token):
            try:
                token.var.reset(token)
            except ValueError:
                # A server may run each step of a generator in a new context, where context.detach logs a traceback.
                if self.is_current():
                    context.attach(self._outer)
        elif token is not None:
            context.detach(token)


def _message(error: BaseException) -> str:
    try:
        if is_of(error, {("pydantic_core", "ValidationError")}):
            # Its text quotes the input, and so whatever a framework injected.
            problems = cast(Any, error).errors()
            return "ValidationError: " + "; ".join(
                f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in problems
            )
        return f"{type(error).__name__}: {error}"
    except Exception:
        return f"{type(error).__name__}: <exception str() failed>"
