"""The rules and prohibitions that a test broke. No pass rate excuses a new one."""

import re
from collections import Counter

from hajer.payload.findings import RULE
from hajer.payload.grading import NOT_GRADED
from hajer.payload.model import Assertion, Result

# A payload has no assertion's value, so only the engine's reason tells a maximum from a minimum.
_COUNT = re.compile(r'(?:Matched|Found) (?:\w+ ".*?" )?([0-9]{1,9}) .*?expected (?:at most |[0-9]+-)([0-9]{1,9})')


def newly_broken(before: list[Result], after: list[Result]) -> list[str]:
    """The reason of each that failed in some row of `after`, and in no row of `before`."""
    if not (now := _broken(after)):
        return []
    was = _broken(before)
    return [f"{one['type']}: {one['reason']}" for key, one in now.items() if key not in was]


def _broken(results: list[Result]) -> dict[object, Assertion]:
    """By their place among the assertions of their type and metric. A result that passed has tolerated its own."""
    found: dict[object, Assertion] = {}
    for result in (result for result in results if result["outcome"] != "passed"):
        places: Counter[object] = Counter()
        for one in result["assertions"]:
            kind = one["type"], one["metric"]
            places[kind] += 1
            if not one["passed"] and _forbids(one["type"] or "", one["reason"]):
                found.setdefault((kind, places[kind]), one)
    return found


def _forbids(kind: str, reason: str) -> bool:
    if kind == RULE or kind.startswith("not-"):
        return not reason.startswith(NOT_GRADED)
    if count := _COUNT.match(reason[:1000]):
        return int(count[1]) > int(count[2])
    return reason.startswith("Expected exact tool sequence")
