"""Results that failed only because their grader gave no verdict. They fail every gate, and say nothing of the app."""

from hajer.payload.model import Result

NOT_GRADED = "[E_NOT_GRADED]"


def is_not_graded(result: Result) -> bool:
    if result["outcome"] != "failed":
        return False
    # A set fails through its members, which are listed too.
    reasons = [one["reason"] for one in result["assertions"] if not one["passed"] and one["type"] != "assert-set"]
    return all(reason.startswith(NOT_GRADED) for reason in reasons or [result["error"] or ""])


def verdict_of(result: Result) -> str:
    """The outcome as people read it."""
    return "not graded" if is_not_graded(result) else result["outcome"]
