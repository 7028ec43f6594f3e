import hashlib
import json
import stat
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, inspect

from hajer.errors import HajerError
from hajer.payload.notes import suite_of
from hajer.server import migrations
from hajer.server.accounts import list_keys
from hajer.server.database import Database, open_database
from hajer.server.settings import database_url, load_server_settings
from hajer.server.tables import text_key
from hajer.server.trace_tables import metadata
from server.platform_process import Server
from server.test_branch_state import FILTERED, hero, on
from server.test_default_branch import covering, strips

# Waits with its imports done, so that all the processes reach the empty database together.
RACER = """
import sys, alembic.command, psycopg
from hajer.server import accounts, database, settings
print(flush=True)
sys.stdin.read()
with database.open_database(settings.database_url(sys.argv[1])) as opened, opened.writing() as connection:
    accounts.create_key(connection, "acme")
"""


def test_the_migrations_build_exactly_the_tables(new_url):
    assert ScriptDirectory(str(migrations.FOLDER)).get_heads() == [migrations.HEAD]
    with open_database(database_url(new_url())) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        for name, table in metadata.tables.items():
            assert inspect(connection).get_pk_constraint(name)["constrained_columns"] == table.primary_key.c.keys()


def test_stored_rows_keep_their_keys_in_every_release():
    assert text_key("main") == hashlib.sha256(b'"main"').hexdigest()[:32]


def test_processes_that_start_together_migrate_once(new_url):
    url, pipes = new_url(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    racers = [subprocess.Popen([sys.executable, "-c", RACER, url], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    assert [(racer.stderr.read(), racer.wait()) for racer in racers] == [(b"", 0)] * 3
    with open_database(database_url(url)) as database, database.reading() as connection:
        keys = list_keys(connection, "acme")
    assert (len(keys), len({key.team_id for key in keys})) == (3, 1)


def test_a_migration_that_fails_changes_nothing(new_url):
    url = database_url(new_url())
    with open_database(url) as database:
        with database.writing() as connection:
            metadata.drop_all(connection)
            connection.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
            connection.exec_driver_sql("CREATE TABLE spans (theirs integer)")
        with pytest.raises(HajerError, match=r"spans.* already exists"), open_database(url):
            pass
        assert inspect(database.engine).get_table_names() == ["spans"]


def test_a_database_from_a_newer_release_is_refused(new_url):
    url = database_url(new_url())
    with open_database(url) as database, database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(HajerError, match="newer release of Hajer; upgrade"), open_database(url):
        pass


def test_the_default_database_is_a_private_file_in_the_data_folder(tmp_path):
    assert load_server_settings({}).database_url.database == str(Path.home() / ".local/share/hajer/server.db")
    with open_database(load_server_settings({"XDG_DATA_HOME": str(tmp_path / "dé 100%?")}).database_url):
        assert stat.S_IMODE((tmp_path / "dé 100%?/hajer/server.db").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "mysql://user:hunter2@127.0.0.1/db",
        "sqlite://",
        "sqlite:///:memory:",
        "postgresql://user:hunter2@127.0.0.1:port/db",
        "postgresql://user:a@hunter2@127.0.0.1/db",
        "postgres://user:hunter2@/db?host={folder}&password=hunter2",
        "postgresql://user:hunter2@/db?host={folder}&port=x",
        "sqlite:///{folder}/notes.txt",
    ],
)
def test_an_unusable_url_names_the_setting_and_hides_the_password(url, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    with (
        pytest.raises(HajerError, match="HAJER_SERVER_DATABASE_URL") as raised,
        open_database(database_url(url.format(folder=tmp_path))),
    ):
        pass
    assert "hunter2" not in str(raised.value)


def test_retention_must_be_a_positive_number_of_days():
    with pytest.raises(HajerError, match="HAJER_SERVER_TRACE_RETENTION_DAYS must be a positive integer"):
        load_server_settings({"HAJER_SERVER_TRACE_RETENTION_DAYS": "0"})


def test_runs_of_the_first_schema_are_put_in_the_order_of_their_commits(new_url):
    payloads = [covering(**on(1)), covering("failed", suiteId=None, **on(2)), covering(**on(1))]
    payloads += [covering(filters=FILTERED, **on(3)), covering(status="aborted", suiteId="billing", **on(2))]
    old = Database(database_url(url := new_url()))
    with old.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrations.FOLDER))
        command.upgrade(config, "0001")
        (schema := MetaData()).reflect(connection)
        connection.execute(schema.tables["teams"].insert(), {"id": "old", "name": "old"})
        place = {"team_id": "old", "ci_name": "", "remote_name": "acme/shop"}
        for number, payload in enumerate(payloads):
            run = {"run_id": payload["runId"], "started_at": number, "representative": number < 3, "summary": b"{}"}
            keys = {
                "suite_key": text_key(suite_of(payload)),
                "branch_key": text_key("main"),
                "on_default_branch": False,
            }
            (run_id,) = connection.execute(schema.tables["runs"].insert(), place | run | keys).inserted_primary_key
            contents = {"obligations": {}, "tests": {'["t1", "file://provider.py", 0]': "p"}, "body": payload}
            packed = {name: zlib.compress(json.dumps(value).encode()) for name, value in contents.items()}
            connection.execute(schema.tables["run_contents"].insert(), packed | {"id": run_id})
    old.engine.dispose()
    with Server(url) as server:
        team = server.team("old")
        team.link()
        assert hero(team)[0] == "failed" and "at 0000002, 0 of 2 suites passing" in hero(team)[1]
        team.upload(covering(**on(1)))
        assert strips(team, query=f"?suite={text_key('orders')}") == [("t1", "pppf")]
