"""hajer.workflow, hajer.component and hajer.tool: each a decorator and a context manager."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from hajer.tracing import emitter
from hajer.tracing.guard import Block, warn_once
from hajer.tracing.ownership import DECLARING_PACKAGES

if TYPE_CHECKING:
    from hajer.tracing.scope import Scope

F = TypeVar("F", bound=Callable[..., Any])


class Declaration(Block):
    def __init__(self, span_name: str, attributes: dict[str, str], arguments: object = None) -> None:
        self._span_name = span_name
        self._attributes = attributes
        self._arguments = arguments
        self._open: list[Scope] = []

    def __call__(self, function: F) -> F:
        from hajer.tracing.wrappers import traced

        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        if isinstance(function, type) or not callable(function):
            warn_once(f"`{self._span_name}` is not traced: it must decorate a function or method")
            return function
        DECLARING_PACKAGES.add(str(getattr(function, "__module__", "")).partition(".")[0])
        is_tool = "hajer.tool.id" in self._attributes
        return cast(F, traced(function, self._span_name, self._attributes, records_arguments=is_tool))

    def __enter__(self) -> None:
        arguments = self._arguments
        if start := emitter.starter():
            scope = start(self._span_name, self._attributes, None if arguments is None else lambda: arguments)
            scope.__enter__()
            self._open.append(scope)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Threads and tasks may share one declaration; each ends the span that is current for it.
        if scopes := self._open[::-1]:
            scope = next((scope for scope in scopes if scope.is_current()), scopes[0])
            self._open.remove(scope)
            scope.end(error)


@overload
def workflow(id: str) -> Declaration: ...
@overload
def workflow(id: F) -> F: ...
def workflow(id: Any) -> Any:
    """One job of the application, start to finish: the span `workflow <id>`."""
    return _declare(id, lambda id: Declaration(f"workflow {id}", {"hajer.workflow.id": id}))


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

    def declaration(id: str) -> Declaration:
        known_as = _text(name) if name else id
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": known_as, "hajer.tool.id": id}
        return Declaration(f"execute_tool {known_as}", attributes, arguments)

    return _declare(id, declaration)


def _declare(id: Any, declaration: Callable[[str], Declaration]) -> Any:
    """Used with no parentheses, a declaration takes the function's name as its id."""
    if callable(id) or isinstance(id, classmethod):
        return declaration(getattr(id, "__name__", type(id).__name__))(id)
    return declaration(_text(id))


def _text(id: object) -> str:
    # Trimmed as a test's metadata is. str.strip also gives a string enum's value, where str() gives its name.
    return str.strip(id if isinstance(id, str) else str(id))
