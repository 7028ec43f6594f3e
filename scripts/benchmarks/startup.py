"""What Hajer costs before it does anything: importing it, asking for help, and calling a declared function."""

import multiprocessing
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measure import Figure, turn_about
from scripted_platform import scripted_platform

_INERT_CALLS = 100_000
# Fewer than the standard batch processor's queue holds, so that neither side drops a span.
_EXPORTED_CALLS = 2000


def run() -> list[Figure]:
    with scripted_platform(200) as platform:
        inert = _in_new_process(_inert, {"HAJER_BASE_URL": platform.url})
        return [*_start_up(), *inert, *_in_new_process(_exporting, platform.env)]


def _start_up() -> list[Figure]:
    commands = (
        [sys.executable, "-c", "pass"],
        [sys.executable, "-c", "from hajer import tool"],
        [os.path.join(sysconfig.get_path("scripts"), "hajer"), "--help"],
    )
    jobs = [lambda command=command: subprocess.run(command, check=True, capture_output=True) for command in commands]
    bare, *times = turn_about(*jobs, rounds=21)
    return [
        Figure(f"{work}, over a bare interpreter", f"{added:.0f} ms", f"{most} ms", added <= most)
        for work, most, seconds in zip(("Importing the SDK", "`hajer --help`"), (25, 120), times, strict=True)
        for added in [(seconds - bare) * 1000]
    ]


def _in_new_process(measure: Callable[[], list[Figure]], settings: dict[str, str]) -> list[Figure]:
    """The SDK decides once a process where its spans go."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _configure, (settings,)) as pool:
        return pool.submit(measure).result()


def _configure(settings: dict[str, str]) -> None:
    for name in [name for name in os.environ if name.startswith(("HAJER_", "OTEL_"))]:
        del os.environ[name]
    os.environ.update(settings, no_proxy="127.0.0.1")


def _look_up(order: int) -> int:
    return order


def _repeated(
    function: Callable[[int], int], calls: int, then: Callable[[], bool] = lambda: True
) -> Callable[[], None]:
    def job() -> None:
        for order in range(calls):
            function(order)
        if not then():
            raise RuntimeError("spans were not delivered")

    return job


def _inert() -> list[Figure]:
    import hajer

    jobs = (_repeated(function, _INERT_CALLS) for function in (_look_up, hajer.tool("look_up")(_look_up)))
    plain, declared = turn_about(*jobs, rounds=9)
    added = (declared - plain) / _INERT_CALLS * 1e6
    return [Figure("A declared function, inert", f"{added:.2f} µs added", "under 1 µs", added < 1)]


def _exporting() -> list[Figure]:
    """Both sides give a span the same attributes and deliver it to the same loopback server."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    import hajer

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{os.environ['HAJER_BASE_URL']}/v1/traces")))
    tracer = provider.get_tracer("app")
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look_up", "hajer.tool.id": "look_up"}

    def in_bare_span(order: int) -> int:
        with tracer.start_as_current_span("execute_tool look_up", attributes=attributes):
            return _look_up(order)

    bare, declared = turn_about(
        _repeated(in_bare_span, _EXPORTED_CALLS, provider.force_flush),
        _repeated(hajer.tool("look_up")(_look_up), _EXPORTED_CALLS, lambda: hajer.flush(30_000)),
        rounds=15,
    )
    each = 1e6 / _EXPORTED_CALLS
    measured = f"{declared / bare:.2f}x a bare span ({declared * each:.0f} µs against {bare * each:.0f} µs)"
    return [Figure("A declared function, exporting, delivery included", measured, "1.3x", declared <= 1.3 * bare)]
