"""Every private name of another library that the SDK uses. Losing one costs a feature, and never raises."""

import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from hajer.tracing.guard import warn_once

P = ParamSpec("P")
T = TypeVar("T")
# The features that were lost. Without this one, `hajer eval` refuses every trace.
CAPTURE = "following every span and task of a test"
lost: set[str] = set()


def _needed_for(feature: str) -> Callable[[Callable[P, T]], Callable[P, T | None]]:
    def guard(function: Callable[P, T]) -> Callable[P, T | None]:
        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return function(*args, **kwargs)
            except (AttributeError, ImportError, TypeError):
                lost.add(feature)
                warn_once(f"{feature} does not work with this version of the library; upgrade Hajer")
                return None

        return guarded

    return guard


# OpenTelemetry


def global_provider() -> Any:
    """The application's tracer provider, or None. The public call costs as much as the rest of an inert span."""
    trace = sys.modules.get("opentelemetry.trace")
    try:
        return trace and trace._TRACER_PROVIDER
    except AttributeError:
        if not trace or not hasattr(trace, "get_tracer_provider"):  # Another thread is still importing it.
            return None
        provider = trace.get_tracer_provider()
        return None if isinstance(provider, trace.ProxyTracerProvider) else provider


def attributes_of(holder: Any) -> Mapping[str, Any]:
    """A span's, an event's or a link's. The public property copies them under a lock."""
    try:
        return holder._attributes._dict  # type: ignore[no-any-return]
    except AttributeError:
        return getattr(holder, "attributes", None) or {}


def events_and_links(span: Any) -> tuple[Any, Any]:
    try:
        return span._events, span._links
    except AttributeError:
        return span.events, span.links


@_needed_for("keeping exports out of the application's traces")
def suppress_instrumentation() -> None:
    from opentelemetry import context

    context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True, context.Context()))


@_needed_for(CAPTURE)
def lift_limits(tracer: Any, limits: object) -> None:
    tracer._span_limits = tracer._span_limits and limits


@_needed_for(CAPTURE)
def replace_silent_tracers(provider: Any) -> None:
    """Use `provider` where the application's is not set yet, or is turned off by OTEL_SDK_DISABLED."""
    from opentelemetry.trace import ProxyTracer

    kind: Any = type(provider)
    own_tracer, proxied = kind.get_tracer, vars(ProxyTracer).get("_tracer").fget  # type: ignore[union-attr]
    provider._disabled = provider._disabled and False

    @_needed_for(CAPTURE)
    def stand_in(proxy: Any) -> Any:
        return provider.get_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)

    def get_tracer(own: Any, *args: Any, **kwargs: Any) -> Any:
        return own_tracer(provider if getattr(own, "_disabled", False) else own, *args, **kwargs)

    kind.get_tracer = get_tracer
    ProxyTracer._tracer = property(  # type: ignore[method-assign,assignment]
        lambda proxy: (global_provider() is None and stand_in(proxy)) or proxied(proxy)
    )


# Python


@_needed_for(CAPTURE)
def thread_frames() -> dict[int, Any]:
    return sys._current_frames()


@_needed_for(CAPTURE)
def when_a_loop_runs(note: Callable[[Any], None]) -> None:
    """Every implementation of asyncio's loop announces itself through this function, under one name or the other."""
    import asyncio

    announce = asyncio._set_running_loop

    def set_running_loop(loop: Any) -> None:
        announce(loop)
        if loop is not None and type(loop).__weakrefoffset__:
            note(loop)

    asyncio._set_running_loop = asyncio.events._set_running_loop = set_running_loop


# Model clients


def around_aiohttp_requests(session: Any, request: Callable[..., Any]) -> None:
    """`request` gets the original, then its arguments."""
    session._request = functools.partialmethod(
        lambda own, send, *args, **kw: request(send, own, *args, **kw), session._request
    )


def closes_idle_connections(timer: object) -> bool:
    """aiohttp sets this one whenever a connection goes back to its pool."""
    return timer is getattr(sys.modules.get("aiohttp.helpers"), "_weakref_handle", NotImplemented)


@_needed_for("tracing OpenAI calls")
def openai_client(resource: Any) -> Any:
    return resource._client


@_needed_for("reading OpenAI's responses")
def read_completion(invocation: object, completion: object, captures_content: bool) -> None:
    patch = importlib.import_module("opentelemetry.instrumentation.genai.openai.patch")
    patch._set_response_properties(invocation, completion, captures_content)


