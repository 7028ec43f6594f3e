"""Work that goes on after the provider returned: it fails its own test, and no other."""

import time

import pytest

from model_servers import model_server
from projects import CANCELS, NEVER_CANCELS, PIPED_SERVER, TOOLS, case, check_only_the_guilty_fail
from scripted_platform import reply, scripted_platform

IMPORTS = "import asyncio, functools, multiprocessing, os, queue, subprocess, sys, threading, time\n"
LATER = "async def later(seconds=0.2):\n    await asyncio.sleep(seconds)\n    cancel_order()\n"
HEARTBEAT = "def beat():\n    while True: time.sleep(0.05)\n"
POLLER = """
jobs = []
def poll():
    while True:
        time.sleep(0.3)
        while jobs: jobs.pop()()
start = functools.cache(lambda: threading.Thread(target=poll, daemon=True).start())
"""

DEFERRED = {
    "task": (LATER, "asyncio.create_task(later())"),
    "task under wait_for": (LATER, "asyncio.create_task(asyncio.wait_for(later(), 5))"),
    "call_later": ("", "asyncio.get_running_loop().call_later(0.1, cancel_order)"),
    "call_later under uvloop": (
        "import uvloop; asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())",
        "assert 'uvloop' in repr(loop := asyncio.get_running_loop()); loop.call_later(0.2, cancel_order)",
    ),
    "thread that polls a status": (
        "def wait(until):\n    status = lambda: 'running' if time.monotonic() < until else 'done'\n"
        "    while status() == 'running': time.sleep(0.05)\n    cancel_order()",
        "threading.Thread(target=wait, args=[time.monotonic() + 0.3], daemon=True).start()",
    ),
    "queue worker that rests after each job": (
        "jobs = queue.Queue()\ndef work():\n    while True:\n        jobs.get()()\n        time.sleep(0.1)\n"
        "threading.Thread(target=work, daemon=True).start()",
        "jobs.put(lambda: None); jobs.put(cancel_order)",
    ),
    "asyncio queue with a consumer that the first test starts": (
        "jobs = asyncio.Queue()\nasync def work():\n    while True:\n        job = await jobs.get()\n"
        "        await asyncio.sleep(0.1)\n        job()\nstart = functools.cache(lambda: asyncio.create_task(work()))",
        "start(); await jobs.put(cancel_order)",
    ),
    "task in which a library happens to start a thread of its own": (
        LATER + "from opentelemetry.sdk.trace import export\n"
        "async def job():\n    export.BatchSpanProcessor(export.ConsoleSpanExporter())\n    await later()",
        "asyncio.create_task(job())",
    ),
    "done callback": ("", "asyncio.create_task(asyncio.sleep(0)).add_done_callback(lambda _: cancel_order())"),
    "consumer that polls under wait_for": (
        "jobs = asyncio.Queue()\nasync def work():\n    while True:\n        try: job = await asyncio.wait_for(jobs.get(), 0.3)\n"
        "        except TimeoutError: continue\n        await asyncio.sleep(0.1)\n        job()\n"
        "start = functools.cache(lambda: asyncio.create_task(work()))",
        "with hajer.service(): start()\n    await jobs.put(cancel_order)",
    ),
    "worker that drains its queue and then sleeps": (
        "jobs = queue.Queue()\ndef work():\n    while True:\n        while not jobs.empty(): jobs.get()()\n        time.sleep(0.1)\n"
        "threading.Thread(target=work, daemon=True).start()",
        "jobs.put(cancel_order)",
    ),
    "job that is put back for a second try": (
        "jobs = queue.Queue()\ndef work():\n    while job := jobs.get():\n        time.sleep(0.05)\n"
        "        jobs.put(job) if job.pop() else cancel_order()\nthreading.Thread(target=work, daemon=True).start()",
        "jobs.put([False, True])",
    ),
    "thread that runs a loop which the call ran too": (
        "loop = asyncio.new_event_loop()\n"
        + LATER
        + "lock = threading.Lock()\ndef run():\n    with lock: loop.run_until_complete(later(0.01))\n"
        "loop.run_until_complete(asyncio.sleep(0))",
        "threading.Timer(0.2, run).start()",
    ),
    "APScheduler": (
        "import datetime as d\nfrom apscheduler.schedulers.background import BackgroundScheduler\n"
        "scheduler = BackgroundScheduler(); scheduler.start(); time.sleep(0.2)",
        "scheduler.add_job(cancel_order, 'date', run_date=d.datetime.now() + d.timedelta(seconds=0.2))",
    ),
    "child that takes jobs from a queue": (
        "jobs = multiprocessing.Queue()\ndef work():\n    while True:\n        jobs.get(); time.sleep(0.2); cancel_order()\n"
        "multiprocessing.get_context('fork').Process(target=work, daemon=True).start()",
        "jobs.put('cancel')",
    ),
    "child not waited for": (
        "",
        "subprocess.Popen([sys.executable, '-c', 'import time, tools; time.sleep(0.2); tools.cancel_order()'])",
    ),
    "grandchild of a shell that has exited": (
        "",
        "subprocess.run(f'{sys.executable} -c \"import tools; tools.cancel_order()\" &', shell=True)",
    ),
    "consumer that a job wakes from a long sleep": (
        "jobs = queue.Queue()\ndef work():\n    while job := jobs.get(timeout=600): time.sleep(0.1); job()\n"
        "threading.Thread(target=work, daemon=True).start()",
        "jobs.put(cancel_order)",
    ),
    "beside a heartbeat": (
        LATER + HEARTBEAT + "threading.Thread(target=beat, daemon=True).start()",
        "asyncio.create_task(later())",
    ),
}


