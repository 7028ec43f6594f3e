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
def __getattr__(name):
    globals()[name] = getattr(__import__("importlib").import_module(f"late.{name}"), name)
    return globals()[name]
"""
# A library's source, what the call does before it imports that, and whether later forks find it imported.
LATE = {
    "plain": ("value = lambda: 1", "", True),
    "past a change of path": ("value = lambda: 1", "sys.path.insert(0, 'elsewhere')", True),
    "a thread": (THREAD + "value = lambda: jobs.put(1) or done.get(timeout=5)", "", False),
    "an open file": ("own = open(__file__, 'rb', buffering=0); value = lambda: int(own.read(1) == b'w')", "", False),
    "set up by a variable": ("import os; on = os.getenv('ON', 0); value = lambda: on", "os.environ['ON'] = '1'", False),
    "set up by code": ("import sys; on = sys.on; value = lambda: on", "sys.on = 1", False),
    "a lazy package": (LAZY, "", False),
    "importing the user's code": ("from mine import value", "", False),
}


@pytest.mark.parametrize("library", LATE)
def test_a_library_that_a_call_imports_is_shared_where_that_changes_nothing(project, library):
    source, before, is_shared = LATE[library]
    site = sysconfig.get_path("purelib", "posix_user", {"userbase": project.folder / "home"})
    project.write(f"{site}/late/__init__.py", COUNTED + source)
    project.write(f"{site}/late/value.py", "value = lambda: 1")
    project.write("mine.py", "value = lambda: 1")
    body = f"had = 'late' in sys.modules; {before}\nimport late; cancel_order(); return f'{{late.value()}} {{had}}'"
    project.provider(body, setup="import os, sys")
    conversations(project)
    env = {"PYTHONUSERBASE": str(project.folder / "home"), "PYTHONPATH": site, "HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"}
    run = project.run("-j", 1, env=env)
    assert [result["output"] for result in run.results] == ["1 False", *[f"1 {is_shared}"] * 2], run
    assert imports(project) == 2 or not is_shared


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
        import dataclasses, decimal, os, sys
        was_loaded = "fractions" in sys.modules
        import fractions, helper

        @dataclasses.dataclass
        class Verdict:
            reason: str

        async def get_assert(output, context):
            if output == "raises":
                sys.exit("no such order")
            helper.seen.append(output)
            decimal.marks = getattr(decimal, "marks", 0) + 1
            return {"pass": True, "score": 1, **vars(Verdict(f"{len(helper.seen)} {decimal.marks} {was_loaded}"))}
        """,
    )
    checks = ({"type": "python", "value": "file://check.py"}, {"type": "python", "value": "output != 'c'"})
    project.suite(*(case(id, *checks) for id in ("a", "b", "c", "raises")))
    run = project.run("-j", 1, env={"HAJER_EVAL_FORK": forks})
    assert run.outcomes == {"a": "passed", "b": "passed", "c": "failed", "raises": "failed"}, run
    later = f"1 1 {forks == '1'}"
    assert [result["assertions"][0]["reason"] for result in run.results[:3]] == ["1 1 False", later, later]
    assert "SystemExit: no such order" in run.by_id["raises"]["error"]
    assert not list(project.folder.rglob("__pycache__"))


def test_a_library_that_a_script_configures_is_imported_by_the_script(project):
    project.provider()
    source = "import os, sys\nos.environ['MODE'] = 'x'\nearly = 'fractions' in sys.modules\nimport fractions\ndef get_assert(*_): return not early"
    project.write("check.py", source)
    project.suite(*(case(id, {"type": "python", "value": "file://check.py"}) for id in "ab"))
    assert project.run("-j", 1).code == 0


def test_the_app_is_imported_again_when_a_file_that_it_read_has_changed(project):
    project.provider("cancel_order(); return account", setup="with open('account.txt') as file: account = file.read()")
    project.write(
        "hook.py",
        "def beforeEach(context, _):\n    with open('account.txt', 'w') as file: file.write(context['test']['vars']['q'])",
    )
    conversations(project, extensions=["file://hook.py:beforeEach"])
    assert [result["output"] for result in project.run("-j", 1).results] == list("abc")
