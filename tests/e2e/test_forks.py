"""An app is imported once and forked where that changes no verdict. Scripts are served the same way."""

import sys
import sysconfig

import pytest

from projects import CANCELS, NEVER_CANCELS, case

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

COUNTED = "with open('imports.log', 'a') as log: log.write('x')\n"
BATCHED = """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
TracerProvider().add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
"""
THREAD = """
import queue, threading
jobs, done = queue.Queue(), queue.Queue()
threading.Thread(target=lambda: [done.put(job) for job in iter(jobs.get, None)], daemon=True).start()
"""
DATABASE = "import sqlite3; db = sqlite3.connect(''); db.execute('create table t (a)')"
SCRATCH = "import os, tempfile; folder = tempfile.TemporaryDirectory()"
SAME, EACH_ITS_OWN = 1, 3
# What the app does on import, what a call returns, whether it can be forked, and how many outputs three processes give.
APPS = {
    "plain": ("seen = []", "seen.append(1) or len(seen)", True, SAME),
    "unseeded": ("import random", "random.random()", True, EACH_ITS_OWN),
    "unseeded numpy": ("import numpy.random", "numpy.random.rand()", True, EACH_ITS_OWN),
    "a library's generator": (
        "from aiohttp._websocket.writer import WebSocketWriter as W",
        "W.__init__.__kwdefaults__['random'].random()",
        True,
        EACH_ITS_OWN,
    ),
    "a span exporter's thread": (BATCHED, "__import__('threading').active_count()", True, SAME),
    "seeded": ("import random; random.seed(7)", "random.random()", False, SAME),
    "seeded numpy": ("import numpy.random; numpy.random.seed(7)", "numpy.random.rand()", False, SAME),
    "its own generator": ("import random; own = random.Random()", "own.random()", False, EACH_ITS_OWN),
    "a session id": ("import uuid; session = uuid.uuid4()", "session", False, EACH_ITS_OWN),
    "an id made by a library": (
        "import pydantic, uuid; id = pydantic.create_model('S', id=(object, pydantic.Field(default_factory=uuid.uuid4)))().id",
        "id",
        False,
        EACH_ITS_OWN,
    ),
    "a function of random's": (
        "import pickle; from random import choice; G = type('G', (), {'pick': choice})",
        "pickle.loads(pickle.dumps(G().pick))('x')",
        True,
        SAME,
    ),
    "a thread": (THREAD, "jobs.put(1) or done.get(timeout=5)", False, SAME),
    "a database": (DATABASE, "db.execute('insert into t values (1)').lastrowid", False, SAME),
    "an open file": ("source = open(__file__, 'rb', buffering=0)", "source.read(20)", False, SAME),
    "a scratch folder": (SCRATCH, "os.mkdir(folder.name + '/mine')", False, SAME),
    "shared memory": ("import mmap; page = mmap.mmap(-1, 1)", "(page[0], page.write(b'x'))", False, SAME),
}


def imports(project):
    return len((project.folder / "imports.log").read_text())


def conversations(project, **keys):
    """Each gets a process of its own."""
    tests = [case(id, CANCELS) for id in "abc"]
    project.suite(
        *(test | {"metadata": test["metadata"] | {"conversationId": test["vars"]["q"]}} for test in tests), **keys
    )


