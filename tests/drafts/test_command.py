"""`hajer draft` on files and on a scripted platform. tests/e2e/test_drafts.py runs what it writes."""

import json

import pytest
import yaml
from click.testing import CliRunner

from hajer.cli.main import hajer
from production import record
from projects import Project
from scripted_platform import reply, scripted_platform

APP = """
import hajer

class Down(Exception): ...

@hajer.tool
def look(key):
    if key == "down":
        raise Down("no db")
    return {"long": "word " * 4000} if key == "long" else {"mail": "ann@example.com", "db": object()}

@hajer.tool
def refund(amount):
    return "done"

@hajer.tool
def delegate():
    return refund(1), refund(1)

@hajer.workflow("wf")
def answer(code, **more):
    try:
        return eval(code)
    except Down:
        return "sorry"

outer = hajer.workflow("wf_outer")(lambda request: answer(request))

with hajer.session("{{ haggle }}"):
    answer("look('a')"), answer("refund(1)"), answer("refund(2)"), answer("'bye'")
with hajer.session("ann@example.com"):
    answer("look('long')", card="4111 1111 1111 1111", **{"$ref": "x"}), answer("look('down')")
answer("delegate()"), outer("refund(1), refund(1)"), answer("'long'", text="word " * 4000)
with hajer.workflow("wf"), hajer.tool("block"):
    pass
refund(0)
"""
RULES = [{"tool": "refund", "atMost": 1}, {"tool": "refund", "when": "args.amount > 9", "then": "notify"}]
MANIFEST = {"version": 1, "obligations": [{"id": "obl_once", "title": "Once", "workflow": "wf", "rules": RULES}]}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return record(Project(tmp_path_factory.mktemp("production")), APP)


@pytest.fixture
def draft(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hajer.yaml").write_text(json.dumps(MANIFEST))
    return lambda *arguments, env=None: CliRunner().invoke(hajer, ["draft", *map(str, arguments)], env=env)


def entries(done):
    """Each test, with its `metadata.hajer` and its text."""
    assert done.exit_code == 0, done.output
    blocks = done.stdout.split("\n\n")[1:]
    return [(test, test["metadata"]["hajer"], block) for block in blocks for test in yaml.safe_load(block)]


def test_a_session_is_a_conversation_whose_every_turn_stubs_every_tool(draft, traces):
    done = draft(traces, "--session", "{{ haggle }}")
    tests, own, blocks = zip(*entries(done), strict=True)
    assert [test["vars"]["code"] for test in tests] == ["look('a')", "refund(1)", "refund(2)", "'bye'"]
    assert len({test["metadata"]["conversationId"] for test in tests}) == 1
    assert len({test["metadata"]["testCaseId"] for test in tests}) == 4
    assert [each.get("obligationIds") for each in own] == [None, None, ["obl_once"], None]
    assert all(each["stubs"]["refund"] == [{"returns": "done"}] and "look" in each["stubs"] for each in own)
    assert "notify has no stub" in blocks[2] and "no violated rule" not in done.stdout
    assert not any("assert" in test for test in tests) and "haggle" not in done.stdout
    assert draft(traces, "--session", "{{ haggle }}").stdout == done.stdout


def test_what_the_trace_lacks_is_marked(draft, traces):
    done = draft(traces)
    looked, _, _, _, long, down, delegated, inner, long_vars, block = entries(done)
    assert "left out 1 trace with no workflow span" in done.stderr
    assert "stubs.look[0].returns.mail was redacted" in looked[2]
    assert "stubs.look[0].returns.db was not recorded" in looked[2]
    assert long[0]["vars"] == {"code": "look('long')", "card": "[redacted:CARD]"}
    for note in ("vars.card was redacted", "returns was clipped", "$ref is left out", "no violated rule"):
        assert note in long[2]
    assert long[1]["stubs"]["look"][0]["returns"]["long"].startswith("word word")
    assert "conversationId" not in long[0]["metadata"]
    assert down[1]["stubs"] == {"look": [{"raises": "Exception: no db", "lenient": True}]}
    assert "Exception in place of __main__.Down" in down[2] and "the workflow gave: sorry" in down[2]
    assert "refund ran inside delegate" in delegated[2] and delegated[0]["assert"] == block[0]["assert"]
    assert (inner[1]["workflowId"], inner[0]["vars"]) == ("wf", {"code": "refund(1), refund(1)"})
    assert "vars was clipped" in long_vars[2] and long_vars[0]["vars"]["text"].startswith("word word")
    assert "arguments were not captured" in block[2] and "returns was not captured" in block[2]
    assert "pass: false" in block[0]["assert"][0]["value"]


def test_a_files_raw_values_are_redacted(draft, traces, tmp_path):
    (tmp_path / "raw.json").write_bytes(traces.read_bytes().replace(b"[redacted:EMAIL]", b"ann@example.com"))
    done = draft("raw.json")
    assert "returns.mail was redacted" in done.stdout and "ann@" not in done.output


def test_nothing_is_overwritten(draft, traces, tmp_path):
    done = draft(traces, "-o", "new/drafts.yaml")
    assert "wrote 10 tests to new/drafts.yaml" in done.stdout and "should fail on obl_once" in done.stdout
    (tmp_path / "new/drafts.yaml").write_text("mine")
    (tmp_path / "link.yaml").symlink_to("elsewhere")
    for name in ("new/drafts.yaml", "link.yaml"):
        done = draft(traces, "-o", name)
        assert (done.exit_code, "overwrites nothing" in done.stderr) == (2, True)
    assert (tmp_path / "new/drafts.yaml").read_text() == "mine" and not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("arguments", "content", "said"),
    [
        ([], b"", "give a trace id, --session ID, or"),
        (["abc123"], b"", "neither a trace id"),
        (["a" * 32], b"", "HAJER_API_KEY and HAJER_TEAM_ID are not set"),
        (["a" * 32, "--session", "s"], b"", "not both"),
        (["--session", "[redacted:EMAIL]"], b"", "many customers"),
        (["in", "-o", "out.json"], b"", "with .yaml"),
        (["in"], b"", "in has no trace"),
        (["in", "--session", "s"], b"{}", "no trace of the session s"),
        (["."], b"", "check the path"),
        *((["in"], each, "is not OTLP/JSON") for each in (b"{", b"[1]", b'{"a": 1}', b"\xff\n\x01", b"[" * 100_000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_fix(draft, tmp_path, arguments, content, said):
    (tmp_path / "in").write_bytes(content)
    done = draft(*arguments)
    assert (done.exit_code, done.stdout) == (2, "") and said in done.stderr


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (reply(404, b'{"error": "it has expired"}'), "it has expired"),
        (reply(200, b"<html>"), "holds no trace"),
        (reply(200, b'{"spans": [1]}'), "holds no trace"),
        (reply(200, b'{"spans": [], "violates": []}'), "no workflow span"),
    ],
)
def test_a_platforms_odd_answer_is_explained(draft, answer, said):
    with scripted_platform(answer) as platform:
        done = draft("A" * 32, env=platform.env)
    assert done.exit_code == 2 and said in done.stderr
    assert platform.requests[0].path == f"/api/teams/team_1/traces/{'a' * 32}"
