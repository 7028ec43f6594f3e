import pytest
from cel_expr_python import cel
from hypothesis import given, settings
from hypothesis import strategies as st

from hajer.redaction import Redactor
from hajer.rules.calls import calls_of
from hajer.rules.judge import judge
from hajer.rules.model import Call, Rule
from hajer.spans.model import ReceivedSpan

ENVIRONMENT = cel.NewEnv(variables=dict.fromkeys(("args", "result", "failed", "prior"), cel.Type.DYN))
ALONE = [
    None,
    "failed",
    "args.id == 1",
    "has(args.n) && args.n > 1",
    "result.total >= 1 || args.id == 'a'",
    "'n' in args",
    "has(result.total)",
    "failed || has(args.id.x)",
]
WITH_PRIOR = [
    *ALONE,
    "prior.result == true",
    "prior.args.id == args.id && args.n <= prior.result.total",
    "args.id == prior.args.id && args.n == prior.args.n",
    "prior.args.id == args.id || prior.result == true",
    "(prior.args.id == args.id) == false",
    "args.n == 1 ? prior.args.id == args.id && true : true",
    "prior.args == args && 'x && args.id == prior.args.n && y' != ''",
    "!has(prior.args.n) && prior['args'].id == args.id",
]
VALUES = st.sampled_from([1, 1.0, 2, True, "a", None, [1]])
FACTS = st.fixed_dictionaries(
    {
        "args": st.fixed_dictionaries({}, optional={"id": VALUES, "n": st.integers(0, 2)}),
        "result": st.one_of(st.booleans(), st.fixed_dictionaries({"total": st.integers(0, 2)})),
        "failed": st.booleans(),
    }
)
NAMES = st.sampled_from("ab")
CALLS = st.lists(st.tuples(NAMES, FACTS, st.sampled_from([1, 1, 1, 25, None])), max_size=8).map(
    lambda steps: [
        Call((name,), facts, 10 * at, took and 10 * at + took) for at, (name, facts, took) in enumerate(steps)
    ]
)
COMMON = {"tool": NAMES, "when": st.sampled_from(ALONE), "then": st.sampled_from([None, None, "a", "b"])}
RULES = st.one_of(
    st.builds(Rule, **COMMON, require=st.sampled_from(ALONE), after=st.none(), at_most=st.sampled_from([None, 0, 2])),
    st.builds(Rule, **COMMON, require=st.sampled_from(WITH_PRIOR), after=NAMES, at_most=st.none()),
)


def truth(source, **data):
    """True, False, or None where CEL cannot say."""
    value = ENVIRONMENT.compile(source).eval(data=data).value() if source else True
    return value if type(value) is bool else None


def naive(rule, calls):
    count = 0
    for call in (call for call in calls if rule.tool in call.names):
        if (applies := truth(rule.when, **call.facts)) is None:
            return "unknown"
        if not applies:
            continue
        count += 1
        if rule.at_most is not None and count > rule.at_most:
            return "violated"
        priors = [each.facts for each in calls if rule.after in each.names and each.end and each.end <= call.start]
        priors = [facts for facts in priors if not facts["failed"]] if rule.after else [None]
        answers = [truth(rule.require, **call.facts, prior=prior) for prior in priors]
        if True not in answers:
            return "unknown" if None in answers else "violated"
        if rule.then and not any(rule.then in each.names and call.end and each.start >= call.end for each in calls):
            return "violated"
    return "held" if count else "not triggered"


@settings(max_examples=1500)
@given(RULES, CALLS)
def test_it_agrees_with_trying_every_pair(rule, calls):
    assert judge(rule, calls).status == naive(rule, calls)


@pytest.mark.parametrize(
    "result", ["<hidden>", "<Session>", {"ok": "[redacted:SECRET]"}, {"ok": ["<hidden>"]}, {"ok": "a\0b"}]
)
@pytest.mark.parametrize("condition", ["result.ok != false", "!has(result.ok)", "result != {}"])
def test_a_hidden_value_decides_nothing(result, condition):
    call = Call(("a",), {"args": {}, "result": result, "failed": False}, 0, 1)
    assert judge(Rule("a", require=condition), [call]).status == "unknown"
    assert judge(Rule("a", require="args == {}"), [call]).status == "held"


def span_of(name, at, arguments, result="null", status=0):
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
    return ReceivedSpan("t", str(at), None, name, at, at + 1, status, "", attributes)


@pytest.mark.parametrize(
    ("arguments", "result", "condition", "status"),
    [
        ('{"n": "0"}', "", "args.n != 0", "unknown"),
        ('{"n": "0"}', "", "int(args.n) != 0", "violated"),
        ("{}", "404", "result != '404'", "unknown"),
        ("{}", "404", "result == 404", "held"),
        ('{"code": "12"}', "12", "args.code != result", "unknown"),
        ('{"n": 50}', "", "double(args.n) * 1.2 <= 100", "held"),
        ("{}", '{"error": "gone"}', "failed && has(result.error)", "held"),
        (Redactor(enabled=False).text('{"to": "%s"}' % ("x " * 40_000), 16_384), "", "!has(args.to)", "unknown"),
        ("{}", Redactor(enabled=False).text("x " * 40_000 + "!", 16_384), "!result.contains('!')", "unknown"),
        ("{}", '{"[redacted:EMAIL]": 1}', "!('jo@example.com' in result)", "unknown"),
    ],
    ids=range(10),
)
def test_values_as_spans_hold_them(arguments, result, condition, status):
    calls = calls_of([span_of("a", 1, arguments, result, status=2)], {})
    assert judge(Rule("a", require=condition), calls).status == status
