"""The queue of ended spans, and the thread that empties it."""

import atexit
import os
import random
import sys
import threading
import time
from collections import deque
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from hajer.settings import Settings
from hajer.tracing.export.destination import Destination, is_loopback
from hajer.tracing.export.outgoing import Outgoing
from hajer.tracing.export.weight import weight
from hajer.tracing.guard import swallow, warn_once
from hajer.tracing.internals import suppress_instrumentation

_QUEUE_BYTES = 64 * 2**20
_BATCH_BYTES = 2 * 2**20
_HEAVY_BYTES = 2**20
_DELAY_SECONDS = 1.0
# A collector on this machine may be `hajer eval`, which is waiting to grade a test.
_LOCAL_DELAY_SECONDS = 0.05
_BACKOFF_SECONDS = (0.1, 0.4, 1, 2, 4, 8, 16, 30)


class Exporter(SpanProcessor):
    """May be added to several tracer providers."""

    def __init__(self, settings: Settings) -> None:
        self.is_local = is_loopback(urlsplit(settings.otlp_endpoint or "").hostname or "")
        self._delay = _LOCAL_DELAY_SECONDS if self.is_local else _DELAY_SECONDS
        self._seconds = settings.trace_flush_timeout_ms / 1000
        self._outgoing = Outgoing(settings)
        self._destination = Destination(settings)
        self._reset()
        atexit.register(self._exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """A forked child starts empty: the parent sends what was queued."""
        # Re-entrant, since the garbage collector or a signal handler can end a span while the lock is held.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._queue: deque[tuple[ReadableSpan, int]] = deque()
        self._bytes = 0
        # Running counts of spans: queued, finished with, and waited for by a flush.
        self._queued = self._settled = self._awaited = 0
        self._flushes = self._losses = self._reported_losses = 0
        # The latest flush since which the server was tried and could not be reached.
        self._unreachable_at = -1
        self._started = self._exiting = self._behind = False
        self._exit_seconds = self._seconds
        # Kept only in a process that may be killed between jobs.
        self._open: set[int] = set()

    def on_start(self, span: Span, parent_context: object = None) -> None:
        if _is_pool_worker():
            self._open.add(span.get_span_context().span_id)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            if span.context.trace_flags.sampled:
                self._enqueue(span)
            if self._open:
                self._send_if_outermost(span)
        except Exception as error:
            self._losses += 1
            swallow(error, "queueing a span")

    def _send_if_outermost(self, span: ReadableSpan) -> None:
        """A server that let one wait run out is not waited for again until it has caught up."""
        self._open.discard(span.context.span_id)
        if not (span.parent and span.parent.span_id in self._open) and not self._behind:
            self._behind = not self._drain(self._seconds, patient=False) and self._settled < self._queued

    def flush(self, seconds: float) -> bool:
        """Whether every span that ended since the last flush has been delivered."""
        reported = self._reported_losses
        drained = self._drain(seconds)
        self._reported_losses = self._losses
        return drained and self._losses == reported

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return self._drain(min(timeout_millis / 1000, self._seconds))

    def shutdown(self) -> None:
        """Every wait on the way out shares one deadline. The queue stays open for the other provider."""
        start = time.monotonic()
        drained = self._drain(self._exit_seconds, patient=False)
        self._exit_seconds -= time.monotonic() - start
        if not drained:
            warn_once("some spans were not exported before exit; check the server, or HAJER_TRACE_FLUSH_TIMEOUT_MS")

    def _exit(self) -> None:
        self._exiting = True
        self.shutdown()

    def _enqueue(self, span: ReadableSpan) -> None:
        size = weight(span)
        if size > _HEAVY_BYTES and self._bytes < _QUEUE_BYTES - _HEAVY_BYTES:
            span = self._outgoing.copy(span)  # Costs only as much as survives the clip.
            size = weight(span)
        with self._lock:
            if full := self._bytes + size > _QUEUE_BYTES:
                self._losses += 1
            else:
                self._queue.append((span, size))
                self._queued += 1
                self._bytes += size
                if self._bytes == size or self._bytes - size < _BATCH_BYTES <= self._bytes:
                    self._changed.notify_all()
                if not self._started:
                    self._start()
        if full:
            warn_once("spans are ending faster than they can be exported, so some are dropped")
        elif self._exiting and not threading.current_thread().daemon:
            self.shutdown()  # A later exit handler ended this span, and nothing else would wait for it.

    def _start(self) -> None:
        self._started = True
        try:
            threading.Thread(target=self._work, name="hajer-export", daemon=True).start()
        except RuntimeError:
            self._started = False
            raise
        # A multiprocessing child skips atexit, and forgets the finalizers made before its target starts.
        if util := sys.modules.get("multiprocessing.util"):
            self._finalize()
            util.register_after_fork(self, Exporter._finalize)

    def _finalize(self) -> None:
        sys.modules["multiprocessing.util"].Finalize(None, self._exit, exitpriority=-100)

    def _drain(self, seconds: float, *, patient: bool = True) -> bool:
        """Unless `patient`, the wait ends with the first attempt that does not reach the server."""
        with self._lock:
            target = self._awaited = self._queued
            flush = self._flushes = self._flushes + 1
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._settled >= target or (not patient and self._unreachable_at >= flush), max(seconds, 0)
            )
            return self._settled >= target

    def _work(self) -> None:
        # An instrumented urllib would otherwise trace each export, and export that.
        suppress_instrumentation()
        while True:
            self._send_batch()

    def _send_batch(self) -> None:
        spans, size = [], 0
        with self._lock:
            self._changed.wait_for(lambda: self._queue)
            self._changed.wait_for(lambda: self._awaited > self._settled or self._bytes >= _BATCH_BYTES, self._delay)
            while self._queue and size < _BATCH_BYTES:
                span, span_size = self._queue.popleft()
                spans.append(span)
                size += span_size
        try:
            losses = sum(body is None or not self._deliver(body) for body in self._outgoing.requests(spans))
        except Exception as error:
            swallow(error, "exporting spans")
            losses = 1
        with self._lock:
            self._losses += losses
            self._settled += len(spans)
            self._bytes -= size
            self._behind = self._behind and (losses > 0 or self._settled < self._queued)
            self._changed.notify_all()

    def _deliver(self, body: bytes) -> bool:
        pauses = iter(_BACKOFF_SECONDS)
        while True:
            flushes = self._flushes
            if not (failure := self._destination.post(body)):
                return True
            if failure.unreachable:
                with self._lock:
                    self._unreachable_at = flushes
                    self._changed.notify_all()
            pause = next(pauses, None)
            if failure.retry_after is None or pause is None:
                warn_once(f"spans were not exported: {failure.reason}")
                return False
            if pause >= 1:
                warn_once(f"exporting spans is failing and will be retried: {failure.reason}")
            time.sleep(min(failure.retry_after, _BACKOFF_SECONDS[-1]))
            self._pause(pause * random.uniform(0.8, 1.2), flushes)

    def _pause(self, seconds: float, flushes: int) -> None:
        """A new flush ends the pause, since the server may be back."""
        with self._lock:
            self._changed.wait_for(lambda: self._flushes != flushes, seconds)


def _is_pool_worker() -> bool:
    """Leaving a pool's `with` block ends its workers by a signal. A server's daemon workers must never be held up."""
    current_process = getattr(sys.modules.get("multiprocessing.process"), "current_process", None)
    process = current_process and current_process()
    return bool(process and "PoolWorker" in process.name and type(process).__module__.startswith("multiprocessing"))
