"""One declared span, from start to end. No method raises."""

from collections.abc import Callable
from types import TracebackType
from typing import Any

from opentelemetry import context, trace

from hajer.tracing.guard import swallow

# Ways of stopping that are not failures of the code inside.
_NOT_ERRORS = ("GeneratorExit", "CancelledError")


class Scope:
    __slots__ = ("_inner", "_span", "_token")

    def __init__(
        self, tracer: trace.Tracer, name: str, attributes: dict[str, str], arguments: Callable[[], object] | None
    ) -> None:
        self._token: Any = None
        try:
            if arguments:
                from hajer.tracing.arguments import arguments_json

                attributes = {**attributes, "gen_ai.tool.call.arguments": arguments_json(arguments())}
        except Exception as error:
            swallow(error, f"recording the arguments of `{name}`")
            attributes = {**attributes, "hajer.arguments.lost": type(error).__name__}
        try:
            self._span = tracer.start_span(name, attributes=attributes)
        except Exception as error:
            swallow(error, f"starting the span `{name}`")
            self._span = trace.INVALID_SPAN
        self._inner = trace.set_span_in_context(self._span)

    def __enter__(self) -> None:
        self._token = context.attach(self._inner)

    resume = __enter__

    def pause(self) -> None:
        """Give the context back to a generator's consumer, keeping any span that the generator has open."""
        self._inner = context.get_current()
        self._detach()

    def is_current(self) -> bool:
        return trace.get_current_span() is self._span

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.end(error)

    def end(self, error: BaseException | None) -> None:
        self._detach()
        try:
            try:
                if error is not None and (kind := type(error).__name__) not in _NOT_ERRORS:
                    self._span.set_attribute("error.type", kind)
                    self._span.set_status(trace.StatusCode.ERROR, _message(error))
            finally:
                self._span.end()
        except Exception as failure:
            swallow(failure, "ending a span")

    def _detach(self) -> None:
        if self._token is not None:
            context.detach(self._token)
            self._token = None


def _message(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__
