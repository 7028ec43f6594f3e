"""The real clients against the real server."""

import os
import re
import shutil
import subprocess
import sys

from hajer.project.manifest import load_manifest
from projects import EXAMPLE

APPLICATION = """
import hajer
with hajer.workflow("wf_orders"), hajer.tool("find_order"):
    pass
"""


def test_an_applications_production_trace_arrives(team):
    subprocess.run([sys.executable, "-c", APPLICATION], env=os.environ | team.environment, check=True, timeout=60)
    listed = team.page("/traces")
    assert "wf_orders" in listed
    assert "execute_tool find_order" in team.page("/traces/" + listed.partition('href="/traces/')[2][:32])


def test_the_example_uploaded_by_eval_appears_on_the_tests_page(server, hajer, engine_cache, tmp_path):
    folder, database = shutil.copytree(EXAMPLE, tmp_path / "shop"), {"HAJER_SERVER_DATABASE_URL": server.database_url}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in ("init -b main", "remote add origin git@github.com:acme/shop.git", "add .", "commit -m first"):
        subprocess.run([*git, *step.split()], cwd=folder, check=True, capture_output=True)
    created = hajer(
        "server", "key", "create", "--team", "example", env=database | {"HAJER_BASE_URL": server.url}
    ).stdout
    credentials = dict(line.split("=") for line in created.splitlines())
    hajer("server", "repo", "link", "--team", "example", "acme/shop", "--manifest", folder / "hajer.yaml", env=database)

    done = hajer("eval", "--upload", cwd=folder, env=credentials)
    assert done.returncode == 0, done.stdout + done.stderr
    run_ids, manifest = (
        re.findall(r"run (evalrun_\w+);.*upload uploaded", done.stdout),
        load_manifest(folder / "hajer.yaml"),
    )
    assert len(run_ids) == len(manifest.suites)
    assert re.findall("view the run at (.*)", done.stdout) == [f"{server.url}/runs/{run_id}" for run_id in run_ids]
    again = hajer("upload", run_ids[0], env=credentials)
    assert f"view the run at {server.url}/runs/{run_ids[0]}\n" in again.stdout

    reader = server.team("example")
    page, count = reader.page("/repos/acme/shop/tests"), len(manifest.obligations)
    assert f"{count} of {count} obligations verified" in page
    assert all(f'href="/runs/{run_id}"' in page for run_id in run_ids)
    assert "[I_COMMIT] " in reader.page(f"{reader.api}/eval-runs/{run_ids[0]}")
    assert "execute_tool" in reader.page(f"/runs/{run_ids[0]}")
