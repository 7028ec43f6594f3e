"""OpenAI Agents: function tools, those of MCP servers and agents among them, hand-offs, and tools with an executor."""

import copy
import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

from hajer.conventions import HANDOFF
from hajer.tracing import catalog, internals
from hajer.tracing.chosen import is_traced
from hajer.tracing.frameworks.seams import after, parsed, tool_seam, trace_tools
from hajer.tracing.guard import guarded
from hajer.tracing.tool_call import Declared, Stub, ToolCall, declared_on

_LAYER = "openai-agents"


def patch(agents: ModuleType) -> None:
    # Many applications have a package of this name.
    if not hasattr(agents, "RunContextWrapper") or not hasattr(agents, "function_tool"):
        return
    tools = sys.modules["agents.tool"]
    trace_tools(tools, internals.AGENTS_INVOKE, _run_by_the_runner)
    runner = sys.modules["agents.run_internal.tool_execution"]
    setattr(runner, internals.AGENTS_INVOKE, getattr(tools, internals.AGENTS_INVOKE))
    trace_tools(getattr(tools, internals.AGENTS_INVOKER), "__call__", _invoked)
    _note_handled_failures(tools)
    _trace_field(agents.Handoff, "on_invoke_handoff", _handed_off)
    _trace_field(
        tools.CustomTool, "on_invoke_tool", lambda tool, _, text: ToolCall(_LAYER, tool.name, lambda: {"input": text})
    )
    for kind in (tools.ShellTool, tools.LocalShellTool):
        _trace_field(kind, "executor", lambda tool, request: ToolCall(_LAYER, tool.name, lambda: request.data.action))
    catalog.traced_layers.add(_LAYER)
    after(tools.FunctionTool, "__post_init__", _register)
    # Hand-offs in a cycle are added after the agent is made, so they are read again when it runs.
    for method in ("__post_init__", "get_all_tools"):
        after(agents.Agent, method, functools.partial(_register_agent, agents))


def _declared(tool: Any) -> Declared | None:
    return declared_on(tool, getattr(tool, "__wrapped__", None))


def _call(tool: Any, arguments: str, layer: str = _LAYER) -> ToolCall:
    return ToolCall(
        layer, tool.name, lambda: parsed(arguments), _declared(tool), is_proxy=not hasattr(tool, "__wrapped__")
    )


def _run_by_the_runner(*, function_tool: Any, arguments: str, **_: Any) -> ToolCall:
    def with_a_stub(stub: Stub, invoke: Any) -> Any:
        copied = copy.copy(function_tool)
        copied.on_invoke_tool = lambda *_: stub.give_later()
        return lambda **options: invoke(**options | {"function_tool": copied})

    has_invoker = type(function_tool.on_invoke_tool).__name__ == internals.AGENTS_INVOKER
    call = _call(function_tool, arguments)
    return call._replace(
        read_result=lambda _, invocation: invocation.output, is_passed_on=has_invoker, stand_in=with_a_stub
    )


def _invoked(invoker: Any, ctx: object, input: str) -> ToolCall:
    """An application may call a tool's `on_invoke_tool` itself. A stub goes inside it, where errors are handled."""

    def with_a_stub(stub: Stub, invoke: Any) -> Any:
        async def run(*_: object) -> object:
            if prepared := invoker.prepare_arguments(input, tool.name):
                prepared.owner(input, tool.name)  # It refuses what the real tool would.
            return await stub.give_later()

        return lambda *_, **__: invoke(internals.agents_invoker_of(invoker, run), ctx, input)

    tool = internals.agents_tool_of(invoker)
    return _call(tool, input, f"{_LAYER}.invoker")._replace(
        function=getattr(tool, "__wrapped__", None), stand_in=with_a_stub
    )


def _handed_off(handoff: Any, _: object, arguments: str | None = None) -> ToolCall:
    def read_result(scope: Any, agent: Any) -> object:
        scope.span.set_attribute(HANDOFF, True)
        return agent.name

    return ToolCall(_LAYER, handoff.tool_name, lambda: parsed(arguments), can_stub=False, read_result=read_result)


def _note_handled_failures(tools: Any) -> None:
    """A tool's exception becomes a message for the model before it leaves the tool."""
    handle = tools.maybe_invoke_function_tool_failure_error_function

    @functools.wraps(handle)
    async def note(*args: Any, **kwargs: Any) -> Any:
        with guarded("recording a tool's failure"):
            from hajer.tracing.tool_scope import open_tool_call

            if (scope := open_tool_call()) and scope.is_named(kwargs["function_tool"].name):
                scope.raised(kwargs["error"])
        return await handle(*args, **kwargs)

    tools.maybe_invoke_function_tool_failure_error_function = note


class _Traced(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """Passes for the function or the callable object that it stands in for."""

    def __init__(self, function: Any, traced: Callable[..., Any]) -> None:
        super().__init__(function)
        self._self_traced = traced

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._self_traced(*args, **kwargs)


def _trace_field(kind: type, name: str, describe: Callable[..., ToolCall]) -> None:
    """The dataclass's field holds the function that runs the tool. `describe` gets the tool, then its arguments."""

    def read(tool: Any) -> Any:
        function = vars(tool)[name]
        if function is None or not is_traced():
            return function

        def describe_call(*args: Any, **kwargs: Any) -> ToolCall:
            # The application may have put a wrapper of its own around what it read here.
            return describe(tool, *args, **kwargs)._replace(token=tool, continues=lambda outer: outer.token is tool)

        return _Traced(function, tool_seam(function, describe_call))

    def write(tool: Any, function: Any) -> None:
        vars(tool)[name] = function.__wrapped__ if isinstance(function, _Traced) else function

    setattr(kind, name, property(read, write))


def _register(tool: Any) -> None:
    function = getattr(tool, "__wrapped__", None)
    catalog.register(_LAYER, tool.name, function, lambda: tool.params_json_schema, lambda: _declared(tool))


def _register_agent(agents: Any, first: Any, *_: object, **__: object) -> None:
    """With every agent that it can hand off to."""
    reachable = [first]
    for agent in reachable:
        for each in agent.handoffs:
            if isinstance(each, agents.Handoff):
                catalog.register(_LAYER, each.tool_name, schema=functools.partial(getattr, each, "input_json_schema"))
                target = internals.handoff_target(each)
            else:
                catalog.register(_LAYER, agents.Handoff.default_tool_name(target := each))
            if target and id(target) not in map(id, reachable):
                reachable.append(target)
        for tool in agent.tools:
            if isinstance(tool, agents.CustomTool) or getattr(tool, "executor", None):
                catalog.register(_LAYER, tool.name)
