"""One declared span, from start to end. No method raises."""

from collections.abc import Callable
from contextvars import Token
from types import TracebackType
from typing import Any

from opentelemetry import context, trace

from hajer.tracing.ambient import AMBIENT
from hajer.tracing.guard import swallow
from hajer.tracing.internals import attributes_of

# Ways of stopping that are not failures of the code inside.
_NOT_ERRORS = ("GeneratorExit", "CancelledError", "Cancelled", "StopIteration", "StopAsyncIteration")


def is_failure(error: BaseException) -> bool:
    return type(error).__name__ not in _NOT_ERRORS and not (isinstance(error, SystemExit) and not error.code)


class Scope:
    __slots__ = ("_ambient", "_borrowed", "_inner", "_outer", "_outer_ambient", "_resumed", "_span", "_token")

    def __init__(
        self, tracer: trace.Tracer, name: str, attributes: dict[str, str], arguments: Callable[[], object] | None
    ) -> None:
        self._token: Any = None
        self._ambient = self._outer_ambient = AMBIENT.get()
        self._outer = context.get_current()
        self._borrowed = self._resumed = False
        try:
            if arguments:
                from hajer.tracing.arguments import arguments_json

                attributes = {**attributes, "gen_ai.tool.call.arguments": arguments_json(arguments())}
        except Exception as error:
            swallow(error, f"recording the arguments of `{name}`")
            attributes = {**attributes, "hajer.arguments.lost": type(error).__name__}
        try:
            self._span = self._borrow(name, attributes) or tracer.start_span(name, attributes=attributes)
        except Exception as error:
            swallow(error, f"starting the span `{name}`")
            self._span = trace.INVALID_SPAN
        self._inner = trace.set_span_in_context(self._span, self._outer)

    def _borrow(self, name: str, attributes: dict[str, str]) -> trace.Span | None:
        """A library's span for this very tool call, as Anthropic's tool runner makes. A second would count twice."""
        if tool := attributes.get("gen_ai.tool.name"):
            span = trace.get_current_span(self._outer)
            known = attributes_of(span)
            if (
                known.get("gen_ai.tool.name") == tool
                and known.get("gen_ai.operation.name") == "execute_tool"
                and "hajer.tool.id" not in known
                and span.is_recording()
            ):
                span.update_name(name)
                span.set_attributes(attributes)
                self._borrowed = True
                return span
        return None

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
        return trace.get_current_span() is self._span

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._resumed:
            AMBIENT.set(self._outer_ambient)
        self.end(error)

    def end(self, error: BaseException | None) -> None:
        self._detach()
        try:
            try:
                if error is not None and is_failure(error):
                    self._span.set_attribute("error.type", type(error).__name__)
                    self._span.set_status(trace.StatusCode.ERROR, _message(error))
            finally:
                if not self._borrowed:
                    self._span.end()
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
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__
