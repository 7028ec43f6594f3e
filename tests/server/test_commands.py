import json
import re
import signal
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from factories import make_result
from hajer.cli.main import hajer as main
from server.platform_process import Server, make_git, make_run


def run(url, *arguments):
    return CliRunner().invoke(main, ["server", *map(str, arguments)], env={"HAJER_SERVER_DATABASE_URL": url})


def test_a_key_is_created_listed_and_revoked(server):
    created = [run(server.database_url, "key", "create", "--team", "Équipe 1").stdout for _ in range(2)]
    (key, team_id), (other, same_id) = (
        re.fullmatch(r"HAJER_API_KEY=(\w+)\nHAJER_TEAM_ID=(\w+)\nHAJER_BASE_URL=http://127.0.0.1:\d+\n", lines).groups()
        for lines in created
    )
    assert key != other and team_id == same_id
    client, path = server.client(headers={"Authorization": f"Bearer {key}"}), f"/api/teams/{team_id}/eval-runs"
    assert client.get(path).status_code == 200

    first = json.loads(run(server.database_url, "key", "list", "--team", "Équipe 1", "--json").stdout)["keys"][0]
    assert run(server.database_url, "key", "revoke", first["id"]).exit_code == 0
    assert client.get(path).status_code == 401
    listed = run(server.database_url, "key", "list").stdout
    assert re.search(f"{first['id']} +revoked .* Équipe 1", listed) and key not in listed and other not in listed


def test_linking_attaches_runs_and_reads_the_manifest(server, tmp_path):
    team, manifest = server.team(), tmp_path / "hajer.yaml"
    team.upload(make_run())
    manifest.write_text("version: 1\nobligations:\n  - {id: obl_a, title: Refunds are capped, workflow: wf}\n")
    linked = run(server.database_url, "repo", "link", "--team", team.name, "Acme/Shop", "--manifest", manifest)
    assert linked.stdout == f"Linked Acme/Shop to {team.name}: default branch main, 1 run, 1 obligation.\n"
    assert "Refunds are capped" in team.page("/repos/acme/shop/tests")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["key", "create", "--team", ""], "--team must be 1 to 200 printable characters"),
        (["key", "create", "--team", "a\udcff"], "--team must be 1 to 200 printable characters"),
        (["key", "revoke", "hajer_00000000_c0ffee"], "no key has that id"),
        (["repo", "link", "--team", "nobody", "acme/shop"], "there is no team named 'nobody'"),
        (["repo", "link", "--team", "acme", "shop"], "write the repository as owner/name"),
        (["repo", "link", "--team", "acme", "a/b", "--default-branch", ""], "--default-branch must be"),
        (["repo", "link", "--team", "acme", "a/b", "--manifest", "absent.yaml"], "cannot read absent.yaml"),
    ],
)
def test_bad_input_names_its_cause(server, arguments, message):
    server.team("acme")
    done = run(server.database_url, *arguments)
    assert done.exit_code == 2 and message in done.stderr and "c0ffee" not in done.output


def test_a_busy_port_is_a_clear_error(hajer, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = hajer("server", "run", "--port", port, env={"XDG_DATA_HOME": str(tmp_path)})
    assert done.returncode == 2
    assert done.stderr.startswith(f"hajer server: error: cannot listen on 127.0.0.1 port {port}: Address already in")


def test_the_server_listens_on_loopback_and_stops_quietly(tmp_path):
    with Server(f"sqlite:///{tmp_path}/server.db") as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert server.client().get("/api/health").status_code == 200
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0 and "Traceback" not in server.log()


def test_without_the_extra_the_install_command_is_printed():
    program = "import sys; sys.modules['sqlalchemy'] = None; from hajer.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "server", "key", "list"], capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[server]"' in done.stderr


def test_an_old_sqlite_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    done = run(f"sqlite:///{tmp_path}/server.db", "run", "--port", 0)
    assert done.exit_code == 2 and "needs 3.35 or newer" in done.stderr


def test_a_deleted_run_leaves_nothing_behind_and_only_its_team_deletes_it(server, team):
    kept = team.upload(make_run([make_result(obligationIds=["obl_kept"])]))["runId"]
    result = make_result(outcome="failed", obligationIds=["obl_kept", "obl_stray"], sourceTraceIds=["ab" * 16])
    stray = team.upload(make_run([result], suiteId="stray"))["runId"]
    for name, ids in ((server.team().name, [stray]), (team.name, [stray, "evalrun_0"])):
        assert "the team has no run" in run(server.database_url, "runs", "delete", "--team", name, *ids).stderr
    assert run(server.database_url, "runs", "delete", "--team", team.name, stray).stdout == "Deleted 1 run.\n"
    page = team.page("/repos/acme/shop/tests")
    assert "stray" not in page and "1 of 1 obligation verified" in page
    assert [one["runId"] for one in team.runs()] == [kept]


def test_an_unlinked_repositorys_runs_go_where_they_would_be_without_it(server, team):
    team.link("acme/fork")
    team.upload(make_run(git=make_git(repository="acme/fork")))
    done = run(server.database_url, "repo", "unlink", "--team", team.name, "Acme/Fork")
    assert done.stdout == f"Unlinked acme/fork from {team.name}, and kept its 1 run.\n"
    assert [(one["repository"], one["onDefaultBranch"]) for one in team.runs()] == [("acme/shop", True)]
    assert run(server.database_url, "repo", "unlink", "--team", team.name, "acme/fork").exit_code == 2
