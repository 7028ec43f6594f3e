"""One tool call is one tool span, however many tracers saw it: a framework, an instrumentor, both ends of MCP."""

from collections.abc import Iterable

from hajer.conventions import (
    ALIASES,
    ARGUMENTS,
    ECHO_OF,
    FRAMEWORK,
    FUNCTION,
    INNER_ARGUMENTS,
    SKIPPED,
    STUBBED,
    TOOL_ID,
    TOOL_NAME,
    WITHIN,
)
from hajer.spans.model import ReceivedSpan
from hajer.spans.order import in_start_order
from hajer.spans.tools import arguments_key

_OF_THE_CALL = ("gen_ai.tool.", "gen_ai.operation.name", "tool.", "hajer.tool.", "error.")


def fold_echoes(spans: list[ReceivedSpan]) -> list[ReceivedSpan]:
    """An echo stays in the trace, as no tool call. It goes only if the call's span has the same name."""
    tools = [span for span in spans if span.tool or SKIPPED in span.attributes]
    if not any(WITHIN in span.attributes for span in spans) and len({_tracer(span) for span in tools}) < 2:
        return spans
    changed: dict[str, ReceivedSpan] = {}
    # For each span that goes, its children's new parent.
    heirs: dict[str | None, str | None] = {}
    for call in _calls(spans, tools):
        if len(call) > 1:
            kept = max(call, key=_authority)
            echoes = [span for span in call if span is not kept]
            changed[kept.span_id] = _merged(kept, echoes)
            for echo in echoes:
                if echo.name == kept.name:
                    heirs[echo.span_id] = echo.parent_span_id
                else:
                    changed[echo.span_id] = _demoted(echo, kept)
    return [_rehung(changed.get(span.span_id, span), heirs) for span in spans if span.span_id not in heirs]


def names_of(span: ReceivedSpan) -> list[str]:
    aliases = span.attributes.get(ALIASES)
    others = [each for each in aliases if isinstance(each, str)] if isinstance(aliases, list) else []
    return [name for name in (span.tool or span.attributes.get(TOOL_NAME), *others) if name]


def _calls(spans: list[ReceivedSpan], tools: list[ReceivedSpan]) -> list[list[ReceivedSpan]]:
    """A span echoes the call that it began in, if they share a name and its tracer has no span of that call yet."""
    above = {span.span_id: span.parent_span_id for span in spans}
    # Each span's nearest tool span, itself included.
    nearest: dict[str | None, str | None] = {span.span_id: span.span_id for span in tools}

    def enclosing(id: str | None) -> str | None:
        path: dict[str, None] = {}
        while id and id not in nearest and id not in path:
            path[id], id = None, above.get(id)
        nearest.update(dict.fromkeys(path, found := nearest.get(id)))
        return found

    calls: list[list[ReceivedSpan]] = []
    call_of: dict[str | None, list[ReceivedSpan]] = {}
    for span in in_start_order(tools):
        names, within = {*names_of(span), str(span.attributes.get(FUNCTION))}, span.attributes.get(WITHIN)
        for outer in (enclosing(span.parent_span_id), str(within)):
            call = call_of.get(outer, [])
            if any(names.intersection(names_of(each)) for each in call) and _tracer(span) not in map(_tracer, call):
                break
        else:
            calls.append(call := [])
        call.append(span)
        call_of[span.span_id] = call
    return calls


def _tracer(span: ReceivedSpan) -> tuple[str, str, bool]:
    return span.scope, str(span.attributes.get(FRAMEWORK)), TOOL_ID in span.attributes


def _is_hajers(span: ReceivedSpan) -> bool:
    return TOOL_ID in span.attributes or FRAMEWORK in span.attributes


def _authority(span: ReceivedSpan) -> tuple[bool, ...]:
    attributes = span.attributes
    return _is_hajers(span), ARGUMENTS in attributes, arguments_key(attributes) is not None


def _merged(kept: ReceivedSpan, echoes: list[ReceivedSpan]) -> ReceivedSpan:
    attributes = dict(kept.attributes)
    if declared := next((span for span in (kept, *echoes) if TOOL_ID in span.attributes), None):
        attributes[TOOL_ID] = declared.attributes[TOOL_ID]
    if any(STUBBED in span.attributes for span in echoes):
        attributes[STUBBED] = True
    names = dict.fromkeys(name for span in (kept, *echoes) for name in names_of(span))
    if len(names) > 1:
        attributes[ALIASES] = list(names)[1:]
    # Other tracers may write a context object or a bare value among the arguments.
    seen = _all_arguments([kept])
    for text in _all_arguments(filter(_is_hajers, echoes)):
        if text not in seen:
            attributes[f"{INNER_ARGUMENTS}.{len(seen)}"] = text
            seen.append(text)
    if any(_is_hajers(span) and SKIPPED not in span.attributes for span in (kept, *echoes)):
        attributes.pop(SKIPPED, None)
    failed = next((span for span in (kept, *echoes) if span.failed), kept)
    return kept._replace(attributes=attributes, status_code=failed.status_code, status_message=failed.status_message)


def _all_arguments(spans: Iterable[ReceivedSpan]) -> list[object]:
    return [value for span in spans for key, value in span.attributes.items() if key.startswith(ARGUMENTS)]


def _demoted(echo: ReceivedSpan, kept: ReceivedSpan) -> ReceivedSpan:
    """Its content goes too: the call's span has it, without what a framework injected."""
    attributes = {key: value for key, value in echo.attributes.items() if not key.startswith(_OF_THE_CALL)}
    return echo._replace(attributes=attributes | {ECHO_OF: kept.span_id}, status_code=0, status_message="")


def _rehung(span: ReceivedSpan, heirs: dict[str | None, str | None]) -> ReceivedSpan:
    parent = span.parent_span_id
    for _ in heirs:
        if parent not in heirs:
            break
        parent = heirs[parent]
    if parent == span.parent_span_id and WITHIN not in span.attributes:
        return span
    attributes = {key: value for key, value in span.attributes.items() if key != WITHIN}
    return span._replace(parent_span_id=parent, attributes=attributes)
