"""The real clients against the real server."""

import os
import subprocess
import sys

APPLICATION = """
import hajer
with hajer.workflow("wf_orders"), hajer.tool("find_order"):
    pass
"""


def test_an_applications_production_trace_arrives(team):
    subprocess.run([sys.executable, "-c", APPLICATION], env=os.environ | team.environment, check=True, timeout=60)
    listed = team.page("/traces")
    assert "workflow wf_orders" in listed
    assert "execute_tool find_order" in team.page("/traces/" + listed.partition('href="/traces/')[2][:32])
