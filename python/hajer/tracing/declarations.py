"""hajer.workflow, hajer.component and hajer.tool: each a decorator and a context manager."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from hajer.conventions import DECLARATION, WORKFLOW_ID
from hajer.tracing import emitter
from hajer.tracing.guard import Block, warn_once
from hajer.tracing.ownership import DECLARING_PACKAGES

if TYPE_CHECKING:
    from hajer.tracing.scope import Scope

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Declaration(Block):
    def __init__(self, span_name: str, attributes: dict[str, str]) -> None:
        self._span_name = span_name
        self._attributes = attributes
        self._open: list[Scope] = []

    def __call__(self, function: T) -> T:
        if isinstance(function, staticmethod | classmethod):
            return cast(T, type(function)(self(function.__func__)))
        if isinstance(function, type) or not callable(function):
            warn_once(f"`{self._span_name}` is not traced: it must decorate a function or method")
            return function
        DECLARING_PACKAGES.add(str(getattr(function, "__module__", "")).partition(".")[0])
        return cast(T, self._trace(function))

    def _trace(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from hajer.tracing.wrappers import traced

        return traced(function, self._start)

    def _start(self, *_: object) -> "Scope | None":
        pipeline = emitter.pipeline()
        return pipeline.start(self._span_name, self._attributes) if pipeline else None

    def __enter__(self) -> None:
        if scope := self._start():
            scope.__enter__()
            self._open.append(scope)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Threads and tasks may share one declaration; each ends the span that is current for it.
        if scopes := self._open[::-1]:
            scope = next((scope for scope in scopes if scope.is_current()), scopes[0])
            self._open.remove(scope)
            scope.end(error)


class _WorkflowDeclaration(Declaration):
    def __init__(self, id: str, arguments: object) -> None:
        super().__init__(f"workflow {id}", {WORKFLOW_ID: id})
        self._arguments = arguments

    def _trace(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from hajer.tracing.wrappers import lazy_reader, traced

        reader = lazy_reader(function)
        return traced(function, lambda args, kwargs: self._start_with(lambda: reader()(args, kwargs)))

    def _start(self, *_: object) -> "Scope | None":
        return self._start_with(None if self._arguments is None else lambda: self._arguments)

    def _start_with(self, arguments: Callable[[], object] | None) -> "Scope | None":
        pipeline = emitter.pipeline()
        return pipeline.start_workflow(self._span_name, self._attributes, arguments) if pipeline else None


class _ToolDeclaration(Declaration):
    def __init__(self, id: str, name: str, arguments: object) -> None:
        from hajer.tracing.tool_call import Declared

        super().__init__(f"execute_tool {name}", {})
        self._declared, self._arguments = Declared(id, name), arguments

    def __call__(self, function: T) -> T:
        from hajer.tracing import frameworks

        # A framework has made its tool already, and its seam will trace the calls.
        return function if frameworks.declare(function, self._declared) else super().__call__(function)

    def _trace(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from hajer.tracing.declared_tools import traced_tool

        return traced_tool(function, self._declared)

    def _start(self, *_: object) -> "Scope | None":
        from hajer.tracing.tool_call import ToolCall

        pipeline, given = emitter.pipeline(), self._arguments
        arguments = None if given is None else lambda: given
        call = ToolCall(DECLARATION, self._declared.name, arguments, self._declared, can_stub=False)
        scope = pipeline.start_tool(call) if pipeline else None
        if scope and scope.stub:
            with scope:
                scope.stub.give()  # A block cannot be left out, so this raises the test's refusal.
        return scope


@overload
def workflow(id: str, *, arguments: Mapping[str, object] | None = None) -> Declaration: ...
@overload
def workflow(id: F) -> F: ...
def workflow(id: Any, *, arguments: Mapping[str, object] | None = None) -> Any:
    """One job of the application, start to finish: the span `workflow <id>`.

    A decorated function's arguments are read from each call; a `with` block states them in `arguments`.
    """
    return _declare(id, lambda id: _WorkflowDeclaration(id, arguments))


@overload
def component(id: str) -> Declaration: ...
@overload
def component(id: F) -> F: ...
def component(id: Any) -> Any:
    """A part of a workflow, such as an agent or a retriever: the span `component <id>`."""
    return _declare(id, lambda id: Declaration(f"component {id}", {"hajer.component.id": id}))


@overload
def tool(id: str, *, name: str | None = None, arguments: Mapping[str, object] | None = None) -> Declaration: ...
@overload
def tool(id: F) -> F: ...
def tool(id: Any, *, name: str | None = None, arguments: Mapping[str, object] | None = None) -> Any:
    """An action the agent can take: the span `execute_tool <name>`, where `name` defaults to the id.

    A decorated function's arguments are read from each call; a `with` block states them in `arguments`.
    """
    return _declare(id, lambda id: _ToolDeclaration(id, _text(name) if name else id, arguments))


def _declare(id: Any, declaration: Callable[[str], Declaration]) -> Any:
    """Used with no parentheses, a declaration takes the name of the function, or of a framework's tool, as its id."""
    if not isinstance(id, str):
        from hajer.tracing import frameworks

        if frameworks.is_tool(id):
            return declaration(id.name)(id)
    if callable(id) or isinstance(id, classmethod):
        return declaration(getattr(id, "__name__", type(id).__name__))(id)
    return declaration(_text(id))


def _text(id: object) -> str:
    # Trimmed as a test's metadata is. str.strip also gives a string enum's value, where str() gives its name.
    return str.strip(id if isinstance(id, str) else str(id))