@pytest.mark.parametrize("app", APPS)
def test_a_fork_is_like_a_process_that_imported_the_app_itself(project, app):
    setup, value, is_forked, distinct = APPS[app]
    project.provider(f"cancel_order(); return str({value})", setup=COUNTED + setup)
    conversations(project)
    run = project.run("--verbose", env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"})
    assert (run.code, len({result["output"] for result in run.results})) == (0, distinct), run
    assert (imports(project), "each worker imports" in run.err) == (1 if is_forked else 3, not is_forked), run


LAZY = """
def use():
    from . import part
    return part.value()
def __getattr__(name):
    if name != "value":
        raise AttributeError(name)
    globals()[name] = __import__("importlib").import_module("lazy.value").value
    return globals()[name]
"""
ONE, USE = "value = lambda: 1", "got = lazy.use()"
# A module that a library imports on first use, how a call comes to use it, and whether later forks find it imported.
LATE = {
    "plain": (ONE, USE, True),
    "past a change of path": (ONE, f"sys.path.insert(0, 'elsewhere'); {USE}", True),
    "by the app's own statement": (ONE, "from lazy import part; got = part.value()", False),
    "a thread": (THREAD + "value = lambda: jobs.put(1) or done.get(timeout=5)", USE, False),
    "an open file": ("own = open(__file__, 'rb', buffering=0); value = lambda: int(own.read(1) == b'o')", USE, False),
    "set up by a variable": ("import os; value = os.getenv('ON', '').__len__", f"os.environ['ON'] = '1'; {USE}", False),
    "set up by code": ("import sys; on = sys.on; value = lambda: on", f"sys.on = 1; {USE}", False),
    "hanging unless set up": (
        f"import sys, time; time.sleep(getattr(sys, 'on', 600)); {ONE}",
        f"sys.on = 0; {USE}",
        False,
    ),
    "under a mock": (
        "from time import process_time as value",
        f"from unittest import mock\nwith mock.patch('time.process_time', return_value=1): {USE}",
        False,
    ),
    "changing the path": (f"import sys; sys.path.insert(0, 'vendor'); {ONE}", USE, False),
    "importing the user's code": ("from mine import value", USE, False),
    "beside a function of its module's name": (ONE, "got = lazy.value() * lazy.use()", False),
}


def install(project, **modules):
    """Makes them libraries, and returns the variables for that."""
    site = sysconfig.get_path("purelib", "posix_user", {"userbase": project.folder / "home"})
    for name, source in modules.items():
        project.write(f"{site}/lazy/{name}.py", source)
    return {"PYTHONUSERBASE": str(project.folder / "home"), "PYTHONPATH": site, "HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"}


@pytest.mark.parametrize("library", LATE)
def test_what_a_library_imports_on_first_use_is_shared_where_that_changes_nothing(project, library):
    source, use, is_shared = LATE[library]
    env = install(project, __init__=LAZY, part=source, value=ONE)
    project.write("mine.py", ONE)
    body = f"had = 'lazy.part' in sys.modules\n{use}\ncancel_order(); return f'{{got}} {{had}}'"
    project.provider(body, setup="import lazy, os, sys")
    conversations(project)
    run = project.run("-j", 1, env=env)
    assert [result["output"] for result in run.results] == ["1 False", *[f"1 {is_shared}"] * 2], run


PASSES = "def get_assert(*_): return True"
# A script, and whether its import of the library is made once for its later calls.
SCRIPTS = {
    "at the top": (f"'A check.'\nimport os\nLIMIT = 3\nimport lazy\nprint()\n{PASSES}", True),
    "through a helper": (f"import plain_helper\n{PASSES}", True),
    "first in the function": ("def get_assert(*_):\n    import lazy\n    return True", True),
    "after a call": (f"import warnings\nwarnings.simplefilter('error')\nimport lazy\n{PASSES}", False),
    "after an assignment on its line": (f"import sys\nsys.on = 1; import lazy\n{PASSES}", False),
    "after a helper that acts": (f"import busy_helper, lazy\n{PASSES}", False),
    "after a top that acts": ("print()\ndef get_assert(*_):\n    import lazy\n    return True", False),
    "for some outputs": ("def get_assert(output, _):\n    if output: import lazy\n    return True", False),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_scripts_import_is_shared_only_if_none_of_its_code_comes_first(project, script):
    source, is_shared = SCRIPTS[script]
    project.provider()
    project.write("plain_helper.py", "import lazy")
    project.write("busy_helper.py", "import os\nos.umask(0o22)")
    project.write("check.py", source)
    project.suite(*(case(id, {"type": "python", "value": "file://check.py"}) for id in "abcd"))
    run = project.run("-j", 1, env=install(project, __init__=COUNTED))
    assert (run.code, imports(project)) == (0, 2 if is_shared else 4), run


def test_forking_can_be_turned_off_and_a_crash_costs_one_test_either_way(project):
    body = "if prompt == 'crash': __import__('os').abort()\nif prompt == 'guilty': cancel_order()"
    project.provider(
        body, setup=COUNTED + "kept = open('kept.log', 'a'); __import__('atexit').register(kept.write, 'bye')"
    )
    project.suite(*(case(id, NEVER_CANCELS) for id in ("crash", "guilty", "innocent")))
    for forks, count in (("1", 1), ("0", 3)):
        run = project.run("-j", 1, env={"HAJER_EVAL_FORK": forks})
        assert run.outcomes == {"crash": "errored", "guilty": "failed", "innocent": "passed"}
        assert ("signal SIGABRT" in run.by_id["crash"]["error"], imports(project)) == (True, count)
    assert (project.folder / "kept.log").read_text() == "byebye"


@pytest.mark.parametrize("forks", ["1", "0"])
def test_no_call_of_a_script_sees_what_an_earlier_one_did(project, forks):
    project.provider("return prompt")
    project.write("helper.py", "seen = []")
    project.write(
        "check.py",
        """
        from __future__ import annotations
        import dataclasses, decimal, sys
        import helper

        @dataclasses.dataclass
        class Verdict:
            reason: str

        async def get_assert(output, context):
            if output == "raises":
                sys.exit("no such order")
            helper.seen.append(output)
            decimal.marks = getattr(decimal, "marks", 0) + 1
            return {"pass": True, "score": 1, **vars(Verdict(f"{len(helper.seen)} {decimal.marks}"))}
        """,
    )
    checks = ({"type": "python", "value": "file://check.py"}, {"type": "python", "value": "output != 'c'"})
    project.suite(*(case(id, *checks) for id in ("a", "b", "c", "raises")))
    run = project.run("-j", 1, env={"HAJER_EVAL_FORK": forks})
    assert run.outcomes == {"a": "passed", "b": "passed", "c": "failed", "raises": "failed"}, run
    assert [result["assertions"][0]["reason"] for result in run.results[:3]] == ["1 1"] * 3
    assert "SystemExit: no such order" in run.by_id["raises"]["error"]
    assert not list(project.folder.rglob("__pycache__"))


def test_the_app_is_imported_again_when_a_file_that_it_read_has_changed(project):
    project.provider("cancel_order(); return account", setup="with open('account.txt') as file: account = file.read()")
    project.write(
        "hook.py",
        "def beforeEach(context, _):\n    with open('account.txt', 'w') as file: file.write(context['test']['vars']['q'])",
    )
    conversations(project, extensions=["file://hook.py:beforeEach"])
    assert [result["output"] for result in project.run("-j", 1).results] == list("abc")
