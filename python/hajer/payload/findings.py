"""A rule's finding in a payload: an assertion with the obligation's id for `metric`, and a reason that begins so."""

import re
from typing import NamedTuple

from hajer.payload.model import Payload, Result
from hajer.rules.model import Status

RULE = "hajer:rule"
_PHRASES: dict[Status, str] = {
    "held": "held",
    "violated": "is violated",
    "not triggered": "was not triggered",
    "unknown": "is unknown",
}
_HEAD = re.compile(r"Rule ([0-9]{1,4}) of ([0-9]{1,4}) (held)?")


class StoredFinding(NamedTuple):
    obligation: str
    number: int
    rules: int
    # A rule that was not triggered has passed and has not held.
    passed: bool
    held: bool


def heading(number: int, rules: int, status: Status) -> str:
    return f"Rule {number} of {rules} {_PHRASES[status]}"


def findings_of(result: Result) -> list[StoredFinding]:
    found = []
    for one in result["assertions"]:
        if one["type"] == RULE and one["metric"]:
            head = _HEAD.match(one["reason"])
            number, rules = (int(head[1]), int(head[2])) if head else (0, 0)
            found.append(
                StoredFinding(one["metric"], number, rules, one["passed"], bool(head and head[3] and one["passed"]))
            )
    return found


def has_failed_rule(payload: Payload) -> bool:
    return not all(finding.passed for result in payload["results"] for finding in findings_of(result))


def make_unknown(result: Result, cause: str) -> None:
    """For a trace that proved to have more calls after its rules had passed."""
    for one in result["assertions"]:
        if one["type"] == RULE and one["passed"] and (head := _HEAD.match(one["reason"])):
            one["passed"], one["score"] = False, 0
            one["reason"] = f"{heading(int(head[1]), int(head[2]), 'unknown')}: {cause}"