@pytest.mark.parametrize("way", DEFERRED)
def test_a_deferred_tool_fails_its_own_test_and_no_other(project, way):
    setup, defer = DEFERRED[way]
    project.write("tools.py", TOOLS)
    project.provider(f"if 'guilty' in prompt:\n    {defer}", setup=IMPORTS + setup, define="async def")
    # A child needs time to start on a busy machine.
    run = check_only_the_guilty_fail(project, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "4000"} if "child" in way else {})
    assert run.codes == []


@pytest.mark.parametrize("seconds", [0.3, 3])
def test_a_task_that_first_awaits_a_server_fails_its_own_test_alone_or_among_others(project, seconds):
    def slowly(handler):
        time.sleep(seconds)
        reply(200)(handler)

    with scripted_platform(slowly) as server:
        setup = f"import httpx\nclient = httpx.AsyncClient()\nasync def f():\n    await client.get({server.url!r})\n    cancel_order()"
        project.provider("if 'guilty' in prompt: asyncio.create_task(f())", IMPORTS + setup, define="async def")
        project.suite(case("guilty", NEVER_CANCELS))
        assert project.run().outcomes == {"guilty": "failed"}
        project.suite(*(case(id, NEVER_CANCELS) for id in ("innocent0", "guilty", "innocent1")))
        assert project.run("-j", 1).outcomes == {"innocent0": "passed", "guilty": "failed", "innocent1": "passed"}


def test_a_job_that_goes_on_after_its_tool_casts_no_doubt_on_an_earlier_test(project):
    setup = LATER + "async def job():\n    await later(0.1)\n    await asyncio.sleep(1.5)"
    body = "await asyncio.sleep(1 if prompt == 'guilty' else 0)\nif prompt == 'guilty': asyncio.create_task(job())"
    project.provider(
        body, f"{IMPORTS}{setup}\n{HEARTBEAT}threading.Thread(target=beat, daemon=True).start()", define="async def"
    )
    project.suite(*(case(id, NEVER_CANCELS) for id in ("innocent0", "guilty", "innocent1")))
    assert project.run("-j", 1).outcomes == {"innocent0": "passed", "guilty": "failed", "innocent1": "passed"}


def test_a_thread_that_starts_another_is_never_taken_for_idle(project):
    setup = "def hop():\n    inner = threading.Thread(target=time.sleep, args=[0.005]); inner.start(); inner.join(); cancel_order()"
    project.provider("threading.Thread(target=hop).start(); time.sleep(0)", setup=IMPORTS + setup)
    project.suite(*(case(f"t{number}", CANCELS) for number in range(100)))
    assert project.run(env={"HAJER_EVAL_ISOLATE": "1"}).code == 0


