"""A function under `hajer.tool`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hajer.conventions import DECLARATION
from hajer.tracing import catalog, emitter
from hajer.tracing.tool_call import Declared, ToolCall, mark
from hajer.tracing.wrappers import lazy_reader, traced

if TYPE_CHECKING:
    from hajer.tracing.scope import Scope


def traced_tool(function: Callable[..., Any], declared: Declared) -> Callable[..., Any]:
    hint, reader = getattr(function, "__name__", None), lazy_reader(function)

    def call_with(arguments: Callable[[], object] | None) -> ToolCall:
        return ToolCall(DECLARATION, declared.name, arguments, declared, hint, function=function)

    without_arguments = call_with(None)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Scope | None":
        if not (pipeline := emitter.pipeline()):
            return None
        if not pipeline.captures_content:
            return pipeline.start_tool(without_arguments)
        return pipeline.start_tool(call_with(lambda: reader()(args, kwargs)))

    wrapper = traced(function, begin)
    # A framework's decorator below this one may have kept the function itself.
    mark(function, declared)
    mark(wrapper, declared)
    catalog.register(DECLARATION, declared.name, function, lambda: _schema(function), lambda: declared)
    return wrapper


def _schema(function: Callable[..., Any]) -> dict[str, Any]:
    from hajer.tracing.parameters import schema_of

    return schema_of(function)
