"""The top of the report: the verdict in a sentence, and a few figures."""

from typing import NamedTuple

from hajer.payload.grading import is_not_graded
from hajer.payload.model import Stats, Status
from hajer.payload.notes import suite_of
from hajer.payload.replays import count_replayed
from hajer.payload.totals import totals_of
from hajer.review.compare import Comparison
from hajer.review.coverage import Coverage
from hajer.review.html.figures import duration, moment, money, number, percent
from hajer.review.phrases import some
from hajer.review.run import Run
from hajer.text import counted


class Tile(NamedTuple):
    """`state` colours the note."""

    label: str
    value: str
    note: str = ""
    state: str = ""


def totals(runs: list[Run]) -> tuple[Stats, Status]:
    added = totals_of(run.payload for run in runs)
    durations = [taken for run in runs if (taken := run.payload["stats"]["durationMs"]) is not None]
    finished = all(run.payload["status"] != "aborted" for run in runs)
    return added.stats(sum(durations) if durations else None), added.status(finished=finished)


def headline(stats: Stats, status: Status) -> str:
    total, failed, errored = counted(stats["total"], "result"), stats["failed"], stats["errored"]
    if status == "aborted":
        return f"Aborted after {total}" + (f", {failed + errored:,} not passing" if failed or errored else "")
    if failed:
        return f"{failed:,} of {total} failed" + (f", {errored:,} errored" if errored else "")
    if errored:
        return f"{errored:,} of {total} errored"
    return f"All {total} passed" if stats["total"] > 1 else f"{total} passed"


def subtitle(runs: list[Run]) -> str:
    """Which suites ran, on what, and when."""
    payloads = [run.payload for run in runs]
    gits = [git for payload in payloads if (git := payload["git"])]
    parts = (
        _names([suite_of(payload) for payload in payloads]),
        _names([f"{git['branch'] or ''} {(git['commitSha'] or '')[:7]}".strip() for git in gits]),
        max((moment(payload["createdAt"]) for payload in payloads), default=""),
    )
    return " · ".join(filter(None, parts))


def _names(names: list[str]) -> str:
    return some(list(dict.fromkeys(filter(None, names))), 5)


def tiles(runs: list[Run], stats: Stats, coverage: Coverage, comparison: Comparison | None) -> list[Tile]:
    found = [Tile("Pass rate", percent(stats["passed"], stats["total"]), f"{stats['passed']:,} of {stats['total']:,}")]
    if ungraded := sum(is_not_graded(result) for run in runs for result in run.payload["results"]):
        found.append(Tile("Not graded", number(ungraded), "the grader gave no verdict", "not graded"))
    if coverage.obligations:
        lacking = {state: coverage.number(state) for state in ("failing", "not graded", "untested")}
        share = f"{coverage.number('verified'):,}/{len(coverage.obligations):,} verified"
        note = _counts(lacking) or "all verified"
        found.append(Tile("Obligations", share, note, "failing" if lacking["failing"] else ""))
    if comparison:
        note = _counts({change: len(comparison.having(change)) for change in ("fixed", "added", "removed", "not run")})
        state = ""
        if comparison.lost_obligations:
            note, state = f"{counted(len(comparison.lost_obligations), 'obligation')} lost", "failed"
        found.append(
            Tile("Regressions", number(len(comparison.having("regressed"))), note or "since the baseline", state)
        )
    if replayed := sum(count_replayed(run.payload) for run in runs):
        found.append(Tile("Replayed", f"{replayed:,} of {stats['total']:,}", "from recorded model calls"))
    live = max(stats["total"] - replayed, 1)
    if stats["durationMs"] is not None:
        found.append(Tile("Duration", duration(stats["durationMs"])))
    if (usage := stats["tokenUsage"]) and usage["total"]:
        found.append(Tile("Tokens", number(usage["total"]), f"{number(usage['total'] // live)} a result"))
    if stats["cost"]:
        found.append(Tile("Cost", money(stats["cost"]), f"{money(stats['cost'] / live)} a result"))
    return found


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
