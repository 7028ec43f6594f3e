"""Alembic revisions. A released revision is never edited: databases in use have already run it."""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from hajer.errors import HajerError

# The newest revision, stated here so that a current database opens without loading Alembic.
HEAD = "0003"
VERSION_TABLE = "hajer_schema"
FOLDER = Path(__file__).parent


def migrate(connection: Connection) -> None:
    """Bring the schema up to date, inside the caller's transaction and lock."""
    current = None
    if inspect(connection).has_table(VERSION_TABLE):
        current = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
    if current == HEAD:
        return

    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if current is not None and current not in known:
        raise HajerError(f"the database has schema {current}, from a newer release of Hajer; upgrade Hajer to open it")
    command.upgrade(config, HEAD)
