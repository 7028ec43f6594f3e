"""Suites that promptfoo would pass, hang on or fail without a reason."""

import json

import pytest

from model_servers import model_server
from projects import case

SHEET = "q,__expected\r\nCommande annulée,not-contains: annulée\r\n"


@pytest.mark.parametrize(
    ("name", "encoding", "keys"),
    [
        ("tests.csv", "cp1252", {"tests": "file://tests.csv"}),
        ("tests.csv", "utf-16", {"tests": "file://tests.csv"}),
        ("letter.txt", "cp1252", {"tests": [{"vars": {"q": "file://letter.txt"}}]}),
        ("prompt.txt", "cp1252", {"tests": [case("t")], "prompts": ["file://prompt.txt"]}),
    ],
)
def test_text_that_is_not_utf_8_is_refused_by_name(project, name, encoding, keys):
    project.write(name, SHEET.encode(encoding))
    project.suite(providers=["echo"], **keys)
    run = project.run()
    assert run.code == 2 and f"{name} is not UTF-8 text; save it as UTF-8" in run.err, run


def test_a_line_of_spaces_is_a_blank_row_and_a_replacement_character_is_text(project):
    project.write("tests.csv", f"{SHEET}   \r\n\t\r\n\ufffd,contains: \ufffd\r\n".encode())
    project.suite(providers=["echo"], tests="file://tests.csv")
    assert [result["outcome"] for result in project.run().results] == ["failed", "passed"]
    project.write("tests.csv", f"{SHEET}short\n".encode())
    assert "Invalid Record Length" in project.run().err


@pytest.mark.parametrize("hooks", [[], ["file://hook.mjs:beforeEach"]])
def test_a_var_that_is_misnamed_by_case_or_spaces_is_refused(project, hooks):
    project.write("hook.mjs", "export const beforeEach = (context) => context;")
    never = {"type": "not-contains", "value": "x{{ order_id }}"}
    tests = [{"vars": {"Order": "A1"}}, {"vars": {"order": "A1", "Order ID ": "1"}, "assert": [never]}]
    project.suite(
        *tests,
        {"vars": {"order": "A1", "Order": "A2"}},
        providers=["echo"],
        prompts=["{{order}}{{optional}}"],
        extensions=hooks,
    )
    run = project.run()
    assert (run.code, (run.out + run.err).count("E_VAR_MISNAMED")) == (100 if hooks else 2, 2), run
    assert '{{order}}, which would be empty, and the test has "Order"' in run.out + run.err


def test_a_template_error_names_its_place_and_the_fix(project):
    project.suite(
        case("var", q="a {% if %} b"), case("value", {"type": "contains", "value": "{{ a b }}"}), providers=["echo"]
    )
    errors = [result["error"] for result in project.run().results]
    assert errors[0].startswith('[E_TEMPLATE] the var "q" is not a valid template (unexpected token')
    assert errors[1].startswith("[E_TEMPLATE] the value of the contains assertion") and "{% raw %}" in errors[1]


def test_redteam_plugins_are_refused_where_promptfoo_would_ask_for_an_email(project):
    project.suite(case("t"), providers=["echo"], redteam={"plugins": ["pii"]})
    run = project.run()
    assert run.code == 2 and "PROMPTFOO_DISABLE_REDTEAM_REMOTE_GENERATION=1" in run.err, run
    assert project.run(env={"PROMPTFOO_DISABLE_REDTEAM_REMOTE_GENERATION": "1"}).outcomes == {"t": "passed"}


def test_a_graders_outage_is_not_graded_and_fails_the_gate(project):
    kinds = ("llm-rubric", "not-llm-rubric", "similar", "context-faithfulness", "search-rubric", "g-eval")
    project.suite(
        *(case(kind, {"type": kind, "value": "x"}, query="q", context="c") for kind in kinds), providers=["echo"]
    )
    with model_server(400) as server:
        run = project.run(env=server.env)
    assert (run.code, len(run.results)) == (100, 6)
    for result in run.results:
        for text in (result["error"], result["assertions"][0]["reason"]):
            assert text.startswith("[E_NOT_GRADED] not graded") and text.count("E_NOT_GRADED") == 1, text


def test_the_apps_own_dotenv_brings_no_key_back_and_tracebacks_hold_no_machine_path(project):
    body = """
    dotenv.load_dotenv(override=True)
    if prompt == "raises":
        yaml.safe_load("[")
    return f"{os.environ.get('HAJER_API_KEY')} {dotenv.dotenv_values()['HAJER_API_KEY']}"
    """
    project.provider(body, setup="import dotenv, os, yaml")
    project.write(".env", "HAJER_API_KEY=plum7orchard7lantern\n")
    project.write("check.cjs", "module.exports = () => { throw new Error('no') }")
    script, inline = {"type": "javascript", "value": "file://check.cjs"}, {"type": "python", "value": "1 / 0"}
    project.suite(case("reads"), case("raises"), case("script", script), case("inline", inline))
    run = project.run()
    assert 'File "<inline>"' in run.by_id["inline"]["error"]
    assert run.by_id["reads"]["output"] == "None [redacted:SECRET]"
    assert all(f'File "{file}"' in run.by_id["raises"]["error"] for file in ("provider.py", "yaml/__init__.py"))
    assert str(project.folder) not in json.dumps(run.payload) and "site-packages" not in json.dumps(run.payload)
