"""Stubs, for declared tools and for each framework's. A real tool leaves a file behind."""

import json

import pytest

from hajer.review.html.waterfall import bars
from projects import case
from refunds import LOOKUP, REFUND, calling, copy_agents, run_agent, tool_calls, verdicts

REAL = """
import asyncio, concurrent.futures, dataclasses, multiprocessing, pathlib, subprocess, sys, threading, time
import hajer, pydantic

@dataclasses.dataclass
class Line:
    sku: str

class Order(pydantic.BaseModel):
    total: float
    lines: list[Line] = []

class Refused(Exception):
    def __init__(self, reason, *, code): ...

def real(name):
    pathlib.Path(f"ran-{name}").touch()
    return "real"

@hajer.tool("tool_refund", name="refund")
def refund(order_id, currency="GBP"):
    return real("refund")

@hajer.tool
async def get_order(order_id) -> "Order | None":
    return real("get_order")

@hajer.tool
def lines() -> "typing.Iterator[Line]":
    yield real("lines")

def block():
    with hajer.tool("block"):
        real("block")

def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__module__}.{type(error).__name__}: {error}"

import typing
"""


def stubbed(id, code, **stubs):
    return case(id, hajer={"stubs": stubs}, q=code, order="A7")


def run_code(project, *tests, arguments=(), **keys):
    project.write("tools.py", REAL)
    project.provider("return repr(eval(prompt))", setup="from tools import *")
    project.suite(*tests, **keys)
    run = project.run(*arguments)
    return run, sorted(file.name for file in project.folder.glob("ran-*"))


def test_answers_are_chosen_built_and_raised(project):
    answers = [{"args": {"order_id": "B"}, "returns": "b"}, {"returns": 1}, {"args": {"currency": "GBP"}, "returns": 2}]
    run, ran = run_code(
        project,
        stubbed("order", "[refund(id) for id in 'AABAB']", refund=answers),
        stubbed("built", "asyncio.run(get_order(1))", get_order={"returns": {"total": 40, "lines": [{"sku": "x"}]}}),
        stubbed("none", "asyncio.run(get_order(1))", get_order={"returns": None}),
        stubbed("items", "list(lines())", lines={"returns": [{"sku": "x"}]}),
        stubbed("builtin", "attempt(refund, 1)", refund={"raises": "TimeoutError: orders db", "delayMs": 300}),
        stubbed("dotted", "attempt(refund, 1)", refund={"raises": "tools.Refused: no"}),
        stubbed("template", "refund('A7')", refund={"args": {"order_id": "{{order}}"}, "returns": "for {{order}}"}),
    )
    assert {id: result["output"] for id, result in run.by_id.items()} == {
        "order": "[1, 2, 'b', 2, 2]",
        "built": "Order(total=40.0, lines=[Line(sku='x')])",
        "none": "None",
        "items": "[Line(sku='x')]",
        "builtin": "'builtins.TimeoutError: orders db'",
        "dotted": "'tools.Refused: no'",
        "template": "'for A7'",
    }, run
    assert (run.code, ran, run.by_id["builtin"]["latencyMs"] >= 300) == (0, [], True)
    assert "execute_tool refund (stubbed)" in project.run(run.paths[0], "--test", "order", command="show").out
    assert "execute_tool refund (stubbed)" in [bar[1] for bar in bars(run.by_id["order"]["spans"])]


