from hypothesis import given
from hypothesis import strategies as st

from hajer.spans.model import ReceivedSpan
from hajer.spans.order import in_start_order

TREES = st.recursive(st.just([]), lambda inner: st.lists(inner, max_size=4), max_leaves=15)


@given(TREES, st.integers(1, 9), st.booleans())
def test_nested_calls_keep_their_order_on_any_coarse_clock(tree, tick, counted):
    ended, events = [], iter(range(tick, 9999))

    def call(children, parent):
        start = next(events)
        for child in children:
            call(child, str(start))
        times = start // tick, next(events) // tick
        ended.append(ReceivedSpan("t", str(start), parent, "", *times, 0, "", {}, sequence=start * counted))

    call(tree, None)
    starts = [int(span.span_id) for span in in_start_order(ended)]
    assert (starts, len(starts)) == (sorted(starts), len(ended))


def test_spans_that_are_each_others_parent_are_kept():
    spans = [ReceivedSpan("t", id, parent, "", 1, 1, 0, "", {}) for id, parent in ("ab", "ba")]
    assert in_start_order(spans) == spans
