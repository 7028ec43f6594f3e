"""Drafts from the real SDK's traces, run by the real engine."""

import json
import random

import yaml

from model_servers import asking_for, following_the_prompt, model_server
from production import record
from projects import case
from refunds import LOOKUP, REFUND, copy_agents, tool_calls

TEXTS = [
    *("{{ env.PLANTED }}", "{{ env.PLANTED | upper }}", "{{{ env.PLANTED }}}", "{{ other }}", "{{ message }}"),
    *("{% if %}", "{% endraw %}", "{% raw %}a{% endraw %}", "{# note #}", "#}", "{{", '{"$json": "1"}'),
    *("file://planted.txt", "file://*.txt", "package:planted:run", "package: where is it?", "__expected"),
    *("two lines\n\n", "\n", " padded ", "", "a\r\nb\x85c\u2028d\x7f\ufeff\x00", "é 😀 \\n \\u007b '\""),
    *("2025-03-01", "2025-03-01T10:00:00Z", "1e3", "0o17", "007", "1_000", "12:30", ".inf", "404", "null", "no", "~"),
    *("- a", "a: b", "a #b", "*a", "&a", "!a", "<<", "=", "---", "[1]", '{"total": 40}'),
]
SHAPES = [
    *(["a", "b"], [], {}, None, True, 2**63 + 1, 1.5, 40.0, 1e-7, {"$ref": "planted.txt"}, {"$json": "1"}),
    *({"1": "a"}, {"__proto__": {"a": 1}}, {"constructor": "{{ env.PLANTED }}"}, {"<<": {"a": 1}}),
    *({"vars": TEXTS, "no": [{"deep": TEXTS}]}, TEXTS, {text: 1 for text in TEXTS if not text.isdigit()}),
]
ECHO = """
import json, os, hajer

class Refused(Exception): ...

@hajer.tool
def echo(value):
    assert "PRODUCTION" in os.environ
    return value

@hajer.tool
def refuse(value):
    assert "PRODUCTION" in os.environ
    raise Refused(f"<{value}>")

@hajer.workflow("wf")
def answer(message, other="x"):
    # In a test the calls come in the other order, so only their arguments can pair them with their results.
    step = 1 if "PRODUCTION" in os.environ else -1
    echoed = [echo(each) for each in ["first", message][::step]][::step]
    try:
        refuse(message)
    except Refused as error:
        return [message, echoed, str(error)]
"""
ECHO_PROVIDER = """
import json, app

def call_api(prompt, options, context):
    with open("arrived.jsonl", "a") as log:
        print(json.dumps([prompt, app.answer(context["vars"]["message"])]), file=log)
    return {"output": "ok"}
"""


def draft(project, *arguments, env=None):
    done = project.run(*arguments, "-o", "drafts.yaml", command="draft", env=env)
    assert done.code == 0, done
    return done, yaml.safe_load((project.folder / "drafts.yaml").read_bytes())


def test_a_customers_text_reaches_the_app_unchanged(project):
    seeded = random.Random(1)
    values = [*TEXTS, *SHAPES, *("".join(seeded.choices(TEXTS, k=3)) for _ in range(20))]
    project.write("app.py", ECHO)
    project.write("provider.py", ECHO_PROVIDER)
    project.write("planted.txt", "LEAKED")
    project.write("prompt.js", "module.exports = ({vars}) => `said ${vars.message}`")
    record(project, f"import app\nfor value in {values!r}: app.answer(value)", PRODUCTION="1")
    draft(project, "traces.json")
    # Once loaded as a file, and once pasted into the config, whose own text the engine renders.
    suite = "prompts: ['{{message}}']\nproviders: [file://provider.py]\ntests:\n- file://drafts.yaml\n"
    project.write("promptfooconfig.yaml", suite.encode() + (project.folder / "drafts.yaml").read_bytes())
    project.suite(name="function.yaml", prompts=["file://prompt.js"], tests="file://drafts.yaml")

    def arrived(*arguments):
        run = project.run("-j", 1, *arguments, env={"PLANTED": "LEAKED"})
        assert run.code == 0, run
        lines = (project.folder / "arrived.jsonl").read_text().splitlines()
        (project.folder / "arrived.jsonl").unlink()
        return list(map(json.loads, lines))

    for value, (prompt, seen) in zip(values * 2, arrived(), strict=True):
        assert json.dumps(seen) == json.dumps([value, ["first", value], f"<{value}>"])
        assert prompt == str(value) or type(value) not in (str, int)
    prompts = [prompt for prompt, _ in arrived("-c", "function.yaml", "--filter-first-n", 12)]
    assert prompts == [f"said {text}" for text in TEXTS[:12]]