def test_a_stub_that_goes_wrong_fails_its_test_and_nothing_real_runs(project):
    project.list_tools("charge")
    run, ran = run_code(
        project,
        stubbed("unmatched", "attempt(refund, 1)", refund={"args": {"order_id": 2}, "returns": "x"}),
        stubbed("unused", "refund(1)", refund=[{"returns": "x"}, {"raises": "TimeoutError"}]),
        stubbed("no class", "attempt(refund, 1)", refund={"raises": "Timeout"}),
        stubbed("needs more", "attempt(refund, 1)", refund={"raises": "subprocess.TimeoutExpired: slow"}),
        stubbed("misfit", "attempt(asyncio.run, get_order(1))", get_order={"returns": {"total": "lots"}}),
        stubbed("typo", "refund(1)", refnud={"returns": "x"}),
        stubbed("id", "refund(1)", tool_refund={"returns": "x"}),
        stubbed("block", "block()", block={"returns": "x"}),
        stubbed("service", "refund(1)", charge={"returns": "x"}),
        stubbed("not python", "x", refund={"returns": "x"}) | {"provider": "echo"},
    )
    codes = {id: result["error"].partition("[")[2].partition("]")[0] for id, result in run.by_id.items()}
    assert codes == {"unmatched": "E_STUB_UNMATCHED", "unused": "E_STUB_UNUSED"} | dict.fromkeys(
        ["no class", "needs more", "misfit"], "E_STUB_INVALID"
    ) | dict.fromkeys(["typo", "id", "block", "service", "not python"], "E_STUB_UNKNOWN"), run
    assert (ran, run.payload["stats"]["passed"]) == ([], 0)
    assert "the nearest that it can: refund" in run.by_id["typo"]["error"]


def test_stubs_follow_their_test_into_threads_and_processes_and_no_further(project):
    elsewhere = {
        "thread": "concurrent.futures.ThreadPoolExecutor().submit(refund, 1).result()",
        "fork": "(pool := multiprocessing.get_context('fork').Pool(1)).apply(refund, [1]), pool.terminate()",
        "spawn": "(pool := multiprocessing.get_context('spawn').Pool(1)).apply(refund, [1]), pool.terminate()",
        "child": "subprocess.check_output([sys.executable, '-c', 'import tools; print(tools.refund(1))'], env={})",
    }
    tests = [
        stubbed(id, f"refund(0), ({code})", refund=[{"returns": "first"}, {"returns": id}])
        for id, code in elsewhere.items()
    ]
    tests += [
        stubbed("later", "threading.Timer(0.3, refund, [1]).start()", refund={"raises": "TimeoutError"}),
        stubbed("merged", "refund(1), list(lines())", lines={"returns": []}),
        stubbed("lifted", "time.sleep(0.5), asyncio.run(get_order(1))", get_order=None),
    ]
    defaults = {"workflowId": "wf", "stubs": {"refund": {"returns": "default"}, "get_order": {"returns": None}}}
    run, ran = run_code(project, *tests, arguments=("-j", 1), defaultTest={"metadata": {"hajer": defaults}})
    assert (run.code, ran) == (0, ["ran-get_order"]), run
    assert all("first" in run.by_id[id]["output"] and id in run.by_id[id]["output"] for id in elsewhere)
    assert run.by_id["merged"]["output"] == "('default', [])"


@pytest.mark.parametrize("start", ["", "with hajer.service(): "])
def test_a_child_that_serves_several_tests_never_has_the_wrong_stubs(project, start):
    project.write("tools.py", REAL)
    project.write(
        "child.py", "import sys, tools\nfor line in sys.stdin: print(tools.attempt(tools.refund, 1), flush=True)"
    )
    project.provider(
        f"""
        if not children:
            {start}children.append(subprocess.Popen([sys.executable, "child.py"], stdin=-1, stdout=-1, text=True, bufsize=1))
        if prompt:
            print(file=children[0].stdin)
            return children[0].stdout.readline().strip()
        """,
        setup="from tools import *\nchildren = []",
    )
    project.suite(case("starts", q=""), *(stubbed(id, "go", refund={"returns": id}) for id in "ab"))
    run = project.run("-j", 1, env={"HAJER_TRACE_FLUSH_TIMEOUT_MS": "500", "HAJER_EVAL_ISOLATE": str(int(bool(start)))})
    assert list(project.folder.glob("ran-*")) == []
    if start:
        assert [(each["outcome"], each["output"]) for each in run.results[1:]] == [("passed", "a"), ("passed", "b")], (
            run
        )
    else:
        assert all(each["outcome"] == "failed" and "hajer.service" in each["error"] for each in run.results[1:]), run


