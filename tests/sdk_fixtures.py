"""The SDK decides once a process where spans go. These fixtures make it decide anew, or start a new process."""

import os
import subprocess
import sys
import textwrap

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from hajer.spans.decode import decode_spans
from hajer.tracing import chosen, emitter, guard
from scripted_platform import scripted_platform


@pytest.fixture(autouse=True)
def fresh_sdk(monkeypatch):
    for name, value in {"_pipeline": None, "_awaits_provider": False, "_unusable": False}.items():
        monkeypatch.setattr(emitter, name, value)
    monkeypatch.setattr(guard, "_warned", set())
    monkeypatch.setattr(chosen, "_all", False)
    monkeypatch.setattr(chosen, "_rest", False)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER_SET_ONCE", type(trace._TRACER_PROVIDER_SET_ONCE)())


def recording_provider(**options):
    """A tracer provider, and what returns its ended spans."""
    provider, exporter = TracerProvider(shutdown_on_exit=False, **options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


@pytest.fixture
def spans(fresh_sdk):
    """Gives the application a tracer provider of its own. Call it for the ended spans."""
    provider, ended = recording_provider()
    trace.set_tracer_provider(provider)
    return ended


@pytest.fixture
def platform(monkeypatch):
    """A platform that the SDK is set up to export to. Assign to its `script` to change its answers."""
    with scripted_platform(200) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
        server.script = (200,)
        if emitter._pipeline:
            emitter.flush(5000)


def received(server):
    return [
        span
        for request in server.requests
        for span in decode_spans(request.body, request.headers["Content-Type"], "", 8 * 2**20)
    ]


def tree(spans):
    """Each span's name, with its parent's."""
    names = {span.context.span_id: span.name for span in spans}
    return {span.name: span.parent and names.get(span.parent.span_id, "?") for span in spans}


@pytest.fixture
def app(tmp_path):
    """Runs a program that must exit cleanly."""

    def run(source, *flags, **env):
        (tmp_path / "app.py").write_text(textwrap.dedent(source))
        command = [sys.executable, *flags, "app.py"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=90)
        assert done.returncode == 0, done.stderr
        return done

    return run
