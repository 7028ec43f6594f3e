"""Google's Agent Development Kit: each tool's `run_async`, and each model's `generate_content_async`."""

import copy
import functools
import importlib
import inspect
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from hajer.conventions import ANSWER, HIDDEN, SKIPPED
from hajer.tracing import catalog, internals
from hajer.tracing.chosen import is_traced
from hajer.tracing.frameworks.mcp import mcp_result
from hajer.tracing.frameworks.seams import Function, after, after_awaiting, in_subclasses, model_seam, tool_seam
from hajer.tracing.stand_ins import stand_in
from hajer.tracing.tool_call import Declared, Stub, ToolCall, declared_on

if TYPE_CHECKING:
    from hajer.tracing.models.model_scope import Exchange

_LAYER = "google-adk"
# The tool through which an agent with tools fills its `output_schema`.
_ANSWER = "set_model_response"
# A call's arguments, and the names that they had before any callback.
_sent_keys: ContextVar[tuple[object, set[str]] | None] = ContextVar("hajer_adk_keys", default=None)


def patch_tools(module: Any) -> None:
    in_subclasses(module.BaseTool, "run_async", lambda method: tool_seam(method, _call))
    catalog.traced_layers.add(_LAYER)


def _declared(tool: Any) -> Declared | None:
    return declared_on(tool, getattr(tool, "func", None))


def _call(tool: Any, *, args: dict[str, Any], tool_context: object = None, **_: object) -> ToolCall | None:
    if tool.name == _ANSWER:
        if is_traced():
            _skip_current_span()
        return None
    keys = _sent_keys.get()

    def arguments() -> dict[str, Any]:
        """What a callback has added may be a credential."""
        is_sent = keys[1].__contains__ if keys and keys[0] is args else lambda _: True
        return {name: value if is_sent(name) else HIDDEN for name, value in args.items()}

    def continues(outer: ToolCall) -> bool:
        """A subclass may pass the call to its base."""
        return outer.token is tool_context and outer.name == tool.name

    def with_a_stub(stub: Stub, run: Function) -> Function:
        if type(tool).__name__ == "McpTool":
            return stand_in(stub, run, lambda value: mcp_result(value) | {"isError": False})
        if type(tool).__name__ != "FunctionTool":
            return stand_in(stub, run)
        # Its validation goes on as ever.
        copied = copy.copy(tool)
        copied.func = functools.update_wrapper(stand_in(stub, tool.func), tool.func)
        copied.func.__signature__ = inspect.signature(copied.func)
        del copied.func.__wrapped__
        return lambda _, /, **options: run(copied, **options)

    is_proxy = not hasattr(tool, "func")
    return ToolCall(
        _LAYER,
        tool.name,
        arguments,
        _declared(tool),
        None,
        continues,
        tool_context,
        is_proxy,
        function=getattr(tool, "func", None),
        stand_in=with_a_stub,
    )


def patch_requests(module: Any) -> None:
    def register(_: object, tools: Any) -> None:
        for tool in tools or ():
            _register(tool)

    after(module.LlmRequest, "append_tools", register)


def patch_agents(module: Any) -> None:
    """The tools of an agent that a test never reaches are in no request."""

    def register(agent: Any, /, *_: object) -> None:
        for tool in agent.tools:
            if inspect.isroutine(tool):
                schema = functools.partial(lambda function: _schema(module.FunctionTool(function)), tool)
                catalog.register(_LAYER, tool.__name__, tool, schema, functools.partial(declared_on, tool))
            elif hasattr(tool, "func") or hasattr(tool, "agent"):
                _register(tool)

    after(module.LlmAgent, "model_post_init", register)


def _register(tool: Any) -> None:
    catalog.register(
        ANSWER if tool.name == _ANSWER else _LAYER,
        tool.name,
        getattr(tool, "func", None),
        lambda: _schema(tool),
        lambda: _declared(tool),
    )


def _schema(tool: Any) -> Any:
    declaration: Any = internals.adk_declaration(tool)
    return declaration.parameters_json_schema or declaration.parameters.model_dump(exclude_none=True)


def patch_gates(caller: Any) -> None:
    """ADK makes its span for a call also when a callback or a confirmation has held the call back."""

    def note_source(span: Any, source: str, *_: object) -> None:
        if source == "before_tool_callback":
            span.set_attribute(SKIPPED, True)

    def note_gate(answer: object) -> None:
        if answer is not None:
            _skip_current_span()

    def note_keys(tool: object, agent: object, function_args: dict[str, Any], **_: object) -> None:
        _sent_keys.set((function_args, set(function_args)))

    telemetry = importlib.import_module(internals.ADK_TELEMETRY)
    after(telemetry, "record_tool_execution", note_keys)
    after(telemetry, "record_response_source", note_source)
    after_awaiting(caller, "apply_confirmation_gate", note_gate)


def _skip_current_span() -> None:
    from opentelemetry import trace

    if getattr(span := trace.get_current_span(), "name", "").startswith("execute_tool "):
        span.set_attribute(SKIPPED, True)


def patch_models(module: Any) -> None:
    in_subclasses(module.BaseLlm, "generate_content_async", lambda method: model_seam(method, _request, _read))


def _request(model: Any, llm_request: Any, *_: object, **__: object) -> dict[str, Any]:
    return {"model": llm_request.model or model.model, "offered": list(llm_request.tools_dict)}


def _read(exchange: "Exchange", response: Any) -> None:
    parts = (response.content and response.content.parts) or ()
    exchange.asked += [part.function_call.name for part in parts if part.function_call and part.function_call.name]
    exchange.response_model = response.model_version or exchange.response_model
    if (usage := response.usage_metadata) and usage.prompt_token_count is not None:
        exchange.input_tokens = usage.prompt_token_count + (usage.tool_use_prompt_token_count or 0)
        exchange.output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        exchange.cache_read_tokens = usage.cached_content_token_count
    exchange.is_complete = bool(not response.partial and response.finish_reason and usage)