@_needed_for("reading OpenAI's streams")
def wrap_stream(proxy: type, stream: object, invocation: object, captures_content: bool) -> Any:
    raw = importlib.import_module("opentelemetry.instrumentation.genai.openai._raw_response")
    return raw.wrap_stream_result(proxy, stream, invocation, captures_content)


@_needed_for("ending OpenAI's streams")
def stream_finalizer(stream: Any) -> Any:
    return stream._finalize_success


@_needed_for("recording OpenAI's messages")
def capture_messages(handler: Any) -> None:
    """Its only public switch is an environment variable, which other instrumentation would obey too."""
    modes = type(handler._content_capturing_mode)
    in_events = handler._content_capturing_mode in (modes.EVENT_ONLY, modes.SPAN_AND_EVENT)
    handler._content_capturing_mode = modes.SPAN_AND_EVENT if in_events else modes.SPAN_ONLY
    handler._capture_content = True


def copy_messages_lightly() -> None:
    """The instrumentation deep-copies each message before it writes it as JSON, which is a third of its time."""

    def as_dict(value: Any) -> Any:
        if names := getattr(type(value), "__dataclass_fields__", None):
            return {name: as_dict(getattr(value, name)) for name in names}
        return list(map(as_dict, value)) if type(value) is list else value

    if hasattr(module := sys.modules.get("opentelemetry.util.genai._invocation"), "asdict"):
        vars(module)["asdict"] = as_dict


@_needed_for("tracing Anthropic calls")
def before_anthropic_calls(prepare: Callable[[Any], None]) -> None:
    base = importlib.import_module("anthropic._base_client").BaseClient
    own_tracer = base._tracer.fget

    def tracer(client: Any) -> Any:
        prepare(client)
        return own_tracer(client)

    base._tracer = property(tracer)


@_needed_for("reading the tool calls of Anthropic's streams")
def on_anthropic_events(note: Callable[[Any, Any], None]) -> None:
    """`note` gets a stream's span and each of its events."""
    message = importlib.import_module("anthropic.lib._tracing._streaming").StreamedMessage
    read = message.item

    def item(own: Any, event: object) -> None:
        note(getattr(own, "_span", None), event)
        read(own, event)

    message.item = item


@_needed_for("tracing Anthropic calls")
def set_anthropic_options(client: Any, options: Mapping[str, Any]) -> None:
    client._set_open_telemetry(options)


# Frameworks. These are called while patching, where an error leaves the framework's tools unknown, or while tracing.

AGENTS_INVOKER, AGENTS_INVOKE = "_FailureHandlingFunctionToolInvoker", "_invoke_function_tool_with_metadata"
ADK_CALLER, ADK_TELEMETRY = "google.adk.flows.llm_flows.tools._caller", "google.adk.telemetry._instrumentation"
PYDANTIC_AI_EXECUTE, PYDANTIC_AI_OUTPUT = "_raw_execute", "pydantic_ai._output"
LANGCHAIN_FORMAT = "_format_output"
LANGCHAIN_MODEL_CALLS = ("_generate", "_agenerate", "_stream", "_astream")


def agents_tool_of(invoker: Any) -> Any:
    return invoker._function_tool


@_needed_for("knowing the hand-offs of agents that a test does not reach")
def handoff_target(handoff: Any) -> Any:
    return handoff._agent_ref and handoff._agent_ref()


def agents_invoker_of(invoker: Any, run: Callable[..., Any]) -> Any:
    """A copy that runs something else."""
    return type(invoker)(run, invoker._on_handled_error, function_tool=invoker._function_tool)


def langchain_tool_of(tool: Any, run: Callable[..., Any], run_async: Callable[..., Any]) -> Any:
    """A copy that runs something else."""
    copied = tool.__copy__()
    vars(copied).update(_run=run, _arun=run_async)
    return copied


def pydantic_ai_output_function(toolset: Any, name: str) -> Any:
    schema = toolset.processors[name]._function_schema
    return schema and schema.function


def langchain_methods(tool: Any) -> tuple[Any, Any]:
    """Those through which a subclass implements a tool."""
    return tool._run, tool._arun


def without_langchain_injections(tool: Any, arguments: dict[str, Any]) -> Any:
    return tool._filter_injected_args(arguments)


@_needed_for("reading the parameters of ADK's tools")
def adk_declaration(tool: Any) -> Any:
    return tool._get_declaration()


@_needed_for("naming LiteLLM's providers")
def litellm_details(response: Any) -> Any:
    return response._hidden_params
