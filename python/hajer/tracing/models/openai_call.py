"""One OpenAI call's span, from the readers of OpenTelemetry's instrumentation.

Its own wrappers are not used: they use up a generator of messages, and let their errors reach the application.
"""

import functools
from collections.abc import Iterator
from operator import attrgetter
from types import SimpleNamespace, TracebackType
from typing import Any, cast

from openai import AsyncOpenAI
from opentelemetry.instrumentation.genai.openai import chat_wrappers, response_wrappers, utils
from opentelemetry.instrumentation.genai.openai import response_extractors as extractors
from opentelemetry.util.genai.handler import TelemetryHandler
from opentelemetry.util.genai.stream import AbandonedStreamError, finalize_on_aclose, finalize_on_close

from hajer._version import __version__
from hajer.tracing import internals
from hajer.tracing.guard import guarded
from hajer.tracing.models.model_scope import cover_outer_call
from hajer.tracing.scope import is_failure

_GUARD = guarded("recording an OpenAI call")


class _GuardedStream:
    """Mixed into the instrumentation's stream proxies."""

    _self_invocation: Any

    def _process_chunk(self, chunk: object) -> None:
        with _GUARD:
            super()._process_chunk(chunk)  # type: ignore[misc]

    def _on_stream_end(self) -> None:
        with _GUARD:
            super()._on_stream_end()  # type: ignore[misc]
        with _GUARD:
            _end(self._self_invocation, None)

    def _on_stream_error(self, error: BaseException) -> None:
        if isinstance(error, AbandonedStreamError) or not is_failure(error):
            self._on_stream_end()
            return
        with _GUARD:
            super()._on_stream_error(error)  # type: ignore[misc]
        with _GUARD:
            _end(self._self_invocation, error)


class _ChatStream(chat_wrappers.ChatStreamWrapper):
    @property
    def response(self) -> Any:
        """The `stream()` helper closes this, and not the stream."""
        response, finalize = self.__wrapped__.response, internals.stream_finalizer(self)
        return finalize_on_close(response, finalize) if finalize else response


class _AsyncChatStream(chat_wrappers.AsyncChatStreamWrapper):
    @property
    def response(self) -> Any:
        response, finalize = self.__wrapped__.response, internals.stream_finalizer(self)
        return finalize_on_aclose(response, finalize) if finalize else response


def _proxy_class(base: type, *, is_async: bool) -> type:
    """The base claims the methods of both kinds of stream, which misleads code that asks with hasattr."""
    absent = ("__enter__", "__exit__", "__iter__") if is_async else ("__aenter__", "__aexit__")
    members = {name: property(attrgetter(f"__wrapped__.{name}")) for name in absent}
    return type(base.__name__, (_GuardedStream, base), members)


_STREAMS: dict[tuple[str, bool], Any] = {
    kind: _proxy_class(proxy, is_async=kind[1])
    for kind, proxy in {
        ("Completions", False): _ChatStream,
        ("Completions", True): _AsyncChatStream,
        ("Responses", False): response_wrappers.ResponseStreamWrapper,
        ("Responses", True): response_wrappers.AsyncResponseStreamWrapper,
    }.items()
}


class ModelCall:
    """A context manager that ends the span when the call raises."""

    def __init__(
        self, provider: object, captures_content: bool, api: str, resource: Any, kwargs: dict[str, Any]
    ) -> None:
        handler = _handler(provider, captures_content)
        self._api, self._resource, self._kwargs = api, resource, kwargs
        self._content = handler.should_capture_content()
        self._client = cast(Any, internals.openai_client(resource))
        url, model = self._client.base_url, utils.get_value(kwargs.get("model"))
        self._invocation = handler.inference(
            "openai", request_model=model, server_address=url.host, server_port=url.port
        )
        cover_outer_call()

    def read_request(self) -> dict[str, Any]:
        """Records the request, and returns the keyword arguments to make it with."""
        kwargs = self._kwargs = _rereadable(self._kwargs, 4) if self._content else self._kwargs
        with _GUARD:
            if self._api == "Responses":
                extractors.apply_request_attributes(
                    self._invocation, extractors.extract_params(**kwargs), self._content
                )
            else:
                started: Any = SimpleNamespace(inference=lambda *_, **__: self._invocation)
                utils.create_chat_invocation(started, kwargs, self._resource, self._content)
        return kwargs

    def finish(self, result: Any) -> Any:
        """A stream comes back in a proxy that ends the span. Anything else comes back as it is."""
        error = None
        with _GUARD:
            if self._kwargs.get("stream"):
                proxy = _STREAMS[self._api, isinstance(self._client, AsyncOpenAI)]
                if (stream := internals.wrap_stream(proxy, result, self._invocation, self._content)) is not None:
                    return stream
            # The body of a `with_streaming_response` is the application's to read.
            elif not hasattr(result, "http_response") or result.http_response.is_closed:
                error = self._read_response(result)
        _end(self._invocation, error)
        return result

    def _read_response(self, result: Any) -> Any:
        if self._api == "Completions":
            internals.read_completion(self._invocation, result, self._content)
            return None
        extractors.set_invocation_response_attributes(self._invocation, result, self._content, self._kwargs)
        return extractors.get_response_error(result, self._kwargs)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None:
            _end(self._invocation, error if is_failure(error) else None)


def _end(invocation: Any, error: object) -> None:
    with _GUARD:
        if error is None:
            invocation.stop()
        else:
            invocation.fail(error)


@functools.lru_cache(maxsize=4)
def _handler(provider: Any, captures_content: bool) -> TelemetryHandler:
    handler = TelemetryHandler(provider, instrumentation_scope_name="hajer", instrumentation_scope_version=__version__)
    if captures_content:
        internals.capture_messages(handler)
        internals.copy_messages_lightly()
    return handler


def _rereadable(value: Any, depth: int) -> Any:
    """A copy with lists for iterators, down to a message's parts and tool calls."""
    if type(value) is str:
        return value
    if depth and type(value) is dict:
        return {key: _rereadable(item, depth - 1) for key, item in value.items()}
    if depth and (type(value) in (list, tuple) or isinstance(value, Iterator)):
        return [_rereadable(item, depth - 1) for item in value]
    return value
