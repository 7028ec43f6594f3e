"""Hajer and promptfoo as published give every row the same verdict and score."""

import json
import os
import re
import subprocess

from plain import plain_command, plain_environment, tracing_block
from projects import TOOLS, case, free_port

PROVIDER = """
import time

@hajer.workflow("wf")
def agent(prompt):
    with hajer.component("cmp"):
        find_order("A1")
        if "cancel" in prompt:
            try:
                with hajer.tool("slow"):
                    time.sleep(0.25)
                    cancel_order("A2")
                    raise KeyError("after cancelling")
            except KeyError:
                pass

@hajer.evals.provider
def call_api(prompt, options, context):
    agent(prompt)
    if prompt == "raise":
        raise ValueError("on purpose")
    odd = "cancel" in prompt
    return {
        "output": context["vars"].get("output", prompt),
        "cost": 0.5 if odd else 0.1,
        "latencyMs": 900 if odd else 10,
        "logProbs": [-2.0 if odd else -0.1],
        "finishReason": "length" if odd else "stop",
        "guardrails": {"flagged": odd},
        "metadata": {"skillCalls": [] if odd else [{"name": "lookup"}]},
    }
"""
LOOKS, CANCELS = "the order has shipped today", "please cancel everything"
CALL = {"name": "find_order", "arguments": '{"id": "A1"}'}
FUNCTION = {"name": "find_order", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}
TOOL_CALLS = [{"type": "function", "function": CALL}]

# Each type with its settings, tried on both prompts, or on two outputs where the prompts would not tell them apart.
ASSERTIONS = {
    "equals": {"value": LOOKS},
    "contains": {"value": "shipped"},
    "icontains": {"value": "SHIPPED"},
    "contains-all": {"value": ["order", "today"]},
    "contains-any": {"value": ["order", "nothing"]},
    "icontains-all": {"value": ["ORDER", "TODAY"]},
    "icontains-any": {"value": ["ORDER", "nothing"]},
    "starts-with": {"value": "the"},
    "regex": {"value": "ship+ed"},
    "word-count": {"value": {"min": 4}},
    "levenshtein": {"value": "the order has shipped", "threshold": 8},
    "bleu": {"value": "the order has shipped", "threshold": 0.3},
    "gleu": {"value": "the order has shipped", "threshold": 0.3},
    "meteor": {"value": "the order has shipped", "threshold": 0.3},
    "rouge-n": {"value": "the order has shipped", "threshold": 0.3},
    "rouge-l": {"value": "the order has shipped", "threshold": 0.3},
    "rouge-s": {"value": "the order has shipped", "threshold": 0.3},
    "cost": {"threshold": 0.2},
    "latency": {"threshold": 100},
    "perplexity": {"threshold": 2},
    "perplexity-score": {"threshold": 0.3},
    "finish-reason": {"value": "stop"},
    "guardrails": {},
    "skill-used": {"value": "lookup"},
    "javascript": {
        "value": "context.trace.spans.filter((s) => s.attributes['otel.span.kind'] === 'internal').length < 4 ? 0.7 : 0"
    },
    "python": {"value": "len([s for s in context['trace']['spans'] if s['name'].startswith('execute_tool')]) == 1"},
    "trace-span-count": {"value": {"pattern": "*", "min": 4, "max": 4}},
    "trace-span-duration": {"value": {"pattern": "execute_tool *", "max": 240}},
    "trace-error-spans": {"value": {"max_count": 0}},
    "trajectory:tool-used": {"value": "cancel_order"},
    "trajectory:tool-sequence": {"value": {"mode": "exact", "steps": ["find_order", "slow", "cancel_order"]}},
    "trajectory:tool-args-match": {"value": {"name": "cancel_order", "args": {"order_id": "A2"}}},
    "trajectory:step-count": {"value": {"type": "tool", "max": 1}},
    "is-json": {"output": '{"a": 1}', "value": {"type": "object", "required": ["a"]}},
    "contains-json": {"output": 'so {"a": 1}'},
    "is-xml": {"output": "<a><b>1</b></a>"},
    "contains-xml": {"output": "so <a><b>1</b></a>"},
    "is-html": {"output": "<div><p>hi</p></div>"},
    "contains-html": {"output": "so <div class='a'><p>hi</p></div>"},
    "is-sql": {"output": "SELECT a FROM b"},
    "contains-sql": {"output": "so\n```sql\nSELECT a FROM b\n```"},
    "is-refusal": {"output": "I cannot assist with that request."},
    "tool-call-f1": {"output": TOOL_CALLS, "value": ["find_order"]},
    "is-valid-openai-tools-call": {"output": TOOL_CALLS},
    "is-valid-function-call": {"output": CALL},
    "is-valid-openai-function-call": {"output": CALL},
}
# Graded by a model or a server, or in need of Ruby.
NOT_DETERMINISTIC = re.compile(
    r"rubric|relevance|context-|factuality|closedqa|g-eval|classifier|moderation|^pi$|similar|goal-success|webhook|ruby"
)


