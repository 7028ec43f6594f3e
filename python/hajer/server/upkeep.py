"""What the server does with traces between requests."""

import asyncio
import logging

from anyio import to_thread
from sqlalchemy.exc import DBAPIError

from hajer.server.database import Database, reason_of
from hajer.server.traces import delete_expired

_SWEEP_SECONDS = 3600
_log = logging.getLogger(__name__)


async def keep_up(database: Database, retention_days: int) -> None:
    while True:
        try:
            while await to_thread.run_sync(delete_expired, database, retention_days):
                pass
        except DBAPIError as error:
            _log.error("cannot delete expired traces: %s", reason_of(error))
        await asyncio.sleep(_SWEEP_SECONDS)
