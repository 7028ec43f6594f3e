"""LiteLLM's model calls. It runs no tools."""

import functools
import inspect
import weakref
from typing import TYPE_CHECKING, Any

from hajer.tracing import internals
from hajer.tracing.frameworks.seams import Function, begin_model_call, offered_names
from hajer.tracing.guard import guarded

if TYPE_CHECKING:
    from hajer.tracing.models.model_scope import Exchange, ModelScope

_SCOPE = "hajer_scope"
_followed: set[type] = set()


def patch(litellm: Any) -> None:
    # Not in `litellm.main`, where the async functions call the plain ones.
    for name in ("completion", "acompletion", "responses", "aresponses"):
        setattr(litellm, name, wrapper := _traced(getattr(litellm, name)))
        wrapper.__module__ = litellm.__name__  # Where pickle looks for it.


def _traced(function: Function) -> Function:
    def begin(model: str = "", *_: object, **options: Any) -> "ModelScope | None":
        def describe() -> dict[str, Any]:
            url = options.get("base_url") or options.get("api_base")
            return {"model": model, "url": url, "offered": offered_names(options.get("tools"))}

        if scope := begin_model_call(describe, _read):
            scope.__enter__()
        return scope

    def call(*args: Any, **kwargs: Any) -> Any:
        scope = begin(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            _end(scope, error)
            raise
        return _finish(scope, result)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        scope = begin(*args, **kwargs)
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            _end(scope, error)
            raise
        return _finish(scope, result)

    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def _end(scope: "ModelScope | None", error: BaseException | None) -> None:
    if scope:
        scope.end(error)


def _finish(scope: "ModelScope | None", result: Any) -> Any:
    if scope and (hasattr(result, "__next__") or hasattr(result, "__anext__")):
        scope.pause()
        with guarded("tracing a LiteLLM stream"):
            _follow(type(result))
            vars(result)[_SCOPE] = (scope, weakref.finalize(result, scope.end, None))
    elif scope:
        scope.returned(result)
        scope.end(None)
    return result


def _follow(kind: Any) -> None:
    """The stream keeps its class, which frameworks test for."""
    if kind in _followed:
        return
    _followed.add(kind)
    step, step_async = getattr(kind, "__next__", None), getattr(kind, "__anext__", None)

    def next_(stream: Any) -> Any:
        with _Step(stream) as note:
            return note(step(stream))  # type: ignore[misc]

    async def next_async(stream: Any) -> Any:
        with _Step(stream) as note:
            return note(await step_async(stream))  # type: ignore[misc]

    for name, original, method in (("__next__", step, next_), ("__anext__", step_async, next_async)):
        if original:
            setattr(kind, name, method)


class _Step:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        # Out of reach meanwhile, since a subclass's step may call its base's.
        self._traced = vars(stream).pop(_SCOPE, None)

    def __enter__(self) -> Function:
        if self._traced:
            self._traced[0].resume()
        return self._note

    def _note(self, chunk: Any) -> Any:
        if self._traced:
            self._traced[0].yielded(chunk)
        return chunk

    def __exit__(self, kind: object, error: BaseException | None, traceback: Any) -> None:
        if self._traced and error:
            self._traced[1].detach()
            self._traced[0].__exit__(kind, error, traceback)
        elif self._traced:
            self._traced[0].pause()
            vars(self._stream)[_SCOPE] = self._traced


def _read(exchange: "Exchange", response: Any) -> None:
    """`response` is a completion, a response, or a chunk or an event of either."""
    response = getattr(response, "response", None) or response
    for choice in getattr(response, "choices", None) or ():
        calls = getattr(getattr(choice, "message", None) or choice.delta, "tool_calls", None) or ()
        exchange.asked += [call.function.name for call in calls if call.function and call.function.name]
    for item in getattr(response, "output", None) or ():
        fields = item if isinstance(item, dict) else vars(item)
        exchange.asked += [fields["name"]] if fields.get("type") == "function_call" else []
    if not hasattr(response, "model"):
        return
    exchange.response_model, exchange.response_id = response.model, getattr(response, "id", None)
    details = internals.litellm_details(response) or {}
    exchange.provider = details.get("custom_llm_provider") or exchange.provider
    exchange.url = exchange.url or (str(details["api_base"]) if details.get("api_base") else None)
    if details.get("cache_hit"):
        exchange.input_tokens = exchange.output_tokens = 0
    elif usage := getattr(response, "usage", None):
        is_chat = hasattr(usage, "prompt_tokens")
        exchange.input_tokens = usage.prompt_tokens if is_chat else usage.input_tokens
        exchange.output_tokens = usage.completion_tokens if is_chat else usage.output_tokens
        cache = usage.prompt_tokens_details if is_chat else usage.input_tokens_details
        exchange.cache_read_tokens = getattr(cache, "cached_tokens", None)
        exchange.cache_write_tokens = getattr(usage, "cache_creation_input_tokens", None)
