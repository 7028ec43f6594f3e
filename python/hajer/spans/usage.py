"""The tokens of a trace's model calls."""

from collections.abc import Sequence
from typing import NamedTuple

from hajer.spans.model import ReceivedSpan


class Tokens(NamedTuple):
    input: int
    output: int
    cached: int


def tokens_of(spans: Sequence[ReceivedSpan]) -> Tokens | None:
    """Summed over the innermost spans that report usage: an agent's or a framework's span repeats its children's."""
    reporting = [span for span in spans if "gen_ai.usage.input_tokens" in span.attributes]
    if not reporting:
        return None
    parents = {span.span_id: span.parent_span_id for span in spans}
    outer: set[str] = set()
    for span in reporting:
        parent = span.parent_span_id
        while parent and parent not in outer:
            outer.add(parent)
            parent = parents.get(parent)
    innermost = [span.attributes for span in reporting if span.span_id not in outer]

    def total(key: str) -> int:
        return sum(value for each in innermost if type(value := each.get(f"gen_ai.usage.{key}")) is int)

    return Tokens(total("input_tokens"), total("output_tokens"), total("cache_read.input_tokens"))
