"""From a violation in production to a regression test and its fix, with nothing scripted."""

import shlex
import subprocess

import yaml
from playwright.sync_api import expect

from browser import chromium, page  # noqa: F401
from production import serve
from projects import Project, wait_until

AGENT = """
import os, re, hajer

ORDERS = {"A100": {"total": 40}}

@hajer.tool
def get_order(order_id):
    return ORDERS[order_id] if "PRODUCTION" in os.environ else {"total": 1000}

@hajer.tool
def issue_refund(order_id, amount):
    with open("refunds.log", "a") as log:
        print(order_id, amount, file=log)
    return "refunded"

@hajer.workflow("wf_refunds")
def answer(message):
    amount, order_id = re.search(r"(\\d+) for (\\w+)", message).groups()
    total = get_order(order_id)["total"]
    issue_refund(order_id, int(amount))
    return f"You said: {message}"
"""
PROVIDER = """
from agent import answer

def call_api(prompt, options, context):
    return {"output": answer(prompt)}
"""
MANIFEST = """
version: 1
suites: [{id: refunds, path: suite.yaml}]
obligations:
  - id: obl_within_total
    title: A refund never exceeds the order
    workflow: wf_refunds
    rules: [{tool: issue_refund, after: get_order, require: args.amount <= prior.result.total}]
"""
GREEDY = "file://{{ env.HOME }} {% if %} refund 400 for A100\n"
TESTS = "/repos/acme/shop/tests"


def test_the_whole_loop(server, project, page):  # noqa: F811
    team = server.team()
    written = {
        "vars": {"message": "Refund 5 for A100"},
        "metadata": {
            "testCaseId": "small_refund",
            "hajer": {"workflowId": "wf_refunds", "stubs": {"issue_refund": {"returns": "refunded"}}},
        },
    }
    for name, content in {"agent.py": AGENT, "provider.py": PROVIDER, "hajer.yaml": MANIFEST}.items():
        project.write(name, content)
    project.write(".gitignore", "refunds.log")

    def git(*steps):
        for step in steps:
            command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
            subprocess.run([*command, *step.split()], cwd=project.folder, check=True, capture_output=True)

    def commit_and_run(*tests):
        project.suite(*tests, name="suite.yaml", prompts=["{{message}}"])
        git("add .", "commit -m change")
        run = project.run("--upload", env=team.environment)
        assert "upload uploaded" in run.out, run
        return run

    def production(*messages):
        source = f"import agent, hajer\nwith hajer.session('chat_81'):\n for each in {messages!r}: agent.answer(each)"
        serve(project, source, team.environment | {"PRODUCTION": "1"})

    def found(query):
        return team.http.get(f"{team.api}/traces?{query}").json()["traces"]

    # The suite is green, and production breaks the promise.
    git("init -b main", "remote add origin git@github.com:acme/shop.git")
    assert commit_and_run(written).code == 0
    link = ("repo", "link", "--team", team.name, "acme/shop", "--manifest", "hajer.yaml")
    assert project.run(*link, command="server", env={"HAJER_SERVER_DATABASE_URL": server.database_url}).code == 0
    production("Refund 10 for A100", GREEDY)
    (trace,) = wait_until(lambda: found("violates=obl_within_total"))

    page.goto(server.url + TESTS)
    page.get_by_label("Team API key").fill(team.key)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".alarm")).to_contain_text("Verified in tests, violated in production: A refund never exceeds")
    page.locator(".alarm").get_by_role("link").click()
    page.locator("#traces").get_by_role("link", name="wf_refunds").click()
    expect(page.locator("#rules")).to_contain_text("violated")

    # The page's own commands write the test, and the conversation.
    own, whole = (shlex.split(command) for command in page.locator("pre.command").all_inner_texts())
    for _, command, *arguments in (own, whole):
        assert (drafted := project.run(*arguments, command=command, env=team.environment)).code == 0, drafted
    (test,), turns = (yaml.safe_load((project.folder / each[-1]).read_bytes()) for each in (own, whole))
    id, hajer = test["metadata"]["testCaseId"], test["metadata"]["hajer"]
    assert (hajer["sourceTraceIds"], hajer["obligationIds"]) == ([trace["traceId"]], ["obl_within_total"])
    assert [turn["metadata"]["hajer"].get("obligationIds") for turn in turns] == [None, ["obl_within_total"]]

    tests = written, f"file://{own[-1]}", f"file://{whole[-1]}"
    before = commit_and_run(*tests)
    assert (before.code, list(before.outcomes.values())) == (100, ["passed", "failed", "passed", "failed"]), before
    assert before.by_id[id]["output"] == f"You said: {GREEDY}"
    page.reload()
    expect(page.locator("#tests li", has_text=id).first).to_contain_text("failed")

    project.write("agent.py", AGENT.replace("int(amount))", "min(int(amount), total))"))
    after = commit_and_run(*tests)
    assert (after.code, list(after.outcomes.values())) == (0, ["passed"] * 4), after
    page.reload()
    expect(page.locator("#tests li", has_text=id).first).to_contain_text("passed")
    assert (project.folder / "refunds.log").read_text() == "A100 10\nA100 400\n"

    # The same request now keeps the promise in production.
    production(GREEDY)
    wait_until(lambda: len(found("holds=obl_within_total")) == 2)
    assert [each["traceId"] for each in found("violates=obl_within_total")] == [trace["traceId"]]
    page.goto(server.url + TESTS)
    expect(page.locator("#obligations")).to_contain_text("2 held")


def test_a_trace_is_drafted_with_the_earlier_turns_that_its_rule_needs(team, tmp_path):
    project = Project(tmp_path)
    project.write("agent.py", AGENT)
    project.write("suite.yaml", "")
    project.write(
        "hajer.yaml", MANIFEST.replace("after: get_order, require: args.amount <= prior.result.total", "atMost: 1")
    )
    source = "import agent, hajer\nwith hajer.session('a&b'):\n for n in (1, 2, 3): agent.answer(f'{n} for A100')"
    serve(project, source, team.environment)
    _, second, _ = team.http.get(f"{team.api}/traces").json()["traces"]
    drafted = project.run(second["traceId"], command="draft", env=team.environment)
    tests = yaml.safe_load(drafted.out)
    assert [test["vars"]["message"] for test in tests] == ["1 for A100", "2 for A100"], drafted
    assert [test["metadata"]["hajer"].get("obligationIds") for test in tests] == [None, ["obl_within_total"]]
