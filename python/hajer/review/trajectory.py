"""What an agent did differently between two runs of a test, in words."""

from hajer.payload.model import Result
from hajer.review.steps import tool_calls
from hajer.text import counted


def trajectory_changes(before: list[Result], after: list[Result]) -> list[str]:
    """Each list is one test's rows. A side with no trace, or that errored throughout, says nothing of its path."""
    if len(before) == len(after) == 1 and _same_path(before[0], after[0]):
        return []
    before, after = _traced(before), _traced(after)
    if not before or not after:
        return []
    changes = []
    for key, stopped, started, verb in (
        ("toolNames", "no longer calls", "now calls", "calls"),
        ("componentIds", "no longer runs", "now runs", "runs"),
    ):
        old, new = _uses(before, key), _uses(after, key)
        changes += [f"{stopped} {name}" for name in old if name not in new]
        changes += [f"{started} {name}" for name in new if name not in old]
        changes += [
            f"{verb} {name} in {new[name]} of {len(after)} results, was {old[name]} of {len(before)}"
            for name in old
            if name in new and (old[name] == len(before)) != (new[name] == len(after))
        ]
    if not changes:
        changes = _call_changes(before, after)
    old_errors, new_errors = _errors(before), _errors(after)
    if bool(old_errors) != bool(new_errors):
        changes.append(f"now has {counted(new_errors, 'failed span')}" if new_errors else "no longer has failed spans")
    return changes


def _same_path(before: Result, after: Result) -> bool:
    """The common case, answered cheaply."""
    return before["spanSummary"] == after["spanSummary"] and tool_calls(before) == tool_calls(after)


def _traced(results: list[Result]) -> list[Result]:
    return [
        result
        for result in results
        if (summary := result["spanSummary"]) and (result["outcome"] != "errored" or summary["toolNames"])
    ]


def _uses(results: list[Result], key: str) -> dict[str, int]:
    uses: dict[str, int] = {}
    for summary in filter(None, (result["spanSummary"] for result in results)):
        for name in dict.fromkeys(summary["toolNames"] if key == "toolNames" else summary["componentIds"]):
            uses[name] = uses.get(name, 0) + 1
    return uses


def _errors(results: list[Result]) -> int:
    return max(summary["errorCount"] for result in results if (summary := result["spanSummary"]))


def _call_changes(before: list[Result], after: list[Result]) -> list[str]:
    """Counts and order of the same tools, when all of a side's rows agree on them."""
    old, new = _only_path(before), _only_path(after)
    if old is None or new is None:
        return []
    if sorted(old) != sorted(new):
        return [
            f"calls {name} {counted(new.count(name), 'time')}, was {old.count(name)}"
            for name in dict.fromkeys(new)
            if old.count(name) != new.count(name)
        ]
    if old != new:
        return [f"calls tools in another order: {', '.join(new)} (was {', '.join(old)})"]
    return []


def _only_path(results: list[Result]) -> list[str] | None:
    first = tool_calls(results[0])
    return first if all(tool_calls(result) == first for result in results[1:]) else None
