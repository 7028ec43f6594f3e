"""A trace's model calls, and their tokens."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hajer.spans.model import ReceivedSpan
from hajer.spans.tools import MODEL_OPERATIONS

_INPUT_TOKENS = "gen_ai.usage.input_tokens"


class Tokens(NamedTuple):
    """`input` includes the tokens that were read from the cache and written to it."""

    input: int
    output: int
    cached: int
    cache_written: int


def is_model_call(span: ReceivedSpan) -> bool:
    return _INPUT_TOKENS in span.attributes or span.attributes.get("gen_ai.operation.name") in MODEL_OPERATIONS


def model_calls(spans: Sequence[ReceivedSpan]) -> list[ReceivedSpan]:
    """One span for each call: the innermost that reports usage, since an agent's or a framework's repeats it."""
    candidates = [span for span in spans if is_model_call(span)]
    if len(candidates) < 2:
        return candidates
    parents = {span.span_id: span.parent_span_id for span in spans}

    def ancestors(of: Sequence[ReceivedSpan]) -> set[str]:
        found: set[str] = set()
        for span in of:
            parent = span.parent_span_id
            while parent and parent not in found:
                found.add(parent)
                parent = parents.get(parent)
        return found

    reporting = [span for span in candidates if _INPUT_TOKENS in span.attributes]
    outer = ancestors(reporting)
    counted = [span for span in reporting if span.span_id not in outer]
    # A framework may know the usage of a call whose client did not see it.
    ids, around = {span.span_id for span in counted}, ancestors(candidates)
    ids.update(span.span_id for span in reporting if span.attributes.get("gen_ai.operation.name") in MODEL_OPERATIONS)
    silent = [span for span in candidates if span.span_id not in around and span.span_id not in ids]
    return _once_each(counted + [span for span in silent if ids.isdisjoint(ancestors([span]))])


def _once_each(calls: list[ReceivedSpan]) -> list[ReceivedSpan]:
    """Two tracers may record one response side by side."""
    keys = [(str(span.attributes.get("gen_ai.response.id") or span.span_id), span.scope) for span in calls]
    tracer = {response: scope for (response, scope), _ in reversed(Counter(keys).most_common())}
    return [span for span, (response, scope) in zip(calls, keys, strict=True) if tracer[response] == scope]


def tokens_of(call: ReceivedSpan) -> Tokens | None:
    def count(*keys: str) -> int:
        return next((value for key in keys if type(value := call.attributes.get(f"gen_ai.usage.{key}")) is int), 0)

    if _INPUT_TOKENS not in call.attributes:
        return None
    written = count("cache_creation.input_tokens", "cache_write.input_tokens")
    return Tokens(count("input_tokens"), count("output_tokens"), count("cache_read.input_tokens"), written)
