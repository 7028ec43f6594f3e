"""A tool call's span. The layers that one call passes through share it. No method raises."""

import re
from collections.abc import Callable
from typing import Any

from opentelemetry import context, trace

from hajer.conventions import (
    ALIASES,
    ARGUMENTS,
    DECLARATION,
    ERROR_CLASS,
    FRAMEWORK,
    FUNCTION,
    INNER_ARGUMENTS,
    RESULT,
    RESULT_IS_TEXT,
    TOOL_ID,
    TOOL_NAME,
    WITHIN,
)
from hajer.tracing.arguments import arguments_json, result_text
from hajer.tracing.content_scope import ContentScope
from hajer.tracing.guard import guarded, swallow
from hajer.tracing.internals import attributes_of
from hajer.tracing.scope import is_failure
from hajer.tracing.stand_ins import stand_in
from hajer.tracing.tool_call import Stub, ToolCall

_OPEN = "hajer.tool_call"
_LIKE_JSON = re.compile(r'\s*(?:[\[{"]|-?\d|true|false|null)')
_RESULT_GUARD = guarded("recording a tool's result")


def open_tool_call() -> "ToolScope | None":
    return context.get_value(_OPEN)  # type: ignore[return-value]


def link_to_open_call(span: Any) -> dict[str, str]:
    """A tracer that works from callbacks, as OpenInference does, gives its span for the call a parent of its own."""
    if (scope := open_tool_call()) and (id := scope.span.get_span_context().span_id) != getattr(
        span.parent, "span_id", 0
    ):
        return {WITHIN: f"{id:016x}"}
    return {}


class ToolScope(ContentScope):
    __slots__ = ("_first", "_names", "_tracer", "call", "has_result", "layers", "sent", "stub")

    def __init__(self, tracer: trace.Tracer, call: ToolCall, captures_content: bool, is_private: bool) -> None:
        ContentScope.__init__(self, captures_content)
        self.call, self._tracer = call, tracer
        self.stub: Stub | None = None
        self._first, self.has_result = self, False
        self.layers, self._names = {call.layer}, call.names
        first: Any = self._outer.get(_OPEN)
        is_taken = first and first.takes(call)
        attributes = self._arguments() if captures_content else {}
        self.sent = attributes.get(ARGUMENTS)
        if is_taken:
            self._names |= first._names  # noqa: SLF001
            # What the application declared must reach its exporters. The span model then counts the two as one.
            if is_private or first._tracer is tracer:  # noqa: SLF001
                self.span, self._borrowed = first.span, True
                self.sent, self._first = first.sent or self.sent, first
                first.join(call, attributes)
                return
        self._identify(attributes)
        parent = trace.get_current_span(self._outer) if self._outer else None
        if parent and call.hint and call.hint not in self._names and parent.get_span_context().is_remote:
            attributes[FUNCTION] = call.hint
        self._inner = context.Context(self._outer, **{_OPEN: self})
        if is_private or not (parent and parent.is_recording() and self._borrow(parent, attributes)):
            self.start(tracer, f"execute_tool {attributes[TOOL_NAME]}", attributes)

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def body(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function if self.stub is None else (self.call.stand_in or stand_in)(self.stub, function)

    def is_named(self, name: str | None) -> bool:
        return name in self._names

    def takes(self, call: ToolCall) -> bool:
        """Whether that call is this one, a layer further in. A layer that comes again is a new call."""
        again = call.layer in self.layers
        if call.continues and call.continues(self.call):
            taken = not again or call.token is not None
        else:
            taken = not again and any(map(self.is_named, (*call.names, call.hint)))
        if taken := taken and self.span.is_recording():
            self.layers.add(call.layer)
        return taken

    def join(self, call: ToolCall, attributes: dict[str, Any]) -> None:
        with guarded("tracing a tool call"):
            # The tool's own function also gets what the framework injects, such as the app's dependencies.
            repeats = call.repeats_arguments or (call.declared is not None and call.declared is self.call.declared)
            if (inner := attributes.pop(ARGUMENTS, self.sent)) != self.sent and not repeats:
                attributes[f"{INNER_ARGUMENTS}{len(self.layers) - 1}" if self.sent else ARGUMENTS] = inner
            self._names |= call.names
            self.call = self.call._replace(declared=self.call.declared or call.declared)
            attributes = self._identify({} if repeats else attributes)
            self.span.update_name(f"execute_tool {attributes[TOOL_NAME]}")
            self.span.set_attributes(attributes)

    def returned(self, value: object) -> None:
        if not (self._captures or self.call.read_result):
            return
        with _RESULT_GUARD:
            result = self.call.read_result(self, value) if self.call.read_result else value
            self.record_result(result)

    def record_result(self, result: object) -> None:
        """The innermost layer's stands: those around it only dress it for the model."""
        if self._captures and not self._first.has_result:
            self._first.has_result = True
            self.span.set_attribute(RESULT, result_text(result))
            if isinstance(result, str) and _LIKE_JSON.match(result):
                self.span.set_attribute(RESULT_IS_TEXT, True)

    def raised(self, error: BaseException) -> None:
        super().raised(error)
        if is_failure(error):
            kind = type(error)
            self.span.set_attribute(ERROR_CLASS, f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins."))

    def _arguments(self) -> dict[str, Any]:
        try:
            return {ARGUMENTS: arguments_json(self.call.arguments())} if self.call.arguments else {}
        except Exception as error:
            swallow(error, f"recording the arguments of `execute_tool {self.names[0]}`")
            return {"hajer.arguments.lost": type(error).__name__}

    def _identify(self, attributes: dict[str, Any]) -> dict[str, Any]:
        call = self.call
        attributes["gen_ai.operation.name"] = "execute_tool"
        attributes[TOOL_NAME] = name = call.declared.name if call.declared else call.name
        if call.declared:
            attributes[TOOL_ID] = call.declared.id
        if call.layer != DECLARATION:
            attributes[FRAMEWORK] = call.layer
        elif len(self.layers) > 1:
            attributes[FRAMEWORK] = min(self.layers - {DECLARATION})
        if len(self._names) > 1:
            attributes[ALIASES] = [each for each in self._names if each != name]
        return attributes

    def _borrow(self, span: trace.Span, attributes: dict[str, Any]) -> bool:
        """Take over a library's span for this very call, as Anthropic's tool runner and ADK make."""
        known = attributes_of(span)
        if TOOL_ID in known or FRAMEWORK in known:
            return False
        name = known.get(TOOL_NAME) if known.get("gen_ai.operation.name") == "execute_tool" else None
        if name is None and (title := getattr(span, "name", "")).startswith("execute_tool "):
            name = title.removeprefix("execute_tool ")
        if name is None or (name not in self._names and name != self.call.hint):
            return False
        self._names[name] = None
        self.span, self._borrowed = span, True
        with guarded("tracing a tool call"):
            span.update_name(f"execute_tool {attributes[TOOL_NAME]}")
            span.set_attributes(self._identify(attributes))
        return True
