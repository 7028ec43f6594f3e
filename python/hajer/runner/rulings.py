"""The manifest's rules, applied to each test over its conversation so far."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from hajer.payload.findings import RULE, heading
from hajer.project.manifest import Obligation
from hajer.protocol import Graded, Ruling, Sight
from hajer.redaction import Redactor
from hajer.rules.calls import calls_of
from hajer.rules.judge import judge
from hajer.rules.model import Call, Finding, Rule
from hajer.spans.model import ReceivedSpan

_VALUE_CHARS = 600


class Turn(NamedTuple):
    """What one test adds to its conversation. `contested` has the calls too that may be another test's."""

    calls: list[Call]
    contested: list[Call] | None
    contest: str | None
    problem: str | None
    sight: Sight


def turn_of(spans: list[ReceivedSpan], graded: Graded) -> Turn:
    sight, contested = graded["sight"], set(graded["contested"])
    defaults = {each["tool"]["name"]: each["tool"]["defaults"] for each in sight["tools"] if each["tool"]["defaults"]}
    certain = calls_of((span for span in spans if span.span_id not in contested), defaults)
    return Turn(certain, calls_of(spans, defaults) if contested else None, graded["contest"], graded["problem"], sight)


class Rulings:
    def __init__(self, obligations: Sequence[Obligation]) -> None:
        self._by_workflow: defaultdict[str, list[Obligation]] = defaultdict(list)
        for obligation in obligations:
            if obligation.rules:
                self._by_workflow[obligation.workflow].append(obligation)

    def __bool__(self) -> bool:
        return bool(self._by_workflow)

    def of(self, workflow: str, turns: list[Turn], redactor: Redactor) -> Iterator[Ruling]:
        calls = [call for turn in turns for call in turn.calls]
        for obligation in self._by_workflow.get(workflow, ()):
            for number, rule in enumerate(obligation.rules, 1):
                status, reason, values = _finding(rule, calls, turns)
                if values:
                    shown = redactor.value(values, _VALUE_CHARS)
                    reason += f", with {json.dumps(shown, ensure_ascii=False)}"
                reason = f"{heading(number, len(obligation.rules), status)} ({rule}): {reason}"
                yield {
                    "type": RULE,
                    "metric": obligation.id,
                    "passed": status in ("held", "not triggered"),
                    "reason": reason,
                }


def _finding(rule: Rule, calls: list[Call], turns: list[Turn]) -> Finding:
    if cause := next(filter(None, (turn.problem for turn in turns)), None) or _why_unseen(rule, turns):
        return Finding("unknown", cause)
    finding = judge(rule, calls)
    if contest := next(filter(None, (turn.contest for turn in turns)), None):
        other = judge(rule, [call for turn in turns for call in turn.contested or turn.calls])
        return finding if other.status == finding.status else Finding("unknown", contest)
    return finding


def _why_unseen(rule: Rule, turns: list[Turn]) -> str | None:
    if unseen := sorted({name for turn in turns for name in turn.sight["unseen"]}):
        return (
            f"[E_TOOL_UNKNOWN] the model asked for {', '.join(unseen)}, and Hajer cannot see whether that ran;"
            " declare it with @hajer.tool, or list it under `answers:` if it is only a structured answer"
        )
    known: set[str] = set()
    for each in (each for turn in turns for each in turn.sight["tools"]):
        known.update(names := (each["tool"]["name"], *each["tool"]["aliases"]))
        if each["doubt"] and any(name in rule.tools for name in names):
            return f"[E_TOOL_UNKNOWN] {names[0]} may have run unseen: {each['doubt']}"
    for name in (name for name in rule.tools if name not in known):
        nearest = ", ".join(get_close_matches(name, known, 3, 0)) or "none"
        return (
            f"[E_TOOL_UNKNOWN] Hajer would not see a call of {name} (the nearest: {nearest}); correct the name,"
            " declare the tool with @hajer.tool, or list it under `tools:` in hajer.yaml"
        )
    return None
