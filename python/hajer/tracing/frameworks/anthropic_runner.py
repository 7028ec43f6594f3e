"""The function tools of Anthropic's tool runner."""

import functools
from typing import Any

from hajer.tracing import catalog
from hajer.tracing.arguments import arguments_reader, result_text
from hajer.tracing.frameworks.seams import after, tool_seam, trace_tools
from hajer.tracing.stand_ins import stand_in
from hajer.tracing.tool_call import ToolCall, declared_on

_LAYER = "anthropic"


def patch(tools: Any) -> None:
    for kind in (tools.BetaFunctionTool, tools.BetaAsyncFunctionTool):
        trace_tools(kind, "call", _run_by_the_runner)
        kind.__call__ = property(_called_directly)
    catalog.traced_layers.add(_LAYER)
    for kind in (tools.BetaFunctionTool, tools.BetaAsyncFunctionTool):
        after(kind, "__init__", _register)


def _call(tool: Any, input: object) -> ToolCall:
    return ToolCall(_LAYER, tool.name, lambda: input, declared_on(tool, tool.func), is_proxy=True, function=tool.func)


def _run_by_the_runner(tool: Any, input: object) -> ToolCall:
    return _call(tool, input)._replace(stand_in=functools.partial(stand_in, shape=result_text))


def _called_directly(tool: Any) -> Any:
    """A loop of the application's own may call the tool as the function that it was."""
    read = arguments_reader(tool.func)
    return tool_seam(tool.func, lambda *args, **kwargs: _call(tool, read(args, kwargs)))


def _register(tool: Any, /, *_: object, **__: object) -> None:
    catalog.register(_LAYER, tool.name, tool.func, lambda: tool.input_schema, lambda: declared_on(tool, tool.func))
