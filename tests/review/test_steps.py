from hypothesis import given
from hypothesis import strategies as st

from factories import make_result, make_span
from hajer.review.steps import span_error, span_tree, tool_arguments, tool_calls
from review_cases import calling


def span(name, parent=None, start=0):
    return make_span(name, spanId=name, parentSpanId=parent, startTime=start)


def outline(spans):
    return [(depth, span["name"]) for depth, span in span_tree(spans)]


def test_children_follow_their_parent_earliest_first():
    spans = [span("late", "root", 5), span("leaf", "early", 9), span("early", "root", 1), span("root")]
    assert outline(spans) == [(0, "root"), (1, "early"), (2, "leaf"), (1, "late")]


def test_orphans_and_cycles_become_roots():
    spans = [span("a", "b", 1), span("b", "a", 2), span("self", "self", 3), span("orphan", "gone", 4)]
    assert outline(spans) == [(0, "orphan"), (0, "a"), (1, "b"), (0, "self")]


def test_a_chain_deeper_than_the_stack_is_walked():
    assert outline([span(str(n), str(n - 1)) for n in range(3000)])[-1] == (2999, "2999")


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.none() | st.sampled_from("abcdef"), st.integers(0, 3))))
def test_every_span_comes_once_and_right_below_its_parent(links):
    spans = [span(*link) for link in links]
    nodes = span_tree(spans)
    assert sorted(id(node.span) for node in nodes) == sorted(map(id, spans))
    path = []
    for depth, one in nodes:
        assert depth == 0 or path[depth - 1]["spanId"] == one["parentSpanId"]
        path[depth:] = [one]


def test_errors_and_arguments_are_read_from_attributes():
    attributes = {"error.type": "KeyError", "error.message": "'id'", "gen_ai.tool.call.arguments": {"city": "Łódź"}}
    attributes["gen_ai.tool.name"] = "weather"
    assert span_error(make_span(attributes=attributes)) == "KeyError: 'id'"
    assert tool_arguments(make_span(attributes=attributes)) == '{"city": "Łódź"}'
    assert (span_error(make_span(status="error")), span_error(make_span())) == ("error", None)


def test_the_order_of_calls_is_unknown_once_spans_are_trimmed():
    result = make_result(**calling("a", "b", "a"))
    assert tool_calls(result) == ["a", "b", "a"]
    assert tool_calls(result | {"spans": result["spans"][:2]}) is None
