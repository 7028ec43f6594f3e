"""A test's stubs, in the process that would have run the tool. The receiver chooses each answer."""

import asyncio
import builtins
import dataclasses
import functools
import inspect
import json
import os
import pkgutil
import time
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from opentelemetry import trace

from hajer.conventions import ANSWER, DECLARATION, STUBBED
from hajer.evals.capture.recorder import Recorder
from hajer.protocol import HAS_STUBS, Answer, StubQuestion, StubReply
from hajer.tracing import catalog
from hajer.tracing.tool_scope import ToolScope


class StubError(RuntimeError):
    """The test has failed, and the real tool must not run."""


def has_stubs() -> bool:
    """Whether any test of the suite has."""
    return HAS_STUBS in os.environ


def refusal_before_the_call(recorder: Recorder, trace_id: str) -> str | None:
    return _ask(recorder, owner=trace_id).get("refusal")


def intercept(recorder: Recorder, scope: ToolScope) -> None:
    call = scope.call
    if call.is_passed_on:
        return
    tools = [tool for tool in catalog.all_tools() if tool["name"] in scope.names]
    # A declared function that is called directly has its framework's name too.
    names = list(dict.fromkeys([*scope.names, *(alias for tool in tools for alias in tool["aliases"])]))
    if isinstance(arguments := json.loads(scope.sent or "{}"), dict) and tools:
        arguments = tools[0]["defaults"] | arguments
    reply = _ask(recorder, names=names, args=arguments, canStub=call.can_stub)
    if reply:
        scope.span.set_attribute(STUBBED, True)
        scope.stub = _Stub(reply, call.function, lambda problem: _ask(recorder, names=names, problem=problem))


def _ask(recorder: Recorder, **fields: Any) -> StubReply:
    origin, open_calls = recorder.whereabouts()
    tools = [tool for tool in catalog.all_tools() if tool["layer"] != ANSWER]
    question: StubQuestion = {
        "worker": origin.process,
        "named": f"{trace.get_current_span().get_span_context().trace_id:032x}",
        "owner": origin.owner,
        "open": open_calls,
        "known": [name for tool in tools for name in (tool["name"], *tool["aliases"])],
        "mayLearn": bool(catalog.traced_layers - {ANSWER, DECLARATION}),
        "names": [],
        "args": None,
        "canStub": True,
        **fields,  # type: ignore[typeddict-item]
    }
    try:
        return typing.cast(StubReply, recorder.wire.ask({"stub": question}))
    except (OSError, ValueError) as error:
        return {"refusal": f"[E_STUB_UNKNOWN] Hajer could not look the stubs up ({error}); let the app reach 127.0.0.1"}


class _Stub:
    def __init__(self, reply: StubReply, function: object, report: Callable[[str], object]) -> None:
        self._refusal, self._function, self._report = reply.get("refusal"), function, report
        self._answer: Answer = reply.get("answer", {})
        self._seconds = self._answer.get("delayMs", 0) / 1000

    def give(self) -> Any:
        time.sleep(self._seconds)
        return self._outcome()

    async def give_later(self) -> Any:
        await asyncio.sleep(self._seconds)
        return self._outcome()

    def _outcome(self) -> Any:
        if self._refusal:
            raise StubError(self._refusal)
        try:
            if "raises" not in self._answer:
                return _built(self._answer["returns"], self._function)
            error = _exception(self._answer["raises"])
        except StubError as problem:
            self._report(str(problem))
            raise
        raise error


def _exception(text: str) -> BaseException:
    name, _, message = (part.strip() for part in text.partition(":"))
    kind: Any = None
    with suppress(Exception):
        kind = pkgutil.resolve_name(name) if "." in name else getattr(builtins, name)
    if not (isinstance(kind, type) and issubclass(kind, BaseException)):
        raise StubError(f"[E_STUB_INVALID] {name} is no exception class; name a builtin one, or give its dotted path")
    arguments = [message] if message else []
    # One that needs more than a message, such as a response, may do without its __init__.
    for make in (kind, functools.partial(kind.__new__, kind)):
        with suppress(Exception):
            error: BaseException = make(*arguments)
            str(error), getattr(error, "__notes__", None)
            return error
    raise StubError(f"[E_STUB_INVALID] {name} cannot be made from a message; name a base class, or a subclass that can")


def _built(value: Any, function: Any) -> Any:
    """As the dataclass or Pydantic model that the function is annotated to return."""
    kind: Any = None
    with suppress(Exception):
        function = inspect.unwrap(function)
        function = function.func if isinstance(function, functools.partial) else function
        function = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
        # The parameters' annotations may name what is imported only for a type checker.
        only_result = types.SimpleNamespace(__annotations__={"return": inspect.signature(function).return_annotation})
        kind = typing.get_type_hints(only_result, function.__globals__)["return"]
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            kind = types.GenericAlias(list, typing.get_args(kind)[0])
    if not _has_a_model(kind):
        return value
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(value)
    except Exception as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else {"loc": (), "msg": type(error).__name__}
        cause = f"{'.'.join(map(str, first['loc'])) or 'the value'}: {first['msg']}"
        name = getattr(kind, "__name__", kind)
        raise StubError(
            f"[E_STUB_INVALID] `returns` does not fit {function.__name__}'s {name} ({cause}); correct it"
        ) from None


def _has_a_model(kind: Any) -> bool:
    return (
        dataclasses.is_dataclass(kind)
        or hasattr(kind, "__pydantic_fields__")
        or any(map(_has_a_model, typing.get_args(kind)))
    )
