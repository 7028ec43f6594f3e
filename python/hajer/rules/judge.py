"""What a rule finds in a list of tool calls."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hajer.rules.conditions import Condition, UndecidedError, condition, index_key, values_at
from hajer.rules.model import Call, Finding, Rule
from hajer.text import counted


def judge(rule: Rule, calls: Sequence[Call]) -> Finding:
    """`calls` are in the order they began. The finding is that of the first call that does not keep the rule."""
    when = condition(rule.when) if rule.when else None
    require = condition(rule.require, has_prior=rule.after is not None) if rule.require else None
    priors = _Priors(calls, rule.after, require) if rule.after else None
    last_then = max((place for place, call in enumerate(calls) if rule.then in call.names), default=-1)
    count = judged = 0
    for place, call in enumerate(calls):
        if rule.tool not in call.names or not (call.judged or rule.at_most):
            continue
        if when and (finding := _check(when, call, rule.tool, place)):
            if finding.status == "unknown":
                return finding
            continue
        count += 1
        if not call.judged:
            continue
        judged += 1
        subject = _name(rule.tool, place)
        if rule.at_most is not None and count > rule.at_most:
            return Finding(
                "violated", f"{subject} was made" if count == 1 else f"{subject} makes {count}", _arguments(call)
            )
        if priors and (finding := priors.check(call, place, subject)):
            return finding
        if require and not priors and (finding := _check(require, call, rule.tool, place)):
            return finding
        if rule.then and not (last_then > place and call.end is not None and calls[last_then].start >= call.end):
            return Finding("violated", f"no call of {rule.then} came after {subject}", _arguments(call))
    if judged:
        return Finding("held", f"on {counted(judged, 'call')}")
    return Finding("not triggered", f"no call of {rule.tool}{' met its `when`' if when else ' was made'}")


def _name(tool: str, place: int) -> str:
    return f"{tool} (call {place + 1})"


def _arguments(call: Call) -> dict[str, Any]:
    return {"args": call.facts["args"]}


def _check(test: Condition, call: Call, tool: str, place: int) -> Finding | None:
    """None if the condition holds of the call."""
    own = values_at(call.facts, test.own_paths)
    try:
        if test.holds(own):
            return None
    except UndecidedError as error:
        return Finding("unknown", f"in {_name(tool, place)}, {error}", test.values(own))
    return Finding("violated", f"{_name(tool, place)} does not meet the condition", test.values(own))


class _Prior(NamedTuple):
    place: int
    values: tuple[Any, ...]


class _Priors:
    """The calls that have ended without error, as time goes on.

    Trying each for each later call would take quadratic time. So those that the condition cannot tell apart are kept
    once, they are indexed by the values that it needs to be equal, and the last one that served is tried first.
    """

    def __init__(self, calls: Sequence[Call], tool: str, require: Condition | None) -> None:
        self._calls, self._tool, self._require = calls, tool, require
        ended = [place for place, call in enumerate(calls) if tool in call.names and call.end is not None]
        self._waiting = sorted(
            (place for place in ended if not calls[place].facts["failed"]), key=self._end, reverse=True
        )
        self._own_keys, self._prior_keys = (
            [pair[side] for pair in require.equalities] if require else [] for side in (0, 1)
        )
        # Under None, those whose key cannot be indexed. In each, the likeliest is last.
        self._by_key: defaultdict[object, dict[str, _Prior]] = defaultdict(dict)
        self._latest: _Prior | None = None

    def check(self, call: Call, place: int, subject: str) -> Finding | None:
        """None if some earlier call covers this one."""
        self._advance(call.start, place)
        if self._latest is None:
            tried = any(self._tool in each.names for each in self._calls[:place])
            state = "had ended without error" if tried else "came"
            return Finding("violated", f"no call of {self._tool} {state} before {subject}", _arguments(call))
        if (require := self._require) is None:
            return None
        own, doubt, nearest = values_at(call.facts, require.own_paths), None, None
        for group, identity, prior in self._candidates(call):
            nearest = nearest or prior
            try:
                if require.holds(own, prior.values):
                    group[identity] = group.pop(identity)
                    return None
            except UndecidedError as error:
                reason = f"for {subject} after {_name(self._tool, prior.place)}, {error}"
                doubt = doubt or Finding("unknown", reason, require.values(own, prior.values))
        nearest = nearest or self._latest
        reason = f"no earlier call of {self._tool} meets the condition for {subject}"
        reason += f"; the nearest is call {nearest.place + 1}"
        return doubt or Finding("violated", reason, require.values(own, nearest.values))

    def _end(self, place: int) -> tuple[int, int]:
        return self._calls[place].end or 0, place

    def _advance(self, now: int, place: int) -> None:
        while self._waiting and self._end(self._waiting[-1]) < (now, place):
            facts = self._calls[earlier := self._waiting.pop()].facts
            self._latest = prior = _Prior(earlier, values_at(facts, self._require.prior_paths if self._require else []))
            group = self._by_key[index_key(values_at(facts, self._prior_keys))]
            group.pop(identity := repr(prior.values), None)
            group[identity] = prior

    def _candidates(self, call: Call) -> Iterator[tuple[dict[str, _Prior], str, _Prior]]:
        key = index_key(values_at(call.facts, self._own_keys))
        groups = self._by_key.values() if key is None else (self._by_key.get(key, {}), self._by_key.get(None, {}))
        return itertools.chain.from_iterable(((group, *item) for item in reversed(group.items())) for group in groups)
