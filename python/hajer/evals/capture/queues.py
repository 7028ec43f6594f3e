"""Whoever takes an item from a queue works for the test that put it there, until it is done with that item."""

import asyncio
import queue
import sys
import weakref
from collections import deque
from typing import Any

from hajer.evals.capture.patch import Function, around
from hajer.evals.capture.work import POOL_JOB, QUEUED_JOB, RUNNERS, Call, Work, blocked_on, current_runner
from hajer.tracing.ownership import WORK


class Items:
    """Who put each item that is in one queue. The item is held so that its id stays its own."""

    def __init__(self) -> None:
        self.by_id: dict[int, deque[tuple[object, Work | None]]] = {}
        # A test that takes from a queue as well as putting there uses it as a pool, of connections or the like.
        self.borrowers: weakref.WeakSet[Call] = weakref.WeakSet()

    def is_set(self) -> bool:
        return any(self.by_id.copy().values())

    def in_line(self) -> set[Call | None]:
        producers = [work for same in self.by_id.copy().values() for _, work in same.copy() if work]
        return {work.owner for work in producers if work.owner not in self.borrowers}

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
        around(kind, "task_done empty", _done)
    get, wait_for = asyncio.Queue.get, asyncio.wait_for

    async def get_when_ready(self: asyncio.Queue[Any]) -> Any:
        _finish_job(items := _items(self))
        with blocked_on(items):
            return await get(self)

    async def wait_in_place(fut: Any, timeout: float | None) -> Any:
        """As later Pythons do. A task of its own would keep the item's owner from the consumer."""
        if getattr(fut, "cr_code", None) is not get_when_ready.__code__ or not timeout or timeout < 0:
            return await wait_for(fut, timeout)
        async with asyncio.timeout(timeout):
            return await fut

    asyncio.Queue.get = get_when_ready  # type: ignore[method-assign]
    if sys.version_info < (3, 12):
        asyncio.wait_for = wait_in_place


def _items(of: object) -> Items:
    return vars(of).get("hajer_items") or vars(of).setdefault("hajer_items", Items())  # type: ignore[no-any-return]


def _put(put: Function, into: object, item: object, *args: Any, **kwargs: Any) -> Any:
    _items(into).by_id.setdefault(id(item), deque()).append((item, WORK.get()))
    try:
        return put(into, item, *args, **kwargs)
    except BaseException:
        _items(into).remove(item, deque.pop)
        raise


def _get(get: Function, source: object, *args: Any, **kwargs: Any) -> Any:
    if taker := _finish_job(items := _items(source)):
        taker.queue = taker.queue if taker.kind == QUEUED_JOB else items
        if taker.owner:
            items.borrowers.add(taker.owner)
    given = dict(zip(("block", "timeout"), args, strict=False)) | kwargs
    with blocked_on(items, given.get("timeout") if given.get("block", True) else 0):
        item = get(source, *args, **kwargs)
    producer = items.remove(item, deque.popleft)
    if producer and _is_job(producer, taker, items):
        job = Work(QUEUED_JOB, producer)
        job.queue, job.consumer = items, taker and (taker.consumer or taker)
        if taker:
            job.born_in, job.by_application = taker.born_in, taker.by_application and taker.owner is job.owner
        _become(job)
    return item


def _is_job(producer: Work, taker: Work | None, items: Items) -> bool:
    theirs, mine = producer.owner, taker and taker.owner
    if not theirs or (taker and mine and (not taker.kind or taker is (producer.consumer or producer))):
        return False
    # A pool's own threads are started by the tests that give it jobs.
    if theirs is mine or producer.kind == POOL_JOB:
        return True
    is_leavings = taker and mine and taker.kind != QUEUED_JOB and theirs.report.start_ns < mine.report.start_ns
    return theirs not in items.borrowers and not is_leavings


def _done(ask: Function, source: object) -> Any:
    """A consumer that says so, or that finds no more to take, has finished its job."""
    if (answer := ask(source)) is not False:
        _finish_job(_items(source))
    return answer


def _finish_job(items: Items) -> Work | None:
    work: Work | None = WORK.get()
    if work and work.kind == QUEUED_JOB and work.queue is items:
        _become(work := work.consumer)
    return work


def _become(work: Work | None) -> None:
    WORK.set(work)
    if work and work.kind and (before := RUNNERS.get(runner := current_runner())):
        work.is_alive, RUNNERS[runner] = before.is_alive, work
