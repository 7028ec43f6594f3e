import pytest

import hajer

USE = """
        @hajer.evals.provider
        @hajer.workflow("w")
        def call_api(prompt, options, context):
            with hajer.session("s"), hajer.tool("t"):
                return prompt

        print([call_api(n, {}, {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}) for n in range(2)], hajer.flush())
"""


def test_the_public_names_are_these():
    names = ["component", "evals", "flush", "instrument", "service", "session", "tool", "user", "workflow", "wrap"]
    assert hajer.__all__ == ["__version__", *names]
    assert all(getattr(hajer, name).__doc__ for name in names)
    assert hajer.evals.__all__ == ["bind", "provider"]
    assert not hasattr(hajer, "nothing")


def test_importing_hajer_loads_no_library(app):
    done = app("""
        import sys
        before = set(sys.modules)
        import hajer
        print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
        """)
    assert done.stdout == "{'hajer'}\n"


def test_an_exporting_application_loads_nothing_of_the_command(app, platform):
    done = app(
        "\n        import sys, hajer" + USE + "        print({'click', 'yaml', 'httpx'} & set(sys.modules))", "-Werror"
    )
    assert (done.stdout, done.stderr, len(platform.requests)) == ("[0, 1] True\nset()\n", "", 2)


@pytest.mark.parametrize("missing", ["opentelemetry", "opentelemetry.sdk"])
def test_without_the_opentelemetry_sdk_the_code_runs_and_warns_once(app, platform, missing):
    done = app(f"\n        import sys; sys.modules[{missing!r}] = None; import hajer" + USE, "-Werror")
    assert done.stdout == "[0, 1] True\n"
    assert done.stderr.count("\n") == 1 and "the OpenTelemetry SDK is not installed" in done.stderr
    assert not platform.requests


@pytest.mark.parametrize(
    "env",
    [
        {"HAJER_API_KEY": ""},
        {"HAJER_TEAM_ID": ""},
        {"HAJER_DISABLED": "1"},
        {"HAJER_EVAL_RUN_ID": "evalrun_1"},
        {"HAJER_CAPTURE_CONTENT": "perhaps"},
    ],
    ids=str,
)
def test_an_inert_sdk_opens_no_socket_and_starts_no_thread(app, platform, env):
    start = """
        import sys, threading
        sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
        import hajer"""
    done = app(start + USE + "        print(threading.active_count())", **env)
    assert done.stdout == "[0, 1] True\n1\n"
    assert ("HAJER_CAPTURE_CONTENT must be 1 or 0" in done.stderr) == ("HAJER_CAPTURE_CONTENT" in env)
