"""Alembic runs this file for `migrate`."""

from alembic import context

from hajer.server.migrations import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE, transactional_ddl=True)
context.run_migrations()
