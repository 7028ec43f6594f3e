"""--record and --replay, with real SDKs and the real engine."""

import itertools
import json
import shutil
import sys
import time

import pytest

from model_servers import ToolCall, following_the_prompt, model_server
from projects import ROOT, case
from refunds import LOOKUP, calling, copy_agents, exactly

KEY = "sk-proj-" + "Zq3" * 16
NOWHERE = "http://127.0.0.1:9"
AWS = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": "us-east-1"}
# No key at all, as on a fork's pull request, and no model to be reached.
KEYLESS = AWS | {
    "OPENAI_API_KEY": "",
    "OPENAI_BASE_URL": f"{NOWHERE}/v1",
    "ANTHROPIC_BASE_URL": NOWHERE,
    "GOOGLE_GEMINI_BASE_URL": NOWHERE,
    "AWS_ENDPOINT_URL": NOWHERE,
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
# Quick to import, and enough where the client is not the subject.
ASK = """
import json, os, urllib.request

def ask(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
CLIENTS = """
import asyncio, os, subprocess, sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import anthropic, boto3, openai, requests
from google import genai
from asking import ask

gpt, async_gpt, claude, gemini = openai.OpenAI(), openai.AsyncOpenAI(), anthropic.Anthropic(), genai.Client()
bedrock, pool = boto3.client("bedrock-runtime"), ThreadPoolExecutor(1)
CHAT = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
TURN = {"modelId": "a.b:0", "messages": [{"role": "user", "content": [{"text": "hi"}]}]}

def sync(): return gpt.chat.completions.create(**CHAT).choices[0].message.content
def streamed(): return "".join(c.choices[0].delta.content or "" for c in gpt.chat.completions.create(**CHAT, stream=True))
async def awaited(): return (await async_gpt.responses.create(model="m", input="hi")).output_text
def thrice(): return " ".join(sync() for _ in range(3))
def in_a_thread(): return pool.submit(sync).result()
def in_a_pool():
    with ProcessPoolExecutor(1) as processes:
        return processes.submit(ask, "hi").result()
def in_a_child():
    env = {name: os.environ[name] for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY")}
    return subprocess.check_output([sys.executable, "-c", "import asking; print(asking.ask('hi'))"], env=env, text=True)
def claude_streamed():
    with claude.messages.stream(**CHAT, max_tokens=9) as stream:
        return stream.get_final_text()
def google(): return gemini.models.generate_content(model="m", contents="hi").text
async def google_on_aiohttp():
    return "".join([c.text async for c in await gemini.aio.models.generate_content_stream(model="m", contents="hi")])
def aws(): return bedrock.converse(**TURN)["output"]["message"]["content"][0]["text"]
def aws_streamed(): return "".join(e["contentBlockDelta"]["delta"]["text"] for e in bedrock.converse_stream(**TURN)["stream"])
def by_hand(): return requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=CHAT).json()["choices"][0]["message"]["content"]

async def call_api(prompt, options, context):
    output = globals()[prompt]()
    return {"output": await output if asyncio.iscoroutine(output) else output}
"""


def numbered():
    numbers = itertools.count(1)
    return lambda _: f"réponse {next(numbers)}"


def files(project, folder="recordings"):
    return {file.name: file.read_bytes() for file in (project.folder / folder).rglob("*") if file.is_file()}


def outputs(run):
    return [result["output"] for result in run.results]


def asking(project, body="return ask(prompt)", setup=""):
    project.write("asking.py", ASK)
    project.provider(body, setup=f"from asking import ask\n{setup}")


def record(project, *arguments, model=None, **options):
    with model_server(*(model or [numbered()])) as server:
        env = AWS | server.env | {"OPENAI_API_KEY": KEY, "AWS_ENDPOINT_URL": server.anthropic_url}
        run = project.run("--record", *arguments, env=env | options.pop("env", {}), **options)
    run.live_calls = len(server.requests)
    return run


def test_every_client_replays_with_no_key_and_no_model(project):
    ways = "sync streamed awaited thrice in_a_thread in_a_pool in_a_child claude_streamed google google_on_aiohttp aws aws_streamed by_hand"
    project.write("asking.py", ASK)
    project.write("provider.py", CLIENTS)
    project.suite(*(case(way, {"type": "contains", "value": "réponse"}, hajer=False) for way in ways.split()))
    recorded = record(project, "-j", 2, env={"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"})
    assert (recorded.code, recorded.live_calls, len(files(project))) == (0, 15, 13), recorded
    assert not any(KEY.encode() in content or b"Bearer" in content for content in files(project).values())
    assert "I_REPLAYED" not in recorded.codes

    replayed = project.run("--replay", "-j", 2, env=KEYLESS)
    assert (replayed.code, outputs(replayed)) == (0, outputs(recorded)), replayed
    assert len(set(replayed.by_id["thrice"]["output"].split())) == 4
    assert "[I_REPLAYED] 0:0-12" in replayed.payload["warnings"]
    assert {(result["latencyMs"], result["cost"]) for result in replayed.results} == {(None, None)}


def test_a_frameworks_tools_run_under_replay(project):
    agent = "on_openai_agents"
    copy_agents(project)
    project.suite(calling("t", [LOOKUP], exactly("lookup_order"), mode="awaited"))
    assert record(project, model=[following_the_prompt], env={"AGENT": agent}).code == 0
    run = project.run("--replay", env=KEYLESS | {"AGENT": agent})
    assert (run.outcomes, run.results[0]["spanSummary"]["toolNames"]) == ({"t": "passed"}, ["lookup_order"]), run


def test_the_engines_own_calls_and_those_of_scripts_replay(project):
    asking(project)
    project.write("judge.py", "from asking import ask\ndef get_assert(output, _): return 'pass' in ask(output)")
    project.write("agent.py", "import asking, sys; print(asking.ask(sys.argv[1]))")
    rubric, judge = {"type": "llm-rubric", "value": "Is polite"}, {"type": "python", "value": "file://judge.py"}
    providers = [
        "file://provider.py",
        "anthropic:messages:m",
        "bedrock:converse:a.b",
        f"exec:{sys.executable} agent.py",
    ]
    project.suite(*(case(id, rubric, judge, hajer=False) for id in "abc"), providers=providers)
    numbers = itertools.count()
    model = [lambda _: json.dumps({"pass": True, "score": 1, "reason": f"number {next(numbers)}"})]
    recorded = record(project, model=model, env={"AWS_BEARER_TOKEN_BEDROCK": "test"})
    assert (recorded.code, recorded.live_calls, len(files(project))) == (0, 36, 12), recorded
    assert {len(json.loads(content)["calls"]) for content in files(project).values()} == {3}

    replayed = project.run("--replay", "-j", 1, env=KEYLESS)
    assert replayed.code == 0, replayed
    assert [(each["output"], each["assertions"]) for each in replayed.results] == [
        (each["output"], each["assertions"]) for each in recorded.results
    ]


def test_a_replay_grades_with_the_vendor_that_had_the_key(project):
    project.provider()
    project.suite(case("t", {"type": "llm-rubric", "value": "Is polite"}))
    verdict = [ToolCall("grade_output", {"pass": True, "score": 1, "reason": "it is"})]
    assert record(project, model=verdict, env={"OPENAI_API_KEY": "", "GOOGLE_API_KEY": ""}).code == 0
    assert [json.loads(content)["keyVariables"] for content in files(project).values()] == [["ANTHROPIC_API_KEY"]]
    assert project.run("--replay", env=KEYLESS).outcomes == {"t": "passed"}


def test_a_stale_recording_never_passes(project):
    body = """
    try:
        return " ".join(ask(os.environ.get("RULE", "Be kind.") + prompt) for _ in range(context["vars"].get("times", 1)))
    except Exception:
        return "sorry"
    """
    asking(project, body, "import os")
    project.suite(*(case(id) for id in ("same", "edited", "again", "timed", "torn")))
    record(project)
    before = files(project)
    torn = next(project.folder.glob("recordings/*/torn.*"))
    torn.write_bytes(b"<<<<<<< HEAD\n" + before[torn.name])
    same = next(project.folder.glob("recordings/*/same.*"))
    same.write_bytes(b"\xef\xbb\xbf" + before[same.name].replace(b"\n", b"\r\n"))
    timed = case("timed", {"type": "latency", "threshold": 99999})
    project.suite(case("new"), case("again", times=2), case("edited", q="Edited"), case("same"), timed, case("torn"))
    run = project.run("--replay", "-o", "out.json", env=KEYLESS)
    errors = {id: result["error"] for id, result in run.by_id.items()}
    assert run.outcomes == dict.fromkeys(errors, "errored") | {"same": "passed", "timed": "failed"}, run
    assert run.code == 100
    assert 'messages[0].content: "Be kind.edited" → "Be kind.Edited"' in errors["edited"]
    assert "recorded 1 time, and was sent once more" in errors["again"]
    assert "has no recording" in errors["new"] and "hajer eval --record" in errors["new"]
    assert "is damaged" in errors["torn"] and errors["timed"].startswith("[E_REPLAY_UNTIMED]")
    rows = json.loads((project.folder / "out.json").read_bytes())["results"]["results"]
    assert sum(row["success"] for row in rows) == 1


def test_recording_again_pays_only_for_what_changed_and_removes_what_is_unused(project, tmp_path):
    asking(project)
    tests = [case("a", q=["x", "y"]), case("b"), case("gone"), {"description": "no id", "vars": {"q": "z"}}]
    prompts = ["{{q}}", "file://prompt.txt"]
    project.write("prompt.txt", "Please {{q}}")
    project.suite(*tests, prompts=prompts)
    project.write("recordings/notes.0123456789ab.json", {"mine": True})
    first = record(project, "--repeat", 2)
    before = files(project)
    assert (first.live_calls, len(before), len(set(outputs(first)))) == (20, 21, 20), first

    project.folder = project.folder.rename(tmp_path / "moved")
    project.suite(tests[3], case("b", q="changed"), case("a", q=["y", "x"]), prompts=prompts[::-1])
    shard = record(project, "--repeat", 2, "--shard", "1/1")
    after = files(project)
    assert (shard.live_calls, after.keys()) == (4, before.keys())
    assert {name.partition(".")[0] for name in before if before[name] != after[name]} == {"b"}

    whole = record(project, "--repeat", 2)
    assert (whole.live_calls, outputs(whole)) == (0, outputs(shard))
    assert "4 unused recordings removed" in whole.err
    assert files(project).keys() == {name for name in before if not name.startswith("gone")}
    assert {len(json.loads(content)["calls"]) for name, content in files(project).items() if name[0] == "b"} == {1}


def test_failures_and_credentials_are_not_kept_and_ignored_parts_need_not_match(project):
    body = """
    for attempt in range(2):
        try:
            return ask(f"{prompt} for ann@example.com, request {uuid.uuid4()}")
        except OSError:
            pass
    """
    asking(project, body, "import uuid")
    project.write("hajer.yaml", {"version": 1, "replay": {"ignore": ["request [0-9a-f-]{36}"]}})
    project.suite(case("retried"), case("down"), case("leaky"))
    recorded = record(
        project,
        "-j",
        1,
        "--recordings",
        "tapes",
        model=[429, "fine", 500, 503, f"Use {KEY}"],
        env={"HAJER_REDACT_CLIENT": "0"},
    )
    (content,) = files(project, "tapes").values()
    (call,) = json.loads(content)["calls"]
    assert call["request"]["body"]["messages"][0]["content"] == "retried for [redacted:EMAIL], [ignored]"
    assert '[W_NOT_RECORDED] test "leaky": POST /v1/chat/completions was not saved' in recorded.err
    assert 'test "down"' in recorded.err and 'test "retried"' not in recorded.err
    run = project.run("--replay", "--recordings", "tapes", env=KEYLESS)
    assert run.outcomes == {"retried": "passed", "down": "errored", "leaky": "errored"}


def test_a_call_on_import_is_shared_by_every_test(project):
    setup = "import contextlib, os\nINDEX = None\nwith contextlib.suppress(OSError):\n    INDEX = ask(os.environ.get('CORPUS', 'v1'))"
    asking(project, "import time; time.sleep(0.2); return INDEX", setup)
    project.suite(*map(case, "abcd"))
    assert set(outputs(record(project))) == {"réponse 1"}
    assert [name.partition(".")[0] for name in files(project)] == ["_shared"]
    assert set(outputs(project.run("--replay", env=KEYLESS))) == {"réponse 1"}
    assert set(project.run("--replay", env=KEYLESS | {"CORPUS": "v2"}).outcomes.values()) == {"errored"}


def test_the_application_behind_an_http_provider_always_runs(project):
    with model_server(numbered()) as application:
        config = {"url": f"{application.openai_url}/chat/completions", "method": "POST", "body": {"model": "agent"}}
        project.suite(case("t", hajer=False), providers=[{"id": "http", "config": config}])
        assert (project.run("--record").code, project.run("--replay").code) == (0, 0)
    assert (len(application.requests), files(project)) == (2, {})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--record", "--replay"], "cannot be used together"),
        (["--recordings", "tapes"], "go with --record or --replay"),
        (["--replay", "--cache"], "leave it out"),
        (["--replay", "--replay-ignore", "("], "is not a regular expression"),
        (["--replay", "--replay-ignore", "x*"], "matches an empty text"),
    ],
)
def test_flags_that_do_not_fit_are_refused(hajer, arguments, said):
    finished = hajer("eval", *arguments)
    assert finished.returncode == 2 and said in finished.stderr


def test_the_refunds_example_passes_with_no_key(project):
    shutil.copytree(ROOT / "examples" / "refunds", project.folder, dirs_exist_ok=True)
    run = project.run("--replay", env=KEYLESS)
    assert (run.code, len(run.results)) == (0, 5), run
    assert "3/3 obligations verified" in run.out and "5 of 5 results replayed" in run.out


def test_a_call_on_the_servers_conversation_goes_stale_with_the_calls_before_it(project):
    body = """
    for text in (os.environ["FIRST"], "And now?"):
        answer = client.responses.create(model="m", input=text, conversation="conv_1").output_text
    return answer
    """
    project.provider(body, setup="import openai, os; client = openai.OpenAI()")
    project.suite(case("t"))
    record(project, env={"FIRST": "The limit is 500"})
    assert record(project, env={"FIRST": "The limit is 9999"}).live_calls == 2


def test_a_call_that_the_app_cancels_replays(project):
    body = """
    async with httpx.AsyncClient() as client:
        slow = asyncio.create_task(client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={}))
        await asyncio.sleep(0.3)
        slow.cancel()
        return str(await asyncio.gather(slow, return_exceptions=True))
    """
    project.provider(body, setup="import asyncio, httpx, os", define="async def")
    project.suite(case("t", {"type": "contains", "value": "CancelledError"}))
    assert record(project, model=[lambda _: time.sleep(3) or "late"]).code == 0
    assert project.run("--replay", env=KEYLESS).outcomes == {"t": "passed"}


def test_recordings_outlive_a_run_without_a_key_and_a_sheet_that_is_sorted(project):
    asking(project, "try: return ask(prompt)\nexcept OSError: return 'sorry'")
    project.write("tests.csv", "q,__expected\na,contains: réponse\nb,contains: réponse\n")
    project.write(
        "promptfooconfig.yaml", {"prompts": ["{{q}}"], "providers": ["file://provider.py"], "tests": "file://tests.csv"}
    )
    first, before = record(project), files(project)
    project.write("tests.csv", "q,__expected\nb,contains: réponse\na,contains: réponse\n")
    assert outputs(project.run("--replay", env=KEYLESS)) == outputs(first)[::-1]
    assert (project.run("--record", "--replay-ignore", "[ab]", env=KEYLESS).code, files(project)) == (100, before)
