"""What the server does with traces between requests."""

import asyncio
import logging
from collections.abc import Callable

from anyio import to_thread
from sqlalchemy.exc import DBAPIError

from hajer.server.database import Database, reason_of
from hajer.server.judging import judge_due
from hajer.server.tables import now_ms
from hajer.server.trace_queue import BATCH, queue_backlog
from hajer.server.traces import delete_expired

_log = logging.getLogger(__name__)


async def keep_up(database: Database, retention_days: int) -> None:
    def judge() -> bool:
        """Older traces wait until the new ones are done."""
        return judge_due(database, now_ms()) == BATCH or queue_backlog(database)

    await asyncio.gather(
        _repeat("judge traces", judge, 1),
        _repeat("delete expired traces", lambda: delete_expired(database, retention_days), 60),
    )


async def _repeat(what: str, step: Callable[[], bool], seconds: float) -> None:
    """`step` says whether there is more to do."""
    while True:
        try:
            while await to_thread.run_sync(step):
                pass
        except DBAPIError as error:
            _log.error("cannot %s: %s", what, reason_of(error))
        except Exception:
            _log.exception("cannot %s", what)
        await asyncio.sleep(seconds)
