"""The spans of one test, gathered in this process and sent to the receiver."""

import os
import threading
import time
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext

from hajer.tracing.capture.wire import Wire

_BATCH_SPANS = 500
_BATCH_CHARS = 4_000_000


class Binding:
    def __init__(self, parent: SpanContext, attributes: Mapping[str, Any], wire: Wire, flush_seconds: float) -> None:
        self.parent = parent
        self.attributes = attributes
        self.trace_id_text = f"{parent.trace_id:032x}".encode()
        self.thread = threading.get_ident()
        self.started_ns = time.time_ns()
        self.closed = False
        # Whether another process may add spans, whether one was sent the context, and why spans may be missing.
        self.escaped = False
        self.propagated = False
        self.muted = False
        self.problem: str | None = None
        self.sending_seconds = 0.0
        self.running: dict[int, ReadableSpan] = {}
        self._id = os.urandom(8).hex()
        self._wire = wire
        self._flush_seconds = flush_seconds
        self._lock = threading.RLock()
        self._batch: list[ReadableSpan] = []
        self._batch_chars = 0

    def spoil(self, problem: str) -> None:
        self.problem = self.problem or problem

    def add(self, span: ReadableSpan) -> None:
        """Keep an ended span. Once the binding has closed, nothing would flush it, so it goes at once."""
        attributes = span.attributes or {}
        if "hajer.arguments.lost" in attributes:
            self.spoil(f"the arguments of `{span.name}` could not be read; pass the tool plain values")
        with self._lock:
            self._batch.append(span)
            self._batch_chars += sum(len(value) for value in attributes.values() if type(value) is str)
            if self.closed or len(self._batch) >= _BATCH_SPANS or self._batch_chars >= _BATCH_CHARS:
                self.flush()
            self.running.pop(id(span), None)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self.flush()

    def flush(self) -> None:
        """Send the ended spans, and those still running: a tool that has started was used."""
        with self._lock:
            start = time.perf_counter()
            spans, self._batch, self._batch_chars = self._batch, [], 0
            if self.closed:
                # Each once: a long-lived span would otherwise go again with every straggler.
                spans += [span for span in list(self.running.values()) if not hasattr(span, "_hajer_sent")]
                for span in spans:
                    span._hajer_sent = True  # type: ignore[attr-defined]
            if self.escaped and self.muted:
                self.spoil(
                    "it reached another process while a sampler or OTEL_SDK_DISABLED was dropping spans;"
                    " turn that off for evals"
                )
            state = {"id": self._id, "trace": self.trace_id_text.decode(), "closed": self.closed}
            pairs = [(self.parent.trace_id, span) for span in spans]
            try:
                problem = self._wire.send(pairs, self._flush_seconds, state | {"problem": self.problem})
            except Exception as error:
                problem = f"its spans could not be encoded ({type(error).__name__}); give them plain attribute values"
            if problem:
                self.spoil(problem)
            self.sending_seconds += time.perf_counter() - start
