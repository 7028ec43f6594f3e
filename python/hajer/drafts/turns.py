"""A trace's runs of a workflow, each of which becomes a test, and the rules that they break."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hajer.conventions import WORKFLOW_ID
from hajer.drafts.sources import Trace
from hajer.project.manifest import Obligation
from hajer.rules.calls import calls_of
from hajer.rules.judge import judge
from hajer.rules.model import Call, Rule
from hajer.spans.model import ReceivedSpan

MOST_TURNS = 200


class Turn(NamedTuple):
    """`workflows` are the outermost workflow's span and those inside it. `number` counts the trace's turns."""

    trace: Trace
    number: int
    workflows: list[ReceivedSpan]
    tools: list[ReceivedSpan]
    # For a tool call's span id, the outermost tool call that it ran inside.
    inside: dict[str, ReceivedSpan]
    calls: list[Call]


def turns_of(trace: Trace) -> list[Turn]:
    runs, outers = (_outermost(trace.spans, wanted) for wanted in (_is_workflow, lambda span: bool(span.tool)))
    starts = [span for span in trace.spans if runs[span.span_id] is span]
    turns = {span.span_id: Turn(trace, number, [], [], {}, []) for number, span in enumerate(starts, 1)}
    if not (latest := next(iter(turns.values()), None)):
        return []
    for span in trace.spans:
        # A span whose parent was lost goes with the workflow that began last.
        turn = turns[run.span_id] if (run := runs[span.span_id]) else latest
        if _is_workflow(span):
            turn.workflows.insert(0 if run is span else len(turn.workflows), span)
            latest = turn
        elif span.tool:
            turn.tools.append(span)
            if (outer := outers[span.span_id]) and outer is not span:
                turn.inside[span.span_id] = outer
    return [turn._replace(calls=calls_of(turn.tools, {})) for turn in turns.values()]


def _is_workflow(span: ReceivedSpan) -> bool:
    return span.name.startswith("workflow ") and isinstance(span.attributes.get(WORKFLOW_ID), str)


def _outermost(spans: list[ReceivedSpan], wanted: Callable[[ReceivedSpan], bool]) -> dict[str, ReceivedSpan | None]:
    """For each span's id, the outermost wanted span among it and its ancestors."""
    by_id: dict[str | None, ReceivedSpan] = {span.span_id: span for span in spans}
    found: dict[str, ReceivedSpan | None] = {}
    for span in spans:
        path: dict[str, ReceivedSpan] = {}
        above: ReceivedSpan | None = span
        while above and above.span_id not in found and above.span_id not in path:
            path[above.span_id], above = above, by_id.get(above.parent_span_id)
        outer = found.get(above.span_id) if above else None
        for each in reversed(path.values()):
            outer = found[each.span_id] = outer or (each if wanted(each) else None)
    return found


def broken_rules(turns: Sequence[Turn], obligations: Sequence[Obligation]) -> list[tuple[str, Rule]]:
    """Those that the last turn violates, each with its obligation's id."""
    workflows = {span.attributes[WORKFLOW_ID] for span in turns[-1].workflows}
    rules = [(each.id, rule) for each in obligations if each.workflow in workflows for rule in each.rules]
    calls = [call._replace(judged=turn is turns[-1]) for turn in turns for call in turn.calls]
    return [(id, rule) for id, rule in rules if judge(rule, calls).status == "violated"]
