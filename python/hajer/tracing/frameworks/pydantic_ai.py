"""pydantic-ai: its tool manager sees what the model sent, and a function toolset which function that reaches."""

import copy
import dataclasses
import functools
import importlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from hajer.conventions import ANSWER, SKIPPED
from hajer.tracing import catalog, internals
from hajer.tracing.frameworks.seams import (
    Function,
    after,
    after_awaiting,
    begin_model_call,
    in_subclasses,
    model_seam,
    parsed,
    tool_seam,
    trace_tools,
)
from hajer.tracing.guard import guarded
from hajer.tracing.imports import is_of
from hajer.tracing.tool_call import Stub, ToolCall, declared_on

if TYPE_CHECKING:
    from hajer.tracing.models.model_scope import Exchange, ModelScope

_LAYER, _FUNCTIONS = "pydantic-ai", "pydantic-ai.function"


def patch_manager(module: Any) -> None:
    manager, name = module.ToolManager, internals.PYDANTIC_AI_EXECUTE
    setattr(manager, name, tool_seam(_noting_deferrals(getattr(manager, name)), _asked))
    trace_tools(importlib.import_module(internals.PYDANTIC_AI_OUTPUT), "execute_output_function", _answered)
    catalog.traced_layers.add(_LAYER)
    after_awaiting(manager, "for_run_step", _register_offered)


def _asked(_: object, validated: Any, **__: object) -> ToolCall:
    call, tool = validated.call, validated.tool
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool

    def with_a_stub(stub: Stub, execute: Function) -> Function:
        def method(manager: object, /, *args: Any, **kwargs: Any) -> Any:
            copied: Any = copy.copy(manager)
            copied.toolset = SimpleNamespace(call_tool=lambda *_: stub.give_later())
            return execute(copied, *args, **kwargs)

        return method

    asked = ToolCall(_LAYER, call.tool_name, lambda: parsed(call.args), token=call.tool_call_id, is_proxy=True)
    # A function's stub goes inside the toolsets around it, which may ask for approval.
    return asked._replace(read_result=_result, is_passed_on=hasattr(tool, "call_func"), stand_in=with_a_stub)


def _result(_: object, value: Any) -> object:
    """A `ToolReturn` also has metadata that the model never gets."""
    return value.return_value if is_of(value, {("pydantic_ai", "ToolReturn")}) else value


def _answered(function_schema: Any, *, run_context: Any, args: dict[str, Any], **_: object) -> ToolCall | None:
    """An output function is code that the model has called, as a tool is."""
    if not run_context.tool_name or run_context.partial_output:
        return None
    function = function_schema.function
    name = getattr(function, "__name__", run_context.tool_name)
    return ToolCall(
        _FUNCTIONS, name, lambda: args, declared_on(function), aliases=(run_context.tool_name,), function=function
    )


def _noting_deferrals(execute: Function) -> Function:
    """A toolset that requires approval raises before the tool is reached."""

    @functools.wraps(execute)
    async def method(manager: object, validated: Any, **options: Any) -> Any:
        try:
            return await execute(manager, validated, **options)
        except Exception as error:
            with guarded("recording a deferred call"):
                from hajer.tracing.tool_scope import open_tool_call

                scope = open_tool_call() if type(error).__name__ == "ApprovalRequired" else None
                if scope and scope.call.token == validated.call.tool_call_id and scope.layers == {_LAYER}:
                    scope.span.set_attribute(SKIPPED, True)
            raise

    return method


def _register_offered(manager: Any) -> None:
    for name, tool in manager.tools.items():
        # An external tool is run by the application, out of the manager's sight.
        if (kind := tool.tool_def.kind) != "external":
            schema = functools.partial(getattr, tool.tool_def, "parameters_json_schema")
            function = internals.pydantic_ai_output_function(tool.toolset, name) if kind == "output" else None
            for each in (name, getattr(function, "__name__", name)):
                catalog.register(ANSWER if kind == "output" and not function else _LAYER, each, schema=schema)


def patch_functions(module: Any) -> None:
    trace_tools(module.FunctionToolset, "call_tool", _reached)
    catalog.traced_layers.add(_FUNCTIONS)
    after(module.FunctionToolset, "add_tool", _register_function)


def _reached(toolset: Any, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> ToolCall:
    own_name = getattr(tool, "original_name", None) or name
    own = toolset.tools.get(own_name)
    declared = declared_on(own, getattr(own, "function", None))

    def continues(outer: ToolCall) -> bool:
        return outer.layer == _LAYER and outer.token == ctx.tool_call_id

    def with_a_stub(stub: Stub, call_tool: Function) -> Function:
        """Inside the tool's time limit."""
        stubbed = dataclasses.replace(tool, call_func=lambda *_: stub.give_later())
        return lambda *_, **__: call_tool(toolset, name, tool_args, ctx, stubbed)

    return ToolCall(
        _FUNCTIONS,
        own_name,
        lambda: tool_args,
        declared,
        continues=continues,
        repeats_arguments=True,
        stand_in=with_a_stub,
        function=getattr(own, "function", None),
        read_result=_result,
    )


def _register_function(_: object, tool: Any) -> None:
    function = tool.function
    catalog.register(
        _FUNCTIONS, tool.name, function, lambda: tool.function_schema.json_schema, lambda: declared_on(tool, function)
    )


def patch_models(module: Any) -> None:
    in_subclasses(module.Model, "request", lambda method: model_seam(method, _request, _read))
    in_subclasses(module.Model, "request_stream", _streaming)


def _request(
    model: Any, messages: Any, model_settings: Any, model_request_parameters: Any, *_: object, **__: object
) -> dict[str, Any]:
    offered = [tool.name for tool in model_request_parameters.function_tools]
    return {"model": model.model_name, "provider": model.system, "url": model.base_url, "offered": offered}


def _read(exchange: "Exchange", response: Any) -> None:
    response = response if hasattr(response, "parts") else response.get()
    exchange.asked = [part.tool_name for part in response.parts if part.part_kind == "tool-call"]
    exchange.response_model, exchange.response_id = response.model_name, response.provider_response_id
    if (usage := response.usage).input_tokens:
        exchange.input_tokens, exchange.output_tokens = usage.input_tokens, usage.output_tokens
        exchange.cache_read_tokens, exchange.cache_write_tokens = usage.cache_read_tokens, usage.cache_write_tokens


def _streaming(method: Function) -> Function:
    @functools.wraps(method)
    def request_stream(*args: Any, **kwargs: Any) -> Any:
        return _Stream(method(*args, **kwargs), lambda: begin_model_call(lambda: _request(*args, **kwargs), _read))

    return request_stream


class _Stream:
    def __init__(self, inner: AbstractAsyncContextManager[Any], begin: Callable[[], "ModelScope | None"]) -> None:
        self._inner, self._begin = inner, begin

    async def __aenter__(self) -> Any:
        self._scope = scope = self._begin()
        if scope is None:
            return await self._inner.__aenter__()
        scope.__enter__()
        try:
            self._response = await self._inner.__aenter__()
        except BaseException as error:
            scope.end(error)
            raise
        scope.pause()
        return self._response

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool | None:
        try:
            return await self._inner.__aexit__(kind, error, traceback)
        finally:
            if self._scope:
                self._scope.returned(self._response)
                self._scope.end(error)