def test_a_date_in_yaml_is_text_and_a_hook_may_not_change_stubs(project):
    project.write("tools.py", REAL)
    project.provider("return refund(prompt)", setup="from tools import *")
    project.write(
        "hook.cjs",
        "exports.beforeEach = ({ test }) => { if (test.vars.q === 'hook') test.metadata.hajer.stubs = {}; return { test }; };",
    )
    project.write(
        "promptfooconfig.yaml",
        """
        prompts: ["{{q}}"]
        providers: [file://provider.py]
        extensions: [file://hook.cjs:beforeEach]
        defaultTest:
          metadata:
            hajer: { workflowId: wf, stubs: { refund: { args: { order_id: 2024-01-02 }, returns: 2024-03-04 } } }
        tests: [{ vars: { q: "2024-01-02" } }, { vars: { q: "1999-09-09" } }, { vars: { q: hook } }]
        """,
    )
    matched, unmatched, hooked = project.run().results
    assert (matched["output"], unmatched["outcome"], list(project.folder.glob("ran-*"))) == (
        "2024-03-04",
        "errored",
        [],
    )
    assert "E_STUB_INVALID" in hooked["error"]


def test_a_scheduler_with_no_owner_gets_the_stubs_of_the_test_that_woke_it(project):
    project.write("tools.py", REAL)
    setup = "from tools import *\nwoken = threading.Event()\nthreading.Thread(target=lambda: woken.wait() and refund(1), daemon=True).start()"
    project.provider("woken.set()", setup=setup)
    project.suite(stubbed("t", "", refund={"returns": "x"}))
    run = project.run()
    assert (run.code, tool_calls(run.results[0])[0][2], list(project.folder.glob("ran-*"))) == (0, "x", []), run


@pytest.mark.parametrize("agent", ["openai_agents", "langchain", "pydantic_ai", "adk", "mcp", "anthropic"])
def test_each_frameworks_tools_can_be_stubbed(project, agent):
    copy_agents(project)
    shop = project.folder / "shop.py"
    source = f"from on_{agent} import *"
    touching = shop.read_text().replace('    return f"refunded', '    open("ran", "w").close()\n    return f"refunded')
    stubs = {"issue_refund": {"args": {"amount": 5}, "returns": {"ok": True}}}
    tests = [calling(mode, [LOOKUP, REFUND], mode=mode, hajer={"stubs": stubs}) for mode in ("sync", "awaited")]
    tests += [
        calling("raises", [REFUND], hajer={"stubs": {"issue_refund": {"raises": "TimeoutError: bank"}}}),
        calling("invalid", [("issue_refund", LOOKUP[1])], hajer={"stubs": {"issue_refund": {"returns": "paid"}}}),
        calling("typo", [REFUND], hajer={"stubs": {"isue_refund": {"returns": "x"}}}),
    ]
    run = run_agent(project, "agent", *tests, source=source, files={"shop.py": touching})
    assert not (project.folder / "ran").exists(), run
    assert [verdicts(run)[mode] for mode in ("sync", "awaited")] == ["passed"] * 2, run
    for mode in ("sync", "awaited"):
        assert tool_calls(run.by_id[mode]) == [(*LOOKUP, "A100 has shipped"), (*REFUND, '{"ok": true}')]
    (raised,) = (
        span["attributes"] for span in run.by_id["raises"]["spans"] if "hajer.tool.stubbed" in span["attributes"]
    )
    # Only the server knows what its tool takes, and Anthropic's runner validates inside the call.
    assert agent in ("mcp", "anthropic") or "paid" not in [result for *_, result in tool_calls(run.by_id["invalid"])]
    assert raised["error.type"] == "TimeoutError"
    assert run.outcomes["typo"] != "passed" and "E_STUB_UNKNOWN" in json.dumps(run.by_id["typo"]["assertions"])


@pytest.mark.parametrize("stubs", [[], {"t": "x"}, {"t": []}, {"t": {}}, {"t": {"return": 1}}, {"t": {"raises": 5}}])
def test_a_malformed_stub_stops_the_run(project, stubs):
    project.provider()
    project.suite(case("t", hajer={"stubs": stubs}))
    run = project.run()
    assert (run.code, "metadata.hajer.stubs" in run.err) == (2, True)
