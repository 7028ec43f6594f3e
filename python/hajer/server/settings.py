"""The HAJER_SERVER_* settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from hajer.errors import HajerError
from hajer.settings import positive_integer

_URL_FORMS = "sqlite:////path/to/hajer.db or postgresql://user:password@host/database"


class ServerSettings(NamedTuple):
    database_url: URL
    trace_retention_days: int


def load_server_settings(environ: Mapping[str, str] = os.environ) -> ServerSettings:
    try:
        days = positive_integer(environ.get("HAJER_SERVER_TRACE_RETENTION_DAYS", "").strip() or "30", most=36_500)
    except ValueError as error:
        raise HajerError(f"HAJER_SERVER_TRACE_RETENTION_DAYS {error}") from None
    text = environ.get("HAJER_SERVER_DATABASE_URL", "").strip()
    return ServerSettings(database_url(text) if text else _default_url(environ), days)


def database_url(text: str) -> URL:
    # No message shows the value, since it may hold a password.
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise HajerError(f"HAJER_SERVER_DATABASE_URL is not a database URL; write {_URL_FORMS}") from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        if "@" in (url.host or ""):
            raise HajerError("HAJER_SERVER_DATABASE_URL has an @ in its password; write it as %40")
        url = url.set(drivername="postgresql+psycopg")
        try:
            url.get_dialect()().create_connect_args(url)
        except ArgumentError:
            raise HajerError("HAJER_SERVER_DATABASE_URL has a bad host or port in its query") from None
        return url
    if backend != "sqlite":
        raise HajerError(f"HAJER_SERVER_DATABASE_URL must name SQLite or PostgreSQL; write {_URL_FORMS}")
    if not url.database or url.database == ":memory:" or url.host or url.query:
        raise HajerError(f"HAJER_SERVER_DATABASE_URL must name a SQLite file and nothing else; write {_URL_FORMS}")
    return URL.create("sqlite", database=os.path.abspath(os.path.expanduser(url.database)))


def _default_url(environ: Mapping[str, str]) -> URL:
    base = environ.get("XDG_DATA_HOME") or environ.get("LOCALAPPDATA") or ""
    folder = Path(base) if os.path.isabs(base) else Path.home() / ".local" / "share"
    return URL.create("sqlite", database=str(folder / "hajer" / "server.db"))