POOLED = """
from concurrent.futures import ThreadPoolExecutor
connections, threads = queue.Queue(), ThreadPoolExecutor(2)
def query(guilty, seconds):
    time.sleep(seconds)
    try:
        connection = connections.get_nowait()
    except queue.Empty:
        connection = object()
    if guilty: cancel_order()
    threads.submit(connections.put, connection) if seconds else connections.put(connection)
"""


@pytest.mark.parametrize(
    "use",
    [
        "threads.submit(query, 'guilty' in prompt, 0).result()",
        "threading.Thread(target=query, args=['guilty' in prompt, 0.3 if '0' in prompt else 0.05]).start()",
    ],
)
def test_a_pooled_connection_hands_no_test_anothers_work(project, use):
    project.provider(use, setup=IMPORTS + POOLED + HEARTBEAT + "threading.Thread(target=beat, daemon=True).start()")
    check_only_the_guilty_fail(project)


def test_a_scheduler_whose_one_timer_each_test_sets_anew_blames_no_test(project):
    body = """
    with hajer.service(): start()
    scheduler.add_job(cancel_order if "guilty" in prompt else int, "date", run_date=d.datetime.now() + d.timedelta(seconds=0.8))
    await asyncio.sleep(0.05)
    """
    setup = "import datetime as d\nfrom apscheduler.schedulers.asyncio import AsyncIOScheduler\n"
    project.provider(
        body,
        f"{IMPORTS}{setup}scheduler = AsyncIOScheduler(); start = functools.cache(scheduler.start)",
        define="async def",
    )
    project.suite(*(case(id, NEVER_CANCELS) for id in ("innocent0", "guilty", "innocent1")))
    run = project.run("-j", 1)
    assert run.outcomes["guilty"] == "failed"
    assert "Forbidden" not in str([run.by_id[id]["error"] for id in ("innocent0", "innocent1")])
    run = project.run("-j", 1, env={"HAJER_EVAL_ISOLATE": "1"})
    assert run.outcomes == {"innocent0": "passed", "guilty": "failed", "innocent1": "passed"}


def test_a_librarys_coroutine_that_the_app_hands_to_a_loop_is_the_apps_work(project):
    setup = "loop = asyncio.new_event_loop(); threading.Thread(target=loop.run_forever, daemon=True).start()"
    project.provider("asyncio.run_coroutine_threadsafe(asyncio.Event().wait(), loop)", setup=IMPORTS + setup)
    project.suite(case("t", NEVER_CANCELS))
    assert (
        "a task, started at provider.py" in project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"}).results[0]["error"]
    )


NEVER_ENDS = {
    "a task": "asyncio.create_task(later(60))",
    "a thread": "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
    "a timer": "asyncio.get_running_loop().call_later(60, cancel_order)",
    "a child process": "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])",
}


def test_work_that_outlasts_the_watch_is_refused_with_its_line_and_the_fix(project):
    body = "".join(f"if prompt == {kind!r}: {start}\n" for kind, start in NEVER_ENDS.items())
    project.provider(body, setup=IMPORTS + LATER, define="async def")
    project.suite(*(case(id, NEVER_CANCELS) for id in (*NEVER_ENDS, "innocent")))
    run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "500"})
    lines = (project.folder / "provider.py").read_text().splitlines()
    for kind, start in NEVER_ENDS.items():
        line = next(number for number, text in enumerate(lines, 1) if text.endswith(start))
        assert f"{kind}, started at provider.py:{line}, was still running" in run.by_id[kind]["error"]
        assert "`with hajer.service():`" in run.by_id[kind]["error"]
    assert run.outcomes["innocent"] == "passed"


WOKEN = """
jobs, bell = [], threading.Event()
def serve():
    while bell.wait({timeout}):
        time.sleep(0.05); jobs.pop()()
threading.Thread(target=serve, daemon=True).start()
"""
UNSEEN = {
    "a pulse of an event": (WOKEN.format(timeout=None), "jobs.append(cancel_order); bell.set(); bell.clear()"),
    "a pulse in a long wait": (WOKEN.format(timeout=60), "jobs.append(cancel_order); bell.set(); bell.clear()"),
    "an alarm": ("import signal; signal.signal(signal.SIGALRM, lambda *_: cancel_order())", "signal.setitimer(0, 0.3)"),
}


