"""The pinned promptfoo as published, with its own receiver, database and Python workers."""

import os
import sys

from hajer.engine.install import installed_engine, quiet_environment
from hajer.settings import Settings
from projects import ENGINE_CACHE, ROOT


def plain_command(*arguments):
    engine = installed_engine(Settings(cache_dir=str(ENGINE_CACHE)))
    entry = engine.bundle.parent / "node_modules" / "promptfoo" / "dist" / "src" / "entrypoint.js"
    return [engine.node, "--import", (ROOT / "tests" / "js" / "preload.mjs").as_uri(), entry, *arguments]


def plain_environment(work_folder, port):
    """The app exports to promptfoo's receiver what it would give Hajer's."""
    app = {"HAJER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "HAJER_CAPTURE_CONTENT": "1", "HAJER_REDACT_CLIENT": "0"}
    engine = {"PROMPTFOO_PYTHON": sys.executable, "PROMPTFOO_CACHE_PATH": str(work_folder / "cache")}
    return os.environ | quiet_environment(work_folder) | app | engine


def tracing_block(port):
    return {"enabled": True, "otlp": {"http": {"enabled": True, "port": port}}}
