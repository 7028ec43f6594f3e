import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from projects import ENGINE_CACHE, Project, free_port

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

_CI_PREFIXES = ("GITHUB_", "GITLAB_", "CI_", "CIRCLE", "BUILDKITE")


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's settings or CI's, and the platform is a closed loopback port."""
    for name in list(os.environ):
        if name == "CI" or name.startswith(("HAJER_", "OTEL_", "PROMPTFOO_", *_CI_PREFIXES)):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "1")  # Logfire's would load in every model client.
    monkeypatch.setenv("HAJER_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("HAJER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def hajer(tmp_path):
    """Runs the real command in a new process, in tmp_path unless told otherwise."""

    def run(*arguments, cwd=tmp_path, env=None, timeout=120):
        return subprocess.run(
            [sys.executable, "-m", "hajer", *map(str, arguments)],
            cwd=cwd,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )

    return run


@pytest.fixture(scope="session")
def installed_engines():
    """The real engine, installed once for all tests and test runs."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HAJER_")}
    command = [sys.executable, "-m", "hajer", "eval", "--install-only"]
    subprocess.run(command, env=environment | {"HAJER_CACHE_DIR": str(ENGINE_CACHE)}, check=True)
    return ENGINE_CACHE / "engines"


@pytest.fixture
def engine_cache(installed_engines, isolated_environment, monkeypatch):
    """This test's own cache, with the engine in it. Its receiver gets a port that no other test wants."""
    cache = Path(os.environ["HAJER_CACHE_DIR"])
    (cache / "engines").symlink_to(installed_engines)
    monkeypatch.setenv("HAJER_EVAL_OTLP_PORT", str(free_port()))
    return cache


@pytest.fixture
def project(tmp_path, engine_cache):
    return Project(tmp_path / "project")
