"""Putting a span around a framework's function. A fault here never reaches the application."""

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hajer.tracing import emitter
from hajer.tracing.chosen import is_chosen, is_traced
from hajer.tracing.guard import guarded, swallow
from hajer.tracing.tool_call import ToolCall
from hajer.tracing.wrappers import traced

if TYPE_CHECKING:
    from hajer.tracing.models.model_scope import Exchange, ModelScope
    from hajer.tracing.scope import Scope

Function = Callable[..., Any]
# Gets the arguments of the framework's function.
Describe = Callable[..., ToolCall | None]
Read = Callable[["Exchange", Any], None]


def tool_seam(function: Function, describe: Describe) -> Function:
    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Scope | None":
        if not (pipeline := emitter.pipeline()):
            return None
        try:
            if (call := describe(*args, **kwargs)) and (call.declared or is_traced()):
                return pipeline.start_tool(call, is_private=not (call.declared or is_chosen()))
        except Exception as error:
            swallow(error, "tracing a framework's tool")
            pipeline.lose_tool_call()
        return None

    return traced(function, begin)


def trace_tools(owner: object, name: str, describe: Describe) -> None:
    setattr(owner, name, tool_seam(getattr(owner, name), describe))


def begin_model_call(describe: Callable[[], dict[str, Any]], read: Read) -> "ModelScope | None":
    """`describe` gives the first fields of an `Exchange`."""
    with guarded("tracing a framework's model call"):
        if is_traced() and (pipeline := emitter.pipeline()):
            from hajer.tracing.models.model_scope import Exchange, ModelScope

            tracer = pipeline.tracer() if is_chosen() else pipeline.private_tracer
            return ModelScope(tracer, Exchange(**describe()), read, pipeline.captures_content)
    return None


def model_seam(function: Function, describe: Callable[..., dict[str, Any]], read: Read) -> Function:
    return traced(function, lambda args, kwargs: begin_model_call(lambda: describe(*args, **kwargs), read))


def after(owner: object, name: str, note: Function) -> None:
    """`note` gets the method's arguments once it has returned."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        with guarded("noting a framework's tools"):
            note(*args, **kwargs)
        return result

    setattr(owner, name, method)


def after_awaiting(owner: object, name: str, note: Function) -> None:
    """`note` gets the coroutine's result."""
    original = getattr(owner, name)

    @functools.wraps(original)
    async def method(*args: Any, **kwargs: Any) -> Any:
        result = await original(*args, **kwargs)
        with guarded("noting a framework's tools"):
            note(result)
        return result

    setattr(owner, name, method)


def in_subclasses(base: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    """Wrap a method wherever a subclass defines it, now or later. The base's stays: frameworks compare with it."""

    def patch(kind: Any) -> None:
        with guarded("patching a framework's class"):
            # A mixin may bring the method.
            owner = next(each for each in kind.__mro__ if name in vars(each))
            if owner is not base and (owner is kind or base not in owner.__mro__):
                setattr(kind, name, wrap(vars(owner)[name]))

    own = vars(base).get("__init_subclass__")

    def init_subclass(kind: Any, /, **options: Any) -> None:
        (own.__get__(None, kind) if own else super(base, kind).__init_subclass__)(**options)
        patch(kind)

    found: set[type] = set()
    waiting = list(base.__subclasses__())
    while waiting:
        found.add(kind := waiting.pop())
        waiting += kind.__subclasses__()
    for kind in sorted(found, key=lambda kind: len(kind.__mro__)):
        patch(kind)
    base.__init_subclass__ = classmethod(init_subclass)


def parsed(arguments: object) -> object:
    """A model's arguments come as JSON text, which may be empty or malformed."""
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except ValueError:
        return arguments


def offered_names(tools: Any) -> list[str]:
    """From function definitions in OpenAI's or Anthropic's form. With any other among them, none is known."""
    names = [each.get("function", each).get("name") if isinstance(each, dict) else None for each in tools or ()]
    return [name for name in names if name] if all(names) else []
