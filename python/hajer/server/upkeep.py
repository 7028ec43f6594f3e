"""What the server does with traces between requests."""

import asyncio
import functools
import logging
import os
from collections.abc import Awaitable, Callable

from anyio import to_process, to_thread
from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from hajer.server.database import Database, reason_of
from hajer.server.judging import Batch, Outcome, judge_batch, store_outcome, take_batches
from hajer.server.tables import now_ms
from hajer.server.trace_queue import BATCH, queue_backlog
from hajer.server.traces import delete_expired

_log = logging.getLogger(__name__)
_database_at = functools.cache(Database)


async def keep_up(database: Database, retention_days: int) -> None:
    os.environ["PYTHONSAFEPATH"] = "1"  # Or the judging process would import from the working directory.
    await asyncio.gather(
        _repeat("judge traces", lambda: _judge_due(database), 1),
        _repeat("delete expired traces", lambda: to_thread.run_sync(delete_expired, database, retention_days), 60),
    )


async def _judge_due(database: Database) -> bool:
    """Rules run in a process of their own, so that requests never wait on them for the interpreter.

    It leaves the writing to this one: a second process could starve behind SQLite's lock.
    """
    batches = await to_thread.run_sync(take_batches, database, now_ms())
    for batch in batches:
        outcome = Outcome({}, set())
        if batch.watched:
            outcome = await to_process.run_sync(_judge_at, database.engine.url, batch, cancellable=True)
        await to_thread.run_sync(store_outcome, database, batch, outcome)
    # Older traces wait until the new ones are done.
    return sum(len(batch.traces) for batch in batches) == BATCH or await to_thread.run_sync(queue_backlog, database)


def _judge_at(url: URL, batch: Batch) -> Outcome:
    return judge_batch(_database_at(url), batch)


async def _repeat(what: str, step: Callable[[], Awaitable[bool]], seconds: float) -> None:
    """`step` says whether there is more to do."""
    while True:
        try:
            while await step():
                pass
        except DBAPIError as error:
            _log.error("cannot %s: %s", what, reason_of(error))
        except Exception:
            _log.exception("cannot %s", what)
        await asyncio.sleep(seconds)