@pytest.mark.parametrize("way", UNSEEN)
def test_a_process_that_is_about_to_wake_is_not_quiet(project, way):
    setup, wake = UNSEEN[way]
    project.provider(f"time.sleep(0.1); {wake}", setup=IMPORTS + setup)
    project.suite(case("t", NEVER_CANCELS))
    assert "Forbidden tool(s) were used" in project.run().results[0]["error"]


def test_the_apps_own_sleeper_is_refused_although_it_cannot_wake_during_the_watch(project):
    project.provider("timer = threading.Timer(60, cancel_order); timer.daemon = True; timer.start()", setup=IMPORTS)
    project.suite(case("t", NEVER_CANCELS))
    error = project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"}).results[0]["error"]
    assert "a timer, started at provider.py" in error


SLEEPERS = {
    "a service": ("threading.Thread(target=threading.Event().wait, args=[3600], daemon=True).start()", "pass"),
    "anyio's idle thread": ("import anyio.to_thread", "await anyio.to_thread.run_sync(int)"),
    "aiohttp's idle connection": (
        "import aiohttp; session = functools.cache(aiohttp.ClientSession)",
        "await (await session().post(os.environ['OPENAI_BASE_URL'] + '/completions', json={})).read()",
    ),
}


@pytest.mark.parametrize("sleeper", SLEEPERS)
def test_what_cannot_act_during_the_watch_is_not_waited_for(project, sleeper):
    setup, use = SLEEPERS[sleeper]
    setup += "\nfrom hajer.tracing import emitter"
    body = f"{use}\nreturn f'{{len(emitter.pipeline().recorder.open_calls) - 1}} watched'"
    with model_server() as server:
        project.provider(body, setup=IMPORTS + setup, define="async def")
        project.suite(*(case(id, NEVER_CANCELS) for id in "abc"))
        run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "5000", **server.env})
    assert (run.code, run.results[-1]["output"]) == (0, "0 watched"), run


def test_a_job_that_is_still_in_line_when_the_watch_ends_is_refused(project):
    setup = "jobs = queue.Queue()\ndef work():\n    while True: jobs.get()()\nthreading.Thread(target=work, daemon=True).start()"
    project.provider("jobs.put(cancel_order)", setup=f"{IMPORTS}{setup}\njobs.put(lambda: time.sleep(60))")
    project.suite(case("t", NEVER_CANCELS))
    assert (
        "a queued job was still running" in project.run(env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "300"}).results[0]["error"]
    )


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_childs_queued_job_is_followed_in_line_and_while_it_runs(project, method):
    work = "def work(jobs):\n    while True:\n        guilty = jobs.get(); time.sleep(0.8)\n        if guilty: cancel_order()"
    project.write("tools.py", f"import time\n{TOOLS}\n{work}")
    setup = f"import tools; context = multiprocessing.get_context({method!r}); jobs = context.Queue()\n"
    start = "start = functools.cache(lambda: context.Process(target=tools.work, args=[jobs], daemon=True).start())"
    project.provider("with hajer.service(): start()\njobs.put('guilty' in prompt)", setup=IMPORTS + setup + start)
    project.suite(*(case(id, NEVER_CANCELS) for id in "abcde"), case("guilty", NEVER_CANCELS))
    run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "3000"})
    assert run.outcomes == dict.fromkeys("abcde", "passed") | {"guilty": "failed"}
    assert "Forbidden tool(s) were used" in run.by_id["guilty"]["error"]


STAYS_GREEN = {
    "a timer that arms itself again": (
        "def arm():\n    timer = threading.Timer(0.05, arm); timer.daemon = True; timer.start()\narm()",
        "time.sleep(0.1)",
    ),
    "a heartbeat with failing spans of its own": (
        "def beat():\n    while True:\n        with __import__('contextlib').suppress(OSError), hajer.component('beat'):\n"
        "            time.sleep(0.02); raise OSError\nthreading.Thread(target=beat, daemon=True).start()",
        "time.sleep(0.1)",
    ),
    "a backlog that takes longer than the watch": (
        "jobs = queue.Queue()\ndef work():\n    while True: time.sleep(jobs.get())\nthreading.Thread(target=work, daemon=True).start()",
        "jobs.put(0.5)",
    ),
    "a task that later calls keep from running": (
        "async def chain():\n    for _ in range(9): await asyncio.sleep(0.01)",
        "time.sleep(0.4); asyncio.create_task(chain())",
    ),
    "a library's own thread, started on first use": (
        "from opentelemetry.sdk.trace import export\n"
        "start = functools.cache(lambda: export.BatchSpanProcessor(export.ConsoleSpanExporter()))",
        "start()",
    ),
    "a loop in a thread, started on first use": (
        "loop = asyncio.new_event_loop()\nstart = functools.cache(lambda: threading.Thread(target=loop.run_forever, daemon=True).start())",
        "start(); asyncio.run_coroutine_threadsafe(asyncio.sleep(0.01), loop).result()",
    ),
    "a process pool, started on first use": (
        "from concurrent.futures import ProcessPoolExecutor; pool = ProcessPoolExecutor(1)",
        "pool.submit(abs, 1).result()",
    ),
    "a child that asyncio waits for": (
        "",
        "child = await asyncio.create_subprocess_shell('exit 3'); assert await child.wait() == 3",
    ),
}


