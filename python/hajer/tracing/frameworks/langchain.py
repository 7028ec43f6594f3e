"""LangChain, and so LangGraph: `BaseTool.run`, and the methods through which a chat model is implemented."""

import functools
import sys
from typing import TYPE_CHECKING, Any

from hajer.conventions import ANSWER, ERROR_CLASS
from hajer.tracing import catalog, internals
from hajer.tracing.frameworks.seams import (
    Function,
    after,
    in_subclasses,
    model_seam,
    offered_names,
    tool_seam,
    trace_tools,
)
from hajer.tracing.guard import guarded
from hajer.tracing.imports import is_of
from hajer.tracing.stand_ins import stand_in
from hajer.tracing.tool_call import Declared, Stub, ToolCall, declared_on

if TYPE_CHECKING:
    from hajer.tracing.models.model_scope import Exchange
    from hajer.tracing.tool_scope import ToolScope

_LAYER = "langchain"
_TOOL_MESSAGE = {("langchain_core", "ToolMessage")}


def patch_tools(module: Any) -> None:
    for name in ("run", "arun"):
        trace_tools(module.BaseTool, name, _call)
    # A subclass may do its work in one of these, and never reach the two above.
    for name in ("run", "arun", "invoke", "ainvoke"):
        in_subclasses(module.BaseTool, name, functools.partial(_overriding, name))
    catalog.traced_layers.add(_LAYER)
    after(module.BaseTool, "__init__", _register)
    after(module, internals.LANGCHAIN_FORMAT, _note_result)
    copy = module.BaseTool.model_copy

    @functools.wraps(copy)
    def model_copy(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        copied = copy(tool, *args, **kwargs)
        with guarded("noting a framework's tools"):
            _register(copied)
        return copied

    module.BaseTool.model_copy = model_copy


def _overriding(name: str, method: Function) -> Function:
    def describe(tool: Any, /, *args: Any, **kwargs: Any) -> ToolCall:
        given: Any = args[0] if args else kwargs.get("input", kwargs.get("tool_input"))
        sent = given["args"] if isinstance(given, dict) and given.get("type") == "tool_call" else given

        def as_a_message(value: object) -> object:
            call_id = given.get("id") if sent is not given else kwargs.get("tool_call_id")
            return getattr(sys.modules["langchain_core.tools.base"], internals.LANGCHAIN_FORMAT)(
                value, None, call_id, tool.name, "success"
            )

        return _call(tool, sent)._replace(
            layer=f"{_LAYER}.{name}",
            token=tool,
            continues=lambda outer: outer.token is tool,
            stand_in=functools.partial(stand_in, shape=as_a_message),
        )

    return method if method.__module__.startswith("langchain_core.") else tool_seam(method, describe)


def _function(tool: Any) -> Any:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None)


def _annotated_method(tool: Any) -> Any:
    run, run_async = internals.langchain_methods(tool)
    return run if "return" in getattr(run, "__annotations__", ()) else run_async


def _declared(tool: Any) -> Declared | None:
    return declared_on(
        tool, getattr(tool, "func", None), getattr(tool, "coroutine", None), *internals.langchain_methods(tool)
    )


def _call(tool: Any, tool_input: Any, *_: object, **__: object) -> ToolCall:
    def arguments() -> object:
        if isinstance(tool_input, dict):
            return internals.without_langchain_injections(tool, tool_input)
        return {next(iter(tool.args), "input"): tool_input}

    def with_a_stub(stub: Stub, run: Function) -> Function:
        """Validation, callbacks and the handling of errors go on as ever."""

        def shaped(value: object) -> object:
            return (value, None) if tool.response_format == "content_and_artifact" else value

        def give(*_: object, **__: object) -> object:
            return shaped(stub.give())

        async def give_later(*_: object, **__: object) -> object:
            return shaped(await stub.give_later())

        return lambda _, /, *args, **kwargs: run(internals.langchain_tool_of(tool, give, give_later), *args, **kwargs)

    # An MCP adapter's tool has a function too, so any tool may be a proxy.
    call = ToolCall(_LAYER, tool.name, arguments, _declared(tool), is_proxy=True, read_result=_result)
    return call._replace(function=_function(tool) or _annotated_method(tool), stand_in=with_a_stub)


