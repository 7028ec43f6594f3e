"""The order in which spans began. A clock that ticks every 15.6 ms gives many of them one start time."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from hajer.spans.model import ReceivedSpan


def in_start_order(spans: Iterable[ReceivedSpan]) -> list[ReceivedSpan]:
    """`spans` are in the order they arrived, which for an exporter is the order they ended."""
    ordered = sorted(spans, key=lambda span: (span.start_ns, span.sequence))
    if len({(span.start_ns, span.sequence) for span in ordered}) == len(ordered):
        return ordered
    ties = itertools.groupby(ordered, lambda span: (span.start_ns, span.sequence))
    return [span for _, tie in ties for span in _parents_first(sorted(tie, key=lambda span: span.end_ns or 2**64))]


def _parents_first(spans: list[ReceivedSpan]) -> Iterator[ReceivedSpan]:
    ids = {span.span_id for span in spans}
    children: defaultdict[str | None, list[int]] = defaultdict(list)
    for index, span in enumerate(spans):
        children[span.parent_span_id if span.parent_span_id in ids else None].append(index)
    # Those in a cycle have no root, and come last.
    stack, seen = [*children[None], *range(len(spans))][::-1], set()
    while stack:
        if (index := stack.pop()) not in seen:
            seen.add(index)
            yield spans[index]
            stack += reversed(children.pop(spans[index].span_id, []))