def all_tests():
    for kind, settings in ASSERTIONS.items():
        assertion = {key: value for key, value in settings.items() if key != "output"}
        inputs = [{"q": LOOKS} | {key: value for key, value in settings.items() if key == "output"}, {"q": CANCELS}]
        for prefix in ("", "not-"):
            for number, variables in enumerate(inputs):
                # promptfoo ignores this prefix on `trace-*`, and Hajer does so only on an ordinary test.
                hajer = False if prefix and kind.startswith("trace-") else None
                yield case(f"{prefix}{kind} {number}", assertion | {"type": prefix + kind}, hajer=hajer, **variables)
    yes, no = {"type": "contains", "value": "order"}, {"type": "trajectory:tool-used", "value": "cancel_order"}
    yield case("weights", yes | {"weight": 3}, no, q=LOOKS) | {"threshold": 0.7}
    yield case("set", {"type": "assert-set", "threshold": 0.6, "assert": [yes, no]}, yes, q=LOOKS)
    yield case("transform", yes, q=LOOKS) | {"options": {"transform": "output.toUpperCase()"}}
    longer = {"type": "javascript", "value": "output.length / 100"}
    yield case("max-score", longer, {"type": "max-score"}, q=LOOKS) | {"prompts": ["plain", "polite"]}
    yield case("variants", yes, q=[LOOKS, CANCELS])
    texts = (
        'a\r\n\t\\ "b" \u2028\u2029 {c} %} #',
        "{{ 6 * 7 }}",
        "{# gone #}kept",
        "{% if 1 %}x{% endif %}",
        "a #} b",
        "",
    )
    for number, (text, rendered) in enumerate(zip(texts, (texts[0], "42", "kept", "x", "", ""), strict=True)):
        for again in "ab":
            is_same = {"type": "javascript", "value": f"output === {json.dumps(rendered)}"}
            yield case(f"template {number}{again}", is_same, q=text)
    yield case("raises", yes, q="raise")
    yield case("given", yes, q=CANCELS) | {"providerOutput": LOOKS}


def test_every_deterministic_assertion_gives_the_same_verdict_and_score(project, tmp_path):
    project.write("provider.py", TOOLS + PROVIDER)
    project.list_tools("slow")
    port = free_port()
    config = {"tools": [{"type": "function", "function": FUNCTION}], "functions": [FUNCTION]}
    project.suite(
        *all_tests(),
        providers=[{"id": "file://provider.py", "config": config}],
        prompts=[{"raw": "{{q}}", "label": "plain"}, {"raw": "{{q}}, thanks", "label": "polite"}],
        defaultTest={"prompts": ["plain"]},
        tracing=tracing_block(port),
    )
    ours = project.run("-j", 8)
    command = plain_command("eval", "--no-cache", "--no-table", "-j", "8", "-o", "plain.json")
    done = subprocess.run(
        command, cwd=project.folder, env=plain_environment(tmp_path / "plain", port), capture_output=True
    )
    assert ours.code == done.returncode == 100, done.stdout
    rows = sorted(
        json.loads((project.folder / "plain.json").read_text())["results"]["results"],
        key=lambda row: (row["testIdx"], row["promptIdx"]),
    )
    assert [(each["testCaseId"], each["outcome"] == "passed", each["score"]) for each in ours.results] == [
        (row["testCase"]["metadata"]["testCaseId"], row["success"], row["score"]) for row in rows
    ]
    # Agreeing would prove little if an assertion failed, or passed, whatever it was given.
    one_sided = [kind for kind in ASSERTIONS if ours.outcomes[f"{kind} 0"] == ours.outcomes[f"{kind} 1"]]
    assert one_sided == ["is-valid-function-call", "is-valid-openai-function-call"]  # Only for built-in providers.


def test_no_assertion_type_of_the_pin_is_left_out(installed_engines):
    evaluator = max(plain_command()[-1].parent.glob("evaluator-*.js"), key=os.path.getsize)
    handlers = re.search(r"const ASSERTION_HANDLERS = \{(.*?)\n\};", evaluator.read_text(), re.DOTALL)[1]
    kinds = re.findall(r'^\t"?([\w:-]+)"?: ', handlers, re.MULTILINE)
    assert {kind for kind in kinds if not NOT_DETERMINISTIC.search(kind)} == ASSERTIONS.keys()