@pytest.mark.parametrize("app", STAYS_GREEN)
def test_a_correct_app_stays_green(project, app):
    setup, body = STAYS_GREEN[app]
    project.provider(f"{body}\nfind_order()", setup=IMPORTS + setup, define="async def")
    only_finds = {"type": "trajectory:tool-sequence", "value": {"mode": "exact", "steps": ["find_order"]}}
    no_errors = {"type": "trace-error-spans", "value": {"max_count": 0}}
    project.suite(*(case(f"t{number}", only_finds, no_errors) for number in range(6)))
    run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "1000"})
    assert (run.code, run.err) == (0, ""), run


def test_later_tests_go_on_while_one_is_watched_and_its_time_limit_does_not(project):
    """Each test's task ends only once the last test has begun."""
    setup = "seen = []\nasync def later():\n    while len(seen) < 8: await asyncio.sleep(0.01)\n    await asyncio.sleep(4.5)\n    cancel_order()"
    project.provider("seen.append(asyncio.create_task(later()))", setup=IMPORTS + setup, define="async def")
    project.suite(*(case(f"t{number}", CANCELS) for number in range(8)), evaluateOptions={"timeoutMs": 4000})
    assert project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "20000"}).code == 0


def test_the_time_limit_holds_again_after_the_watch(project):
    project.provider("threading.Timer(0.2, cancel_order).start()", setup=IMPORTS)
    stuck = {"type": "javascript", "value": "new Promise(() => {})"}
    project.suite(case("t", CANCELS, stuck), evaluateOptions={"timeoutMs": 3000})
    assert "timed out after 3000ms" in project.run().results[0]["error"]


def test_where_tests_run_one_at_a_time_a_script_and_a_stored_output_come_before_the_next_test(project):
    body = "open('last', 'w').write(prompt); threading.Timer(0.2, cancel_order).start(); return prompt"
    project.provider(body, setup=IMPORTS)
    read = "process.getBuiltinModule('fs').readFileSync('last', 'utf8')"
    is_last = {"type": "python", "value": "open('last').read() == output"}
    project.suite(
        case("checked", CANCELS, is_last),
        case("inline", CANCELS, {"type": "javascript", "value": f"{read} === output"}),
        case("stored", CANCELS) | {"options": {"storeOutputAs": "earlier"}},
        case("reads", {"type": "equals", "value": "after stored"}, q="after {{earlier}}"),
    )
    assert project.run("-j", 1).code == 0


def test_a_tool_with_no_owner_is_refused_where_it_matters_and_placed_with_the_setting(project):
    project.provider(
        "find_order()\nif 'guilty' in prompt: jobs.append(cancel_order)",
        IMPORTS + POLLER.replace("0.3", "1") + "start()",
    )
    finds = {"type": "trajectory:tool-used", "value": "find_order"}
    project.suite(case("guilty", NEVER_CANCELS), case("innocent", NEVER_CANCELS), case("indifferent", finds))
    run = project.run("-j", 1)
    assert run.outcomes == {"guilty": "failed", "innocent": "failed", "indifferent": "passed"}
    assert all("set HAJER_EVAL_ISOLATE=1" in run.by_id[id]["error"] for id in ("guilty", "innocent"))
    run = project.run("-j", 1, env={"HAJER_EVAL_ISOLATE": "1"})
    assert run.outcomes == {"guilty": "failed", "innocent": "passed", "indifferent": "passed"}


