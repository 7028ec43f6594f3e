"""Spans that record what their function took and gave. No method raises."""

from collections.abc import Callable

from hajer.conventions import WORKFLOW_ARGUMENTS, WORKFLOW_RESULT
from hajer.tracing.arguments import TOO_LARGE, result_text
from hajer.tracing.guard import guarded
from hajer.tracing.scope import Scope

_MOST_ITEMS = 1000


class ContentScope(Scope):
    """A generator's result is the list of its items."""

    __slots__ = ("_captures", "_items")

    def __init__(self, captures_content: bool) -> None:
        Scope.__init__(self)
        self._captures = captures_content
        self._items: list[object] = []

    def yielded(self, item: object) -> None:
        if self._captures and len(self._items) <= _MOST_ITEMS:
            self._items.append(item)

    def end(self, error: BaseException | None) -> None:
        if self._items:
            self.returned(self._items if len(self._items) <= _MOST_ITEMS else TOO_LARGE)
        Scope.end(self, error)


class WorkflowScope(ContentScope):
    __slots__ = ()

    def given(self, arguments: Callable[[], object]) -> None:
        self._record(WORKFLOW_ARGUMENTS, arguments)

    def returned(self, value: object) -> None:
        self._record(WORKFLOW_RESULT, lambda: value)

    def _record(self, name: str, read: Callable[[], object]) -> None:
        if self.span.is_recording():
            with guarded("recording a workflow's arguments or result"):
                self.span.set_attribute(name, result_text(read()))
