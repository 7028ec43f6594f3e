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


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs SIGTERM")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_leaving_a_pools_block_loses_no_span(app, platform, method):
    done = app(
        START
        + f"""
        emit("import")
        if __name__ == "__main__":
            for most_jobs in (None, 2):
                with multiprocessing.get_context({method!r}).Pool(2, maxtasksperchild=most_jobs) as pool:
                    pool.map(emit, ["job"] * 5, 1)
        """
    )
    assert ([name for name in names(platform) if name != "import"], done.stderr) == (["job"] * 10, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs SIGTERM")
def test_a_pool_still_stops_a_worker_that_is_busy_in_c_and_keeps_the_applications_handler(app, platform):
    done = app(
        START
        + """
        import itertools, signal

        def spin(started):
            started.set()
            sum(itertools.repeat(0))

        def leave(*_):
            os._exit(0)

        def has_own_handler():
            return signal.getsignal(signal.SIGTERM) is leave

        if __name__ == "__main__":
            with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
                started = manager.Event()
                pool.apply(emit, ["job"])
                pool.apply_async(spin, [started])
                started.wait()
            with multiprocessing.Pool(1, signal.signal, [signal.SIGTERM, leave]) as pool:
                pool.apply(emit, ["job"])
                print(pool.apply(has_own_handler))
                pool.close()
                pool.join()
        """
    )
    assert done.stdout == "True\n"
