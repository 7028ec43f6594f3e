"""Opening SQLite or PostgreSQL, and the few things that differ between them."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Table, create_engine, event, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from hajer.errors import HajerError
from hajer.server.migrations import migrate
from hajer.text import one_line

CONNECTIONS = 10
_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.
_MIGRATION_LOCK = int.from_bytes(b"hajer")


class Database:
    def __init__(self, url: URL) -> None:
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        options: dict[str, Any] = {"timeout": 30, "isolation_level": None}
        if not self.file:
            options = {"client_encoding": "utf8", "connect_timeout": url.query.get("connect_timeout", 10)}
        self.engine = create_engine(
            url, connect_args=options, pool_size=CONNECTIONS, pool_pre_ping=not self.file, hide_parameters=True
        )
        # SQLite's own waiting is by polling, which starves some writers when there are many.
        self._writer = threading.Lock() if self.file else contextlib.nullcontext()
        if self.file:
            event.listen(self.engine, "connect", _configure_sqlite)

    def __str__(self) -> str:
        url = self.engine.url
        return str(self.file or f"postgresql://{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database}")

    def reading(self) -> Connection:
        return self.engine.connect()

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on disk by the time the block is left."""
        with self._writer, self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


@contextlib.contextmanager
def open_database(url: URL) -> Iterator[Database]:
    """The database, created or migrated as needed. Any number of processes may open it at once."""
    database = Database(url)
    try:
        if database.file:
            _prepare_file(database, database.file)
        with database.writing() as connection:
            if not database.file:
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            migrate(connection)
        yield database
    except DBAPIError as error:
        raise HajerError(
            f"cannot use the database {database}: {reason_of(error)}; check it and HAJER_SERVER_DATABASE_URL"
        ) from error
    finally:
        database.engine.dispose()


def reason_of(error: DBAPIError) -> str:
    """Later lines of a driver's message may quote stored values."""
    return one_line(str(error.orig).partition("\n")[0], 300)


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _prepare_file(database: Database, file: Path) -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise HajerError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the platform needs 3.35 or newer; "
            "use a Python with a newer SQLite, or name a PostgreSQL database in HAJER_SERVER_DATABASE_URL"
        )
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Switching to WAL fails at once, without waiting, when another process is doing the same.
    with FileLock(f"{file}.lock"):
        if not file.exists():
            file.touch(mode=0o600)
        with database.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")  # An expired trace must not linger in free pages.
