"""revision_0001.json has the rows that commit 080210d stored for one run and three traces."""

import base64
import json
from pathlib import Path

import pytest
from sqlalchemy import MetaData
from sqlalchemy.exc import IntegrityError

from hajer.rules.model import Rule
from hajer.server import migrations
from hajer.server.database import open_database
from hajer.server.settings import database_url
from hajer.server.tables import now_ms
from hajer.server.trace_tables import traces
from server.platform_process import Server
from server.traffic import RULES, found, judge_now, manifest

FIRST, SECOND, ALONE = (letter * 32 for letter in "abc")


def write_old_database(url, monkeypatch):
    def read(fields):
        if "base64" in fields:
            return base64.b64decode(fields["base64"])
        return fields | {"received_at": now_ms()} if "received_at" in fields else fields

    rows = json.loads(Path(__file__).with_name("revision_0001.json").read_text(), object_hook=read)
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "HEAD", "0001")
        with open_database(database_url(url)) as database, database.writing() as connection:
            (old := MetaData()).reflect(connection)
            for name, its_rows in rows.items():
                connection.execute(old.tables[name].insert(), its_rows)
    return rows


def test_a_database_of_the_first_revision_is_migrated_whole(new_url, monkeypatch):
    rows = write_old_database(url := new_url(), monkeypatch)
    with Server(url) as server:
        team = server.team("acme")
        for query, expected in (
            ({"workflow": "refunds"}, [ALONE, SECOND, FIRST]),
            ({"session": "chat_81", "user": "cust_7"}, [SECOND, FIRST]),
            ({"tool": "verify"}, [ALONE, FIRST]),
            ({"errors": 1}, [SECOND]),
            ({"until": "2025-02-19T21:20:00.050Z"}, [FIRST]),
        ):
            assert [each["traceId"] for each in found(team, **query)] == expected
        spans = [team.http.get(f"{team.api}/traces/{each}").json()["spans"] for each in (FIRST, SECOND, ALONE)]
        assert sum(map(len, spans)) == len(rows["spans"])
        with pytest.raises(IntegrityError), server.database.writing() as connection:
            connection.execute(traces.insert(), rows["traces"][0] | {"trace_id": "d" * 32})
        [run] = team.runs()
        assert "big_refund" in team.page(run["path"]) and run["path"] in team.page(f"/traces/{SECOND}")
        assert "A refund is small" in team.page("/repos/acme/shop/tests")

        team.link(manifest=manifest(small=RULES["small"], verified=Rule("refund", after="verify")))
        judge_now(team)
        # In the last trace, one call ended in the millisecond in which the next began.
        assert [(each["violates"], each["unknown"], each["holds"]) for each in found(team)] == [
            (["small"], ["verified"], []),
            (["small"], [], ["verified"]),
            ([], [], []),
        ]
