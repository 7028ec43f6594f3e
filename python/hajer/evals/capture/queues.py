"""Whoever takes an item from a queue works for the test that put it there, until it asks for the next."""

import asyncio
import queue
import weakref
from collections import deque
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import QUEUED_JOB, RUNNERS, Call, Work, blocked_on, current_runner
from hajer.tracing.ownership import WORK


class Items:
    """Who put each item that is in one queue. The item is held so that its id stays its own."""

    def __init__(self) -> None:
        self.by_id: dict[int, deque[tuple[object, Work | None]]] = {}
        self.producers: weakref.WeakSet[Work] = weakref.WeakSet()
        # Connections and the like are taken and put back by the same code, and are nobody's job.
        self.is_pool = False

    def is_set(self) -> bool:
        return any(self.by_id.copy().values())

    def owners(self) -> set[Call | None]:
        return {work.owner for same in self.by_id.copy().values() for _, work in same.copy() if work}

    def remove(self, item: object, end: Function) -> Work | None:
        same = self.by_id.get(id(item))
        producer: Work | None = end(same)[1] if same else None
        if not same:
            self.by_id.pop(id(item), None)
        return producer


def follow_queues() -> None:
    # The standard class is written in C, and cannot be wrapped.
    shortcuts = {"put_nowait": lambda self, item: self.put(item), "get_nowait": lambda self: self.get(False)}
    queue.SimpleQueue = type("SimpleQueue", (queue.SimpleQueue,), shortcuts)  # type: ignore[misc,assignment]
    for kind, suffix in ((queue.Queue, ""), (queue.SimpleQueue, ""), (asyncio.Queue, "_nowait")):
        around(kind, f"put{suffix}", _put)
        around(kind, f"get{suffix}", _get)
    get = asyncio.Queue.get

    async def get_when_ready(self: asyncio.Queue[Any]) -> Any:
        _finish_job(items := _items(self))
        with blocked_on(items):
            return await get(self)

    asyncio.Queue.get = get_when_ready  # type: ignore[method-assign]


def _items(of: object) -> Items:
    return vars(of).get("hajer_items") or vars(of).setdefault("hajer_items", Items())  # type: ignore[no-any-return]


def _put(put: Function, into: object, item: object, *args: Any, **kwargs: Any) -> Any:
    items, work = _items(into), WORK.get()
    if work and work.queue is items and work.item == id(item):
        items.is_pool = True
        _finish_job(items)
    elif work:
        items.producers.add(work)
    items.by_id.setdefault(id(item), deque()).append((item, work))
    try:
        return put(into, item, *args, **kwargs)
    except BaseException:
        items.remove(item, deque.pop)
        raise


def _get(get: Function, source: object, *args: Any, **kwargs: Any) -> Any:
    taker = _finish_job(items := _items(source))
    given = dict(zip(("block", "timeout"), args, strict=False)) | kwargs
    with blocked_on(items, for_ever=given.get("block", True) and given.get("timeout") is None):
        item = get(source, *args, **kwargs)
    producer = items.remove(item, deque.popleft)
    items.is_pool |= taker in items.producers
    theirs, mine = producer and producer.owner, taker and taker.owner
    if theirs and not items.is_pool and not (taker and not taker.kind and theirs is mine):
        # A call in progress that takes an earlier test's item may be doing its job, or reading its leavings.
        job = Work(QUEUED_JOB, None if mine and mine is not theirs and not mine.report.end_ns else producer)
        job.queue, job.item, job.consumer = items, id(item), taker and (taker.consumer or taker)
        job.born_in = taker.born_in if taker else None
        _become(job)
    elif taker and taker.queue is items:
        taker.item = id(item)
    return item


def _finish_job(items: Items) -> Work | None:
    work: Work | None = WORK.get()
    if work and work.kind == QUEUED_JOB and work.queue is items:
        _become(work := work.consumer)
    if work and work.kind != QUEUED_JOB:
        work.queue = items
    return work


def _become(work: Work | None) -> None:
    WORK.set(work)
    if work and work.kind and (before := RUNNERS.get(runner := current_runner())):
        work.is_alive, RUNNERS[runner] = before.is_alive, work
