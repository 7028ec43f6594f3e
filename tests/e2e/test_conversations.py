"""An agent that keeps its memory in the process, and wrongly cancels on its third turn."""

import json

import pytest

from projects import NEVER_CANCELS, case, free_port

REMEMBERS = """
    memory.append(prompt.split()[0])
    if len(memory) == 3:
        cancel_order()
    time.sleep(0.05)
    return json.dumps([memory, os.getpid(), context["vars"].get("__conversationId")])
"""
SETUP = "import json, os, time; memory = []\n"


def turn(conversation, number, *assertions, **keys):
    test = case(f"{conversation}{number}", *assertions) | keys
    test["metadata"]["conversationId"] = conversation
    return test


def memories(run):
    return [json.loads(result["output"])[0] for result in run.results]


def test_each_repeat_prompt_and_provider_is_a_conversation_of_its_own(project):
    project.provider(REMEMBERS, setup=SETUP)
    providers = [{"id": "file://provider.py", "label": label} for label in "xy"]
    turns = [turn(name, number, NEVER_CANCELS) for number in (1, 2, 3) for name in "ab"]
    project.suite(*turns, providers=providers, prompts=["{{q}}", "{{q}} please"])
    run = project.run("--repeat", 2)
    assert len(run.results) == 48, run
    for result, memory in zip(run.results, memories(run), strict=True):
        name, number = result["testCaseId"]
        assert memory == [f"{name}{each + 1}" for each in range(int(number))]
        assert result["outcome"] == ("failed" if number == "3" else "passed")
    places = {tuple(json.loads(result["output"])[1:]) for result in run.results}
    assert len(places) == len({id for _, id in places}) == 16


def test_conversations_run_beside_each_other_with_their_own_history(project):
    project.provider(
        """
        pathlib.Path(context["vars"]["q"]).touch()
        while len(list(pathlib.Path().glob("[ab]1"))) < 2:
            time.sleep(0.01)
        return prompt
        """,
        setup="import pathlib, time",
    )
    turns = [turn(name, number) for name in "ab" for number in (1, 2)]
    project.suite(*turns, prompts=["{{ _conversation | length }}"], evaluateOptions={"timeoutMs": 30_000})
    assert [each["output"] for each in project.run("--repeat", 2).results] == ["0", "0", "1", "1"] * 2


@pytest.mark.parametrize(
    "shape", ["one at a time", "one worker", "takes a port", "stored output", "own providers", "serial turn"]
)
def test_a_conversation_shares_its_process_with_no_other_test(project, shape):
    takes_a_port = f"import socket; held = socket.create_server(('127.0.0.1', {free_port()}))"
    project.provider(REMEMBERS, setup=SETUP + takes_a_port * (shape in ("one worker", "takes a port")))
    keys = {
        "stored output": {"options": {"storeOutputAs": "last"}},
        "own providers": {"provider": "file://provider.py"},
    }.get(shape, {})
    last = {"options": {"runSerially": True}} if shape == "serial turn" else keys
    tests = [
        case("solo1"),
        turn("a", 1, **keys),
        turn("b", 1, **keys),
        case("solo2"),
        turn("a", 2, **last),
        turn("b", 2, **last),
    ]
    provider = {"id": "file://provider.py", "config": {"workers": 1} if shape == "one worker" else {}}
    project.suite(*tests, providers=[provider])
    run = project.run(*(["-j", 1] if shape == "one at a time" else []))
    solo1, a1, b1, solo2, a2, b2 = memories(run)
    assert (a1, a2, b1, b2) == (["a1"], ["a1", "a2"], ["b1"], ["b1", "b2"])
    assert {*solo1, *solo2} == {"solo1", "solo2"}


def test_a_crash_ends_the_conversation(project):
    project.provider("if prompt == 'a2': os._exit(3)", setup="import os")
    project.suite(*(turn("a", number) for number in (1, 2, 3)), turn("b", 1))
    run = project.run("-j", 1)
    assert [run.outcomes[id] for id in ("a1", "a2", "a3", "b1")] == ["passed", "errored", "errored", "passed"], run
    assert "memory is lost" in run.by_id["a3"]["error"]


def test_turns_that_repeat_differently_are_refused(project):
    project.provider()
    project.suite(turn("a", 1), turn("a", 2, options={"repeat": 2}))
    run = project.run()
    assert (run.code, "[E_CONVERSATION_REPEAT]" in run.err) == (2, True)


def test_a_turn_that_times_out_before_the_app_has_loaded_ends_the_conversation(project):
    project.provider(setup="import time; time.sleep(1.5)")
    project.suite(*(turn("a", number) for number in (1, 2, 3)), evaluateOptions={"timeoutMs": 1000})
    assert set(project.run().outcomes.values()) == {"errored"}


@pytest.mark.parametrize(
    "flags", [("--filter-pattern", "a3"), ("--filter-range", "4:5"), ("--filter-metadata", "testCaseId=a3")]
)
def test_a_filter_keeps_the_earlier_turns(project, flags):
    project.provider(REMEMBERS, setup=SETUP)
    project.suite(*(turn(name, n, NEVER_CANCELS, description=f"{name}{n}") for n in (1, 2, 3, 4) for name in "ab"))
    assert project.run(*flags).outcomes == {"a1": "passed", "a2": "passed", "a3": "failed"}


def test_an_id_may_be_a_template(project):
    project.provider(REMEMBERS, setup=SETUP)
    tests = [{"vars": {"turn": number}, "metadata": {"conversationId": "{{who}}"}} for number in (1, 2)]
    scenario = {"config": [{"vars": {"who": who}} for who in "ab"], "tests": tests}
    project.suite(tests=None, scenarios=[scenario], prompts=["{{who}}{{turn}}"])
    assert memories(project.run()) == [["a1"], ["a1", "a2"], ["b1"], ["b1", "b2"]]


def test_the_runs_time_limit_gives_each_test_one_row(project):
    project.provider("time.sleep(0.6)", setup="import time")
    project.suite(*(turn(name, n) for n in range(4) for name in "ab"), evaluateOptions={"maxEvalTimeMs": 1500})
    run = project.run()
    assert (run.code, len(run.results)) == (100, 8), run
