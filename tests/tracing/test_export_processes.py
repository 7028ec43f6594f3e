"""Export at exit and across fork."""

import multiprocessing
import os

import pytest

from scripted_platform import drip
from sdk_fixtures import received

START = """
        import atexit, multiprocessing, os, threading, time, hajer
        from concurrent.futures import ProcessPoolExecutor

        def emit(name):
            with hajer.workflow(name):
                pass
"""


def names(platform):
    return sorted(span.attributes["hajer.workflow.id"] for span in received(platform))


def test_spans_are_sent_at_exit_even_from_late_threads_and_exit_handlers(app, platform):
    done = app(
        START
        + """
        atexit.register(emit, "handler")
        emit("main")
        threading.Timer(0.1, emit, ["thread"]).start()
        """
    )
    assert (names(platform), done.stderr) == (["handler", "main", "thread"], "")


@pytest.mark.parametrize("answer", [503, drip(b"HTTP/1.1 200 OK\r\nX-Slow: "), None], ids=["failing", "drips", "down"])
def test_exit_waits_for_a_bad_platform_no_longer_than_the_deadline(app, platform, answer):
    platform.script = [answer]
    done = app(
        START
        + """
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        atexit.register(lambda: print(time.monotonic() - ended))
        for _ in range(30):
            atexit.register(emit, "handler")
        trace.set_tracer_provider(TracerProvider())
        emit("main")
        ended = time.monotonic()
        """,
        HAJER_TRACE_FLUSH_TIMEOUT_MS="200",
        HAJER_BASE_URL=platform.url if answer else "http://127.0.0.1:9",
    )
    # One deadline for each wait would come to six seconds.
    assert float(done.stdout) < 3
    assert "some spans were not exported before exit" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_sends_its_own_spans_and_not_its_parents(app, platform):
    app(
        START
        + """
        emit("before")
        if pid := os.fork():
            assert os.waitpid(pid, 0)[1] == 0
        emit("parent" if pid else "child")
        """
    )
    assert names(platform) == ["before", "child", "parent"]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing_children_send_their_spans_before_they_exit(app, platform, method):
    app(
        START
        + f"""
        emit("import")
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            child = context.Process(target=emit, args=["process"])
            child.start()
            child.join()
            with ProcessPoolExecutor(1, context) as pool:
                list(pool.map(emit, ["job", "job"]))
        """
    )
    assert [name for name in names(platform) if name != "import"] == ["job", "job", "process"]