def test_a_langchain_agents_violation_fails_until_it_is_fixed(project):
    copy_agents(project)
    rule = {"tool": "issue_refund", "after": "lookup_order", "require": "prior.args.order_id == args.order_id"}
    obligation = {"id": "obl_looked_up", "title": "Looked up", "workflow": "wf", "rules": [rule]}
    project.write("hajer.yaml", {"version": 1, "obligations": [obligation]})
    project.write("app.py", "import hajer, on_langchain\nsync = hajer.workflow('wf')(on_langchain.sync)")
    project.suite(prompts=["{{prompt}}"], tests="file://drafts.yaml")
    invalid, other = ("issue_refund", {"order_id": "A100"}), ("lookup_order", {"order_id": "B200"})
    prompt = asking_for(other, invalid, REFUND)
    with model_server(following_the_prompt) as model:
        record(project, f"import hajer; hajer.instrument(); import app; app.sync({prompt!r})", **model.env)
        _, (test,) = draft(project, "traces.json")
        assert (test["vars"], test["metadata"]["hajer"]["obligationIds"]) == ({"prompt": prompt}, ["obl_looked_up"])
        # The fix is in what the model sends: other arguments, and no invalid call.
        fixed = asking_for(LOOKUP, ("issue_refund", {"order_id": "A100", "amount": 1}))
        project.write(
            "fixed.yaml", [test | {"vars": {"prompt": fixed}, "metadata": test["metadata"] | {"testCaseId": "f"}}]
        )
        project.suite("file://drafts.yaml", "file://fixed.yaml", prompts=["{{prompt}}"])
        run = project.run("-j", 1, env=model.env | {"AGENT": "app"})
    before, after = run.results
    assert (before["outcome"], after["outcome"]) == ("failed", "passed"), run
    assert "violated" in before["error"]
    assert [result for *_, result in tool_calls(after)] == ["B200 has shipped", "refunded 5 for A100"]
    tools = [
        span["attributes"] for each in run.results for span in each["spans"] if "gen_ai.tool.name" in span["attributes"]
    ]
    assert [each.get("hajer.tool.stubbed") for each in tools] == [True] * 5


def test_a_fix_may_leave_out_the_call_that_raised(project):
    app = """
        import hajer

        @hajer.tool
        def refund(amount):
            raise TimeoutError("payments")

        @hajer.workflow("wf")
        def answer(q):
            for amount in range(TRIES):
                try:
                    refund(amount)
                except TimeoutError:
                    pass
            return "sorry"

        def call_api(prompt, options, context):
            global TRIES
            TRIES = options["config"]["tries"]
            return {"output": answer(prompt)}
        """
    project.write("app.py", app)
    obligation = {"id": "obl_once", "title": "Once", "workflow": "wf", "rules": [{"tool": "refund", "atMost": 1}]}
    project.write("hajer.yaml", {"version": 1, "obligations": [obligation]})
    record(project, "import app; app.TRIES = 3; app.answer('a')\nwith app.hajer.workflow('wf'): pass")
    draft(project, "traces.json")
    providers = [{"id": "file://app.py", "label": f"{tries}", "config": {"tries": tries}} for tries in (3, 1, 0)]
    project.suite("file://drafts.yaml", case("edited", q={"$json": "no quotes"}), providers=providers)
    run = project.run("-j", 1)
    raised, uncaptured, edited = (run.results[start : start + 3] for start in (0, 3, 6))
    assert [each["outcome"] for each in raised] == ["failed", "passed", "passed"], run
    assert {(each["outcome"], each["error"]) for each in uncaptured[1:]} == {("failed", "do the TODOs of this draft")}
    assert all(each["outcome"] == "errored" and "E_LITERAL_INVALID" in each["error"] for each in edited)
