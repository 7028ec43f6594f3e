from hypothesis import given
from hypothesis import strategies as st

from hajer.spans.echoes import fold_echoes
from hajer.spans.model import ReceivedSpan
from hajer.spans.usage import model_calls

TRACERS = st.lists(st.sampled_from(["framework", "client", "server"]), unique=True)
# A call is a tool's name, the other tracers that see it, whether one works from callbacks, and the calls that it makes.
CALLS = st.recursive(
    st.just([]),
    lambda inner: st.lists(st.tuples(st.sampled_from("ab"), TRACERS, st.booleans(), inner), max_size=3),
    max_leaves=8,
)


def span(number, parent, name, attributes, scope="hajer"):
    return ReceivedSpan("t", str(number), parent, name, number, 10_000 - number, 0, "", attributes, scope=scope)


def trace_of(calls, parent, spans):
    """Adds the calls' spans, and returns the calls' names in order."""
    names = []
    for name, tracers, has_callbacks, inner in calls:
        spans.append(
            own := span(len(spans), parent, f"execute_tool {name}", {"gen_ai.tool.name": name, "hajer.tool.id": name})
        )
        if has_callbacks:
            spans.append(
                span(len(spans), None, name, {"tool.name": name, "hajer.tool.within": own.span_id}, "callbacks")
            )
        last = own
        for tracer in tracers:
            spans.append(between := span(len(spans), last.span_id, "send", {}))
            title = f"execute_tool {name}" if tracer == "framework" else f"tools/call {name}"
            spans.append(last := span(len(spans), between.span_id, title, {"gen_ai.tool.name": name}, tracer))
        names += [name, *trace_of(inner, last.span_id, spans)]
    return names


@given(CALLS, st.randoms())
def test_every_call_counts_once_and_no_span_loses_its_parent(calls, random):
    names = trace_of(calls, None, spans := [])
    folded = sorted(fold_echoes(random.sample(spans, len(spans))), key=lambda each: each.start_ns)
    assert [each.tool for each in folded if each.tool] == names
    assert {each.parent_span_id for each in folded} <= {None, *(each.span_id for each in folded)}


def test_a_model_call_counts_once_however_it_is_wrapped():
    chat, usage = {"gen_ai.operation.name": "chat"}, {"gen_ai.usage.input_tokens": 9}
    spans = [
        span(0, None, "agent", usage),
        span(1, "0", "client", chat | usage | {"gen_ai.response.id": "r"}),
        span(2, "0", "a second tracer", chat | usage | {"gen_ai.response.id": "r"}, "other"),
        span(3, "0", "framework", chat | usage),
        span(4, "3", "a client that saw no usage", chat),
        span(5, "0", "a stream with no usage", chat),
    ]
    assert [each.name for each in model_calls(spans)] == ["client", "framework", "a stream with no usage"]
