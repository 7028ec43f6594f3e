"""Short phrases that the terminal and the reports share. They hold users' text raw: each format escapes its own."""

import math
from collections.abc import Callable, Sequence

from hajer.payload.grading import NOT_GRADED, is_not_graded
from hajer.payload.model import Payload, Provider, Status
from hajer.payload.notes import partial_reason, suite_of
from hajer.payload.replays import Replayed, count_replayed
from hajer.review.coverage import Coverage
from hajer.review.flakiness import Test
from hajer.text import counted

_WORST_FIRST: tuple[Status, ...] = ("aborted", "failed", "errored", "passed")


def worst_status(payloads: Sequence[Payload]) -> Status:
    return min((payload["status"] for payload in payloads), key=_WORST_FIRST.index, default="aborted")


def tally(payloads: Sequence[Payload]) -> str:
    """Such as `failed: 2/3 passed, 1 failed, 0 errored`."""
    stats = [payload["stats"] for payload in payloads]
    counts = [(one["passed"], one["total"], one["failed"], one["errored"]) for one in stats]
    passed, total, failed, errored = map(sum, zip((0, 0, 0, 0), *counts, strict=True))
    return f"{worst_status(payloads)}: {passed}/{total} passed, {failed} failed, {errored} errored"


def suite_name(payload: Payload) -> str:
    reason = partial_reason(payload)
    name = (suite_of(payload) or "(unnamed)") + (f" (partial: {reason})" if reason else "")
    return name + (" (replayed)" if Replayed(payload) else "")


def replay_phrase(payloads: Sequence[Payload]) -> str:
    """Empty when no result was replayed."""
    replayed, total = sum(map(count_replayed, payloads)), sum(len(payload["results"]) for payload in payloads)
    return f"{replayed:,} of {counted(total, 'result')} replayed from recorded model calls" if replayed else ""


def outage_phrase(payloads: Sequence[Payload]) -> str:
    """Empty when every result was graded."""
    count = sum(is_not_graded(result) for payload in payloads for result in payload["results"])
    advice = "counted as failed; run again once the grader answers"
    return f"{counted(count, 'result')} not graded {NOT_GRADED} and {advice}" if count else ""


def namer(columns: Sequence[tuple[Provider, int]]) -> Callable[[str, Provider, int], str]:
    """Names a test by its id, and by provider and prompt only where `columns` holds more than one."""
    providers = {(provider["id"], provider["label"]) for provider, _ in columns}
    labels = [label or provider_id for provider_id, label in providers]
    prompts = any(prompt for _, prompt in columns)

    def name(test_id: str, provider: Provider, prompt: int) -> str:
        label = provider["label"] or provider["id"]
        parts = [label if labels.count(label) == 1 else f"{label} {provider['id']}"] if len(providers) > 1 else []
        parts += [f"prompt {prompt + 1}"] if prompts else []
        return f"{test_id} [{', '.join(parts)}]" if parts else test_id

    return name


def names_of(tests: Sequence[Test]) -> list[str]:
    name = namer([(test.provider, test.prompt) for test in tests])
    return [name(test.id, test.provider, test.prompt) for test in tests]


def is_repeated(test: Test) -> bool:
    return any(len(variant.rows) > 1 for variant in test.variants)


def pass_rate(test: Test) -> str:
    """Such as `4/5 passed` or `4/5 passed, replayed`; empty for a test of one live row."""
    ungraded = f"{len(test.ungraded)} not graded" if test.ungraded and len(test.rows) > 1 else ""
    return ", ".join(filter(None, (_passes(test), ungraded, "replayed" if test.replayed else "")))


def _passes(test: Test) -> str:
    variants, rows = test.variants, len(test.rows)
    if rows == 1:
        return ""
    if not is_repeated(test):
        return f"{test.passes} of {rows} variants passed"
    if len(variants) == 1:
        return f"{test.passes}/{rows} passed"
    worst = min(variants, key=lambda variant: variant.rate)
    detail = f", the worst {worst.passes}/{len(worst.rows)}" if worst.rate < 1 else ""
    return f"{test.passes}/{rows} passed over {len(variants)} variants{detail}"


def percent(share: float) -> str:
    """Rounded down, so that a share under a bar never reads as reaching it."""
    return f"{math.floor(share * 10 + 1e-9) / 10:g}%"


def coverage_phrase(coverage: Coverage) -> str:
    phrase = "no obligations"
    if coverage.percent is not None:
        phrase = (
            f"{coverage.number('verified')}/{counted(len(coverage.obligations), 'obligation')} verified "
            f"({percent(coverage.percent)}), {coverage.number('failing')} failing, "
            f"{coverage.number('untested')} untested"
        )
    if ungraded := coverage.number("not graded"):
        phrase += f", {ungraded} not graded {NOT_GRADED}"
    if coverage.partial:
        phrase += f"; partial ({some([f'{one.suite}: {one.reason}' for one in coverage.partial])})"
    return phrase


def coverage_gaps(coverage: Coverage) -> list[tuple[str, list[str]]]:
    gaps = [
        ("Declared components that never ran", coverage.components_never_ran),
        ("Components that ran with no test declaring them", coverage.undeclared_components),
        ("Tools that ran with no test declaring them", coverage.undeclared_tools),
        ("Obligations that tests name and hajer.yaml does not declare", coverage.unknown_obligations),
    ]
    return [(title, names) for title, names in gaps if names]


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
