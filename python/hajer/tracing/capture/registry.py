"""Which test a span belongs to."""

import os
import threading
from contextvars import ContextVar

from opentelemetry.sdk.trace import ReadableSpan

from hajer.tracing.capture.binding import Binding

CURRENT: ContextVar[Binding | None] = ContextVar("hajer_binding", default=None)


class Call:
    """One call of a provider, in a worker of the engine. A worker serves one call at a time."""

    def __init__(self) -> None:
        self.bindings: list[Binding] = []
        self.unbound_spans: list[ReadableSpan] = []


class Registry:
    def __init__(self) -> None:
        self.open: list[Binding] = []
        self.call: Call | None = None
        self.in_worker = False
        # A forked child's context still holds the trace it was forked in, though it may serve later tests.
        self.inherited_traces: set[int] = set()
        self._last: Binding | None = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        known = [*self.open, *filter(None, [self._last])]
        self.inherited_traces |= {binding.parent.trace_id for binding in known}
        self.open, self.call, self._last, self.in_worker = [], None, None, False

    def begin_call(self) -> Call:
        self.call, self._last = Call(), None
        return self.call

    def enter(self, binding: Binding) -> None:
        self.open.append(binding)
        if self.call:
            self.call.bindings.append(binding)

    def leave(self, binding: Binding) -> None:
        if self.in_worker:
            self._last = binding
        if binding in self.open:
            self.open.remove(binding)

    def owner(self) -> Binding | None:
        """The binding that work starting here and now belongs to."""
        own = CURRENT.get()
        if own and own.parent.trace_id in self.inherited_traces:
            own = None
        if own and not own.closed:
            return own
        # A closed binding in the context means a service that an earlier test happened to start.
        candidates = self.open[:]
        if len({binding.parent.trace_id for binding in candidates}) == 1:
            return candidates[-1]
        if candidates:
            return None
        # Work that a binding left behind. The provider's own code after its `with` block is outside the test.
        last = self._last
        if last and (own or last.thread != threading.get_ident()):
            return last
        return None if self.in_worker else own

    def concerned(self) -> list[Binding]:
        """The owner, or every open binding when there is no telling which."""
        owner = self.owner()
        return [owner] if owner else self.open[:]

    def spoil_open(self, problem: str) -> None:
        for binding in self.open[:]:
            binding.spoil(problem)