def _note_result(content: object, artifact: object, call_id: object, name: str, status: str) -> None:
    """Before it becomes text, which for a dataclass or a model is its repr."""
    from hajer.tracing.tool_scope import open_tool_call

    if status != "error" and (scope := open_tool_call()) and scope.is_named(name):
        scope.record_result(_result(scope, content))


def _result(scope: "ToolScope", output: Any) -> object:
    """What the model gets. A `Command` may carry the graph's whole state."""
    if isinstance(output, list):
        return [_result(scope, each) for each in output]
    if is_of(output, {("langgraph", "Command")}):
        messages = output.update.get("messages") if isinstance(output.update, dict) else None
        last = messages[-1] if isinstance(messages, list) and messages else None
        return _result(scope, last) if is_of(last, _TOOL_MESSAGE) else "<Command>"
    if not is_of(output, _TOOL_MESSAGE):
        return output
    if output.status == "error":
        scope.fail("ToolException", str(output.content))
        scope.span.set_attribute(ERROR_CLASS, "langchain_core.tools.ToolException")
    return output.content


def _register(tool: Any, /, **_: object) -> None:
    # `create_agent` makes a tool with no function for a structured response.
    is_answer = hasattr(tool, "func") and not _function(tool)
    layer = ANSWER if is_answer else _LAYER
    catalog.register(layer, tool.name, _function(tool), lambda: _schema(tool), lambda: _declared(tool))


def _schema(tool: Any) -> dict[str, Any] | None:
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    # A tool of one string is offered to the model under another name than it has here.
    return None if hasattr(tool, "func") and tool.args_schema is None else {"properties": tool.args}


def patch_models(module: Any) -> None:
    for name in internals.LANGCHAIN_MODEL_CALLS:
        in_subclasses(module.BaseChatModel, name, lambda method: model_seam(method, _request, _read))
    in_subclasses(module.BaseChatModel, "with_structured_output", _noting_the_answer)
    module.BaseChatModel.with_structured_output = _noting_the_answer(module.BaseChatModel.with_structured_output)


def _noting_the_answer(method: Function) -> Function:
    @functools.wraps(method)
    def with_structured_output(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        runnable = method(model, *args, **kwargs)
        with guarded("noting a structured answer"):
            schema = args[0] if args else kwargs.get("schema")
            named = schema.get("function", schema) if isinstance(schema, dict) else {}
            if name := named.get("name") or named.get("title") or getattr(schema, "__name__", None):
                catalog.register(ANSWER, name)
        return runnable

    return with_structured_output


def _request(model: Any, /, *_: object, **options: Any) -> dict[str, Any]:
    names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
    name = next((each for each in names if isinstance(each, str)), type(model).__name__)
    return {"model": name, "offered": offered_names(options.get("tools"))}


def _read(exchange: "Exchange", output: Any) -> None:
    """`output` is a whole result, or a chunk whose counts add to those before it."""
    for generation in getattr(output, "generations", [output]):
        message = generation.message
        calls = getattr(message, "tool_call_chunks", None) or getattr(message, "tool_calls", ())
        exchange.asked += [call["name"] for call in calls if call.get("name")]
        facts = {
            **(getattr(output, "llm_output", None) or {}),
            **(generation.generation_info or {}),
            **message.response_metadata,
        }
        exchange.provider = facts.get("model_provider") or exchange.provider
        exchange.response_model = facts.get("model_name") or exchange.response_model
        if usage := getattr(message, "usage_metadata", None):
            details = usage.get("input_token_details") or {}
            exchange.input_tokens = (exchange.input_tokens or 0) + usage["input_tokens"]
            exchange.output_tokens = (exchange.output_tokens or 0) + usage["output_tokens"]
            exchange.cache_read_tokens = (exchange.cache_read_tokens or 0) + (details.get("cache_read") or 0)
            exchange.cache_write_tokens = (exchange.cache_write_tokens or 0) + (details.get("cache_creation") or 0)
            # Each of several choices repeats the usage of the whole call.
            if generation is not output:
                break
