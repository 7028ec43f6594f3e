"""An application's production traffic, from the real SDK."""

import json
import os
import subprocess
import sys
import textwrap

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from scripted_platform import scripted_platform


def serve(project, source, env):
    """Runs the source in the project's folder, as production, with content captured. Gives what it printed."""
    env = os.environ | {"HAJER_CAPTURE_CONTENT": "1", "HAJER_TRACE_FLUSH_TIMEOUT_MS": "60000"} | env
    command = [sys.executable, "-B", "-c", textwrap.dedent(source)]
    done = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "hajer:" in done.stderr) == (0, False), done.stderr
    return done.stdout


def record(project, source, **env):
    """Writes traces.json as the Collector's file exporter would: one request a line."""
    with scripted_platform(200) as platform:
        serve(project, source, platform.env | env)
    requests = (MessageToDict(ExportTraceServiceRequest.FromString(each.body)) for each in platform.requests)
    return project.write("traces.json", "\r\n".join(map(json.dumps, requests)).encode("utf-8-sig"))
