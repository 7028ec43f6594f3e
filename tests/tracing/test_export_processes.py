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


def test_children_do_not_wait_for_a_platform_that_refuses_connections(app, platform):
    """With this deadline, one that waited would outlast the fixture's own."""
    done = app(
        START
        + """
        if __name__ == "__main__":
            child = multiprocessing.Process(target=emit, args=["process"])
            child.start()
            child.join()
            with multiprocessing.Pool(1) as pool:
                print(pool.map(emit, ["job"] * 3))
        """,
        HAJER_TRACE_FLUSH_TIMEOUT_MS="600000",
        HAJER_BASE_URL="http://127.0.0.1:9",
    )
    assert done.stdout == "[None, None, None]\n"
    assert "some spans were not exported before exit" in done.stderr
    assert "will be retried" not in done.stderr.partition("before exit")[0]


def test_a_servers_daemon_worker_never_waits_for_an_export(app, platform):
    platform.script = [drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")]
    done = app(
        START
        + """
        def serve():
            emit("request")
            os.write(1, b"answered")
            os._exit(0)

        if __name__ == "__main__":
            child = multiprocessing.Process(target=serve, daemon=True)
            child.start()
            child.join()
        """,
        HAJER_TRACE_FLUSH_TIMEOUT_MS="600000",
    )
    assert done.stdout == "answered"


def test_a_pools_worker_waits_once_for_a_platform_that_never_answers(app, platform):
    platform.script = [drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")]
    done = app(
        START
        + """
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                print(len(pool.map(emit, ["job"] * 1000)))
        """,
        HAJER_TRACE_FLUSH_TIMEOUT_MS="300",
    )
    assert done.stdout == "1000\n"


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


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs SIGTERM")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_leaving_a_pools_block_loses_no_span(app, platform, method):
    done = app(
        START
        + f"""
        emit("import")
        if __name__ == "__main__":
            for most_jobs in (None, 2):
                context = multiprocessing.get_context({method!r})
                with hajer.workflow("import"), context.Pool(2, maxtasksperchild=most_jobs) as pool:
                    pool.map(emit, ["job"] * 5, 1)
        """
    )
    assert ([name for name in names(platform) if name != "import"], done.stderr) == (["job"] * 10, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs SIGTERM")
def test_a_pool_still_stops_a_worker_that_is_busy_in_c_and_no_signal_handler_is_set(app, platform):
    done = app(
        START
        + """
        import itertools, signal

        def spin(started):
            started.set()
            sum(itertools.repeat(0))

        if __name__ == "__main__":
            with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
                started = manager.Event()
                pool.apply(emit, ["job"])
                print(pool.apply(signal.getsignal, [signal.SIGTERM]) == signal.SIG_DFL)
                pool.apply_async(spin, [started])
                started.wait()
        """
    )
    assert (done.stdout, names(platform)) == ("True\n", ["job"])