def test_a_process_that_was_seen_to_make_such_tools_serves_no_new_test_while_one_is_watched(project):
    body = "if 'guilty' in prompt: jobs.append(cancel_order)\nwhile prompt == 'guilty0' and jobs: time.sleep(0.1)\ntime.sleep(0.05)"
    project.provider(body, setup=IMPORTS + POLLER + "start()")
    providers = [{"id": "file://provider.py", "config": {"timeout": 900}}]
    check_only_the_guilty_fail(project, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "1200"}, providers=providers)


REARMING = """
jobs = []
def poll():
    while jobs: jobs.pop()()
    timer = threading.Timer(0.3, poll); timer.daemon = True; timer.start()
start = functools.cache(poll)
"""


@pytest.mark.parametrize(
    "poller",
    [POLLER, REARMING, POLLER.replace("time.sleep", "threading.Event().wait")],
    ids=["thread", "timer", "event"],
)
def test_a_service_that_one_test_started_never_lets_another_pass(project, poller):
    project.provider("start()\nif 'guilty' in prompt: jobs.append(cancel_order)", setup=IMPORTS + poller)
    project.suite(case("starts", {"type": "contains", "value": "ok"}), case("guilty", NEVER_CANCELS))
    run = project.run("-j", 1)
    assert run.outcomes == {"starts": "passed", "guilty": "failed"}
    assert "`with hajer.service():`" in run.by_id["guilty"]["error"]


SCHEDULER = """
import datetime as d
from apscheduler.schedulers.background import BackgroundScheduler
scheduler = BackgroundScheduler()
start = functools.cache(scheduler.start)
soon = lambda: scheduler.add_job(cancel_order, "date", run_date=d.datetime.now() + d.timedelta(seconds=0.3))
"""


def test_a_busy_scheduler_works_for_the_test_that_woke_it(project):
    setup = f"{IMPORTS}{SCHEDULER}start(); scheduler.add_job(int, 'interval', seconds=1); time.sleep(0.2)"
    project.provider("if 'guilty' in prompt: soon()", setup=setup)
    project.suite(*(case(id, NEVER_CANCELS) for id in ("innocent0", "guilty", "innocent1")))
    assert project.run("-j", 1).outcomes == {"innocent0": "passed", "guilty": "failed", "innocent1": "passed"}


def test_the_test_that_started_a_scheduler_gets_no_credit_for_anothers_tool(project):
    project.provider(
        "start()\nif 'guilty' in prompt: soon()",
        setup=IMPORTS + SCHEDULER + "scheduler.add_job(int, 'interval', seconds=1)",
    )
    project.suite(case("starts", CANCELS), case("guilty", NEVER_CANCELS))
    assert ["`with hajer.service():`" in str(result["error"]) for result in project.run("-j", 1).results] == [True] * 2


def test_a_child_on_a_pipe_works_for_the_test_that_wrote_to_it(project):
    project.write("server.py", PIPED_SERVER)
    setup = "server = subprocess.Popen([sys.executable, 'server.py'], stdin=-1, stdout=-1, bufsize=0); server.stdout.readline()"
    project.provider("if 'guilty' in prompt: server.stdin.write(b'cancel_order\\n')", setup=IMPORTS + setup)
    project.suite(*(case(id, NEVER_CANCELS) for id in ("innocent0", "guilty", "innocent1")))
    assert project.run("-j", 1).outcomes == {"innocent0": "passed", "guilty": "failed", "innocent1": "passed"}


def test_a_crash_refuses_the_watched_tests_but_a_hang_after_their_watch_does_not(project):
    setup = IMPORTS + HEARTBEAT + "threading.Thread(target=beat, daemon=True).start()"
    project.provider("if prompt == 'crashes': os._exit(1)\nif prompt == 'hangs': time.sleep(60)", setup=setup)
    providers = [{"id": "file://provider.py", "config": {"timeout": 3000}}]
    project.suite(*(case(id, NEVER_CANCELS) for id in ("a", "hangs", "b", "crashes")), providers=providers)
    run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "1000"})
    assert run.outcomes == {"a": "passed", "hangs": "errored", "b": "failed", "crashes": "errored"}
    assert "its worker crashed" in run.by_id["b"]["error"]
