"""A rule's finding in one production trace, which may be a turn of a session. What may be missing makes it unknown."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hajer.conventions import FRAMEWORK, HIDDEN
from hajer.rules.calls import calls_of
from hajer.rules.conditions import condition
from hajer.rules.judge import judge
from hajer.rules.model import Call, Finding, Rule
from hajer.spans.echoes import fold_echoes
from hajer.spans.model import ReceivedSpan
from hajer.spans.requests import mentioned_tools, requested_tools


class Turn(NamedTuple):
    """`readings` has its calls: once, or at both extremes where its spans leave doubt. `gap` says what it lacks."""

    readings: list[list[Call]]
    called: set[str]
    # The tools that the model asked for, and how many calls of each its messages show.
    requested: set[str]
    mentioned: Counter[str]
    gap: str | None


def gap_of(reason: str) -> Turn:
    """Stands for turns that cannot be read."""
    return Turn([[]], set(), set(), Counter(), reason)


def turn_of(readings: Sequence[list[ReceivedSpan]], read_arguments: dict[str, Collection[str]]) -> Turn:
    """`read_arguments` are those that conditions read, by tool."""
    spans, gap = readings[0], None
    ids = {span.span_id for span in spans}
    if orphan := next((span for span in spans if span.parent_span_id and span.parent_span_id not in ids), None):
        gap = (
            f"the parent of the span `{orphan.name}` has not arrived, so calls may be missing;"
            " export the spans of every service that the trace passes through"
        )
    # A framework's span has what the model sent. The tool's default for what it left out is not recorded.
    framed = {span.tool for span in spans if FRAMEWORK in span.attributes}
    defaults = {tool: dict.fromkeys(keys, HIDDEN) for tool, keys in read_arguments.items() if tool in framed}
    calls = [calls_of(fold_echoes(each), defaults) for each in readings]
    called = {name for each in calls for call in each for name in call.names}
    if not gap and (stray := next((span for span in spans if span.tool and not span.parent_span_id), None)):
        gap = f"{stray.tool} ran outside any workflow's trace, as in a thread pool; pass it the caller's context"
    return Turn(calls, called, requested_tools(spans), mentioned_tools(spans), gap)


def arguments_read_by(rules: Sequence[Rule]) -> dict[str, Collection[str]]:
    read: dict[str, set[str]] = {}
    for rule in rules:
        for source in filter(None, (rule.when, rule.require)):
            test = condition(source, has_prior=rule.after is not None)
            for tool, paths in ((rule.tool, test.own_paths), (rule.after or "", test.prior_paths)):
                read.setdefault(tool, set()).update(path[1] for path in paths if path[0] == "args" and path[1:])
    return dict(read)


def judge_alone(rule: Rule, turn: Turn) -> Finding | None:
    """None where the finding depends on the session's other turns."""
    if turn.gap:
        return Finding("unknown", turn.gap)
    finding = _agreed(rule, turn, [])
    if rule.tool in turn.requested - turn.called:
        return _lacks_a_span(rule.tool)
    if finding.status == "not triggered" or not (rule.at_most or (rule.after and finding.status != "held")):
        unseen = finding.status == "violated" and rule.then and _unseen(rule.then, [turn])
        return unseen or finding
    return None


def judge_in_session(rule: Rule, turn: Turn, others: Sequence[Turn]) -> Finding:
    """`others` began before `turn` ended."""
    if gap := next(filter(None, (other.gap for other in others)), None):
        return Finding("unknown", f"the rule needs the session's earlier turns, but {gap}")
    finding, turns = _agreed(rule, turn, others), [turn, *others]
    if any(other.called for other in others):
        finding = finding._replace(reason=f"counting the calls of the whole session, {finding.reason}")
    if rule.at_most and finding.status == "held":
        seen = sum(rule.tool in call.names for each in turns for call in each.readings[0])
        return _lacks_a_span(rule.tool) if turn.mentioned[rule.tool] > max(seen, rule.at_most) else finding
    needed = filter(None, (rule.after, rule.then)) if finding.status == "violated" else ()
    return next(filter(None, (_unseen(tool, turns) for tool in needed)), finding)


def _agreed(rule: Rule, turn: Turn, others: Sequence[Turn]) -> Finding:
    findings = []
    for side in range(max(len(each.readings) for each in (turn, *others))):
        calls = turn.readings[-side]
        if others:
            earlier = [call._replace(judged=False) for other in others for call in other.readings[-side]]
            calls = sorted(earlier + calls, key=lambda call: call.start)
        findings.append(judge(rule, calls))
    if findings[0].status != findings[-1].status:
        return Finding(
            "unknown", "an earlier release stored these spans, without the detail that tells the calls apart"
        )
    return findings[0]


def _unseen(tool: str, turns: Sequence[Turn]) -> Finding | None:
    if any(tool in turn.mentioned for turn in turns) and not any(tool in turn.called for turn in turns):
        return _lacks_a_span(tool)
    return None


def _lacks_a_span(tool: str) -> Finding:
    return Finding(
        "unknown",
        f"the model's messages have a call of {tool}, and no span does; declare the tool with @hajer.tool,"
        " and run every turn inside hajer.session(id)",
    )
