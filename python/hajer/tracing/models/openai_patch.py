"""The methods of OpenAI's library that call a model. Its `stream()` helpers go through `create`."""

import functools
import inspect
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from hajer.tracing import emitter
from hajer.tracing.chosen import is_chosen, is_traced
from hajer.tracing.guard import guarded
from hajer.tracing.imports import when_imported
from hajer.tracing.internals import openai_client

if TYPE_CHECKING:
    from hajer.tracing.models.openai_call import ModelCall

_Function = Callable[..., Any]
_RESOURCES = {
    "openai.resources.chat.completions.completions": "Completions",
    "openai.resources.responses.responses": "Responses",
}


@functools.cache
def install() -> None:
    for name in _RESOURCES:
        when_imported(name, _patch)


def _patch(module: ModuleType) -> None:
    api = _RESOURCES[module.__name__]
    for resource, trace in ((getattr(module, api), _sync), (getattr(module, f"Async{api}"), _async)):
        for name in ("create", "parse"):
            original = getattr(resource, name)
            setattr(resource, name, functools.wraps(original)(trace(original, api)))


def _begin(api: str, resource: Any, kwargs: dict[str, Any]) -> "ModelCall | None":
    if is_traced(client := openai_client(resource)) and (pipeline := emitter.pipeline()):
        with guarded("tracing an OpenAI call"):
            provider = pipeline.provider() if is_chosen(client) else pipeline.private_provider
            return _model_call()(provider, pipeline.captures_content, api, resource, kwargs)
    return None


@functools.cache
def _model_call() -> "type[ModelCall]":
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Fatal under `-W error`.
        from hajer.tracing.models.openai_call import ModelCall
    return ModelCall


def _sync(original: _Function, api: str) -> _Function:
    def method(resource: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = _begin(api, resource, kwargs)
        if call is None:
            return original(resource, *args, **kwargs)
        with call:
            return call.finish(original(resource, *args, **call.read_request()))

    return method


def _async(original: _Function, api: str) -> _Function:
    async def traced(resource: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = _begin(api, resource, kwargs)
        if call is None:
            return await original(resource, *args, **kwargs)
        with call:
            return call.finish(await original(resource, *args, **call.read_request()))

    def method(resource: Any, /, *args: Any, **kwargs: Any) -> Any:
        return (traced if is_traced(openai_client(resource)) else original)(resource, *args, **kwargs)

    # Some of the originals are plain functions that return a coroutine, and libraries look at which.
    return traced if inspect.iscoroutinefunction(original) else method
