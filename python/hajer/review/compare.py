"""Two sets of runs lined up test by test. Their payloads are enough."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from hajer.errors import HajerError
from hajer.payload.model import Payload, Provider, Result
from hajer.payload.notes import partial_reason, repeats_of, shard_of, suite_of
from hajer.payload.replays import count_replayed
from hajer.review.arguments import argument_changes, shortened
from hajer.review.coverage import Coverage, ObligationCoverage, evidence_of, obligations_of
from hajer.review.flakiness import Test, Variant, group_tests, is_unnamed
from hajer.review.lineup import line_up
from hajer.review.prohibitions import newly_broken
from hajer.review.run import Run
from hajer.review.significance import chance_of_drop, is_drop
from hajer.review.trajectory import trajectory_changes
from hajer.text import counted

Change = Literal["regressed", "fixed", "unchanged", "added", "removed", "not run", "not graded"]
CHANGES: tuple[Change, ...] = ("regressed", "fixed", "added", "removed", "unchanged", "not run", "not graded")
# A variant of the head, after its base if it has one.
_Pair = tuple[Variant | None, Variant]


class Side(NamedTuple):
    """A test's rows in one run. Tokens, cost and latency are means over the `live` rows that have them."""

    results: list[Result]
    passes: int
    # The rows that were not replayed.
    live: list[Result]

    @property
    def replayed(self) -> int:
        return len(self.results) - len(self.live)

    @property
    def tokens(self) -> float | None:
        return _mean([usage["total"] for result in self.live if (usage := result["tokenUsage"])])

    @property
    def cost(self) -> float | None:
        return _mean([result["cost"] for result in self.live])

    @property
    def latency_ms(self) -> float | None:
        return _mean([result["latencyMs"] for result in self.live])


class TestChange(NamedTuple):
    """`noise` marks an unchanged test whose pass rate moved within chance. `p_value` is set only with repeats."""

    suite: str
    id: str
    provider: Provider
    prompt: int
    change: Change
    base: Side | None
    head: Side | None
    noise: bool
    p_value: float | None
    trajectory: list[str]
    # The reasons of the rules and prohibitions that newly fail.
    broken: Sequence[str] = ()
    # Whether an added test would have regressed from a clean record.
    fails_as_new: bool = False

    @property
    def documented_change(self) -> Change:
        """For programs, which know five kinds."""
        if self.change == "not graded":
            return "unchanged" if self.base else "added"
        return "removed" if self.change == "not run" else self.change


class Comparison(NamedTuple):
    """`aborted` names the head's aborted suites. `notes` say what limits the comparison."""

    tests: list[TestChange]
    lost_obligations: list[str]
    aborted: list[str]
    notes: list[str]

    def having(self, change: Change) -> list[TestChange]:
        return [test for test in self.tests if test.change == change]

    @property
    def failed(self) -> bool:
        """Whether the head should be held back."""
        held = (test.fails_as_new or test.change in ("regressed", "not graded") for test in self.tests)
        return bool(self.aborted or self.lost_obligations or any(held))


def compare_runs(base: list[Run], head: list[Run]) -> Comparison:
    """Each side has at most one run of a suite. Tests come in the head's order, then those removed."""
    old, new = _by_suite(base, "base"), _by_suite(head, "head")
    old = {_head_suite(suite, old, new): run for suite, run in old.items()}
    tests, notes = [], []
    for suite in new | old:
        tests += _compare_suite(suite, old.get(suite), new.get(suite))
        notes += _notes(suite, old.get(suite), new.get(suite))
    aborted = [suite for suite, run in new.items() if _is_aborted(run.payload)]
    return Comparison(tests, _lost_obligations(tests), aborted, notes)


def with_lost(coverage: Coverage, comparison: Comparison | None) -> Coverage:
    """An obligation that lost its last test is in no result, and must still count as untested."""
    listed = {one.id for one in coverage.obligations}
    lost = [name for name in comparison.lost_obligations if name not in listed] if comparison else []
    untested = [ObligationCoverage(name, None, None, "untested", [], []) for name in lost]
    return coverage._replace(obligations=coverage.obligations + untested)


def _by_suite(runs: list[Run], side: str) -> dict[str, Run]:
    found: dict[str, Run] = {}
    for run in runs:
        suite = suite_of(run.payload)
        if found.setdefault(suite, run).payload["runId"] != run.payload["runId"]:
            fix = "join its shards with `hajer merge`" if shard_of(run.payload) else "name one of them"
            raise HajerError(f"the {side} has more than one run of suite {suite}; {fix}")
    return found


def _head_suite(suite: str, old: dict[str, Run], new: dict[str, Run]) -> str:
    """What the head calls one of the base's suites. A run made with -c has no suite id, only its config's path."""
    if suite in new:
        return suite
    base = old[suite].payload
    heads = {name: run.payload for name, run in new.items() if name not in old}
    if len(old) == len(new) == 1 and base["suiteId"] is None and not any(one["suiteId"] for one in heads.values()):
        return next(iter(new))  # One config, run from two checkouts.
    path = base["config"]["path"]
    same = [name for name, head in heads.items() if head["config"]["path"] == path]
    alone = sum(run.payload["config"]["path"] == path for run in old.values()) == len(same) == 1
    return same[0] if path and alone and not (base["suiteId"] and heads[same[0]]["suiteId"]) else suite


def _is_aborted(payload: Payload) -> bool:
    """Only a shard may finish with no results, whatever status another client gave the run."""
    return payload["status"] == "aborted" or not (payload["results"] or shard_of(payload))


def _notes(suite: str, base_run: Run | None, head_run: Run | None) -> list[str]:
    if base_run is None or head_run is None:
        return [f"suite {suite} has no {'base' if head_run else 'head'} run"]
    base, head = base_run.payload, head_run.payload
    if base["runId"] == head["runId"]:
        return [f"suite {suite}: base and head are the same run"]
    sides = (("base", partial_reason(base)), ("head", partial_reason(head)))
    notes = [f"the {side} is partial ({reason})" for side, reason in sides if reason]
    for side, payload in (("base", base), ("head", head)):
        if replayed := count_replayed(payload):
            notes.append(f"the {side} has {counted(replayed, 'replayed result')}, left out of tokens, cost and latency")
    if (before := repeats_of(base).default) != (after := repeats_of(head).default):
        notes.append(f"each test ran {counted(before, 'time')} in the base and {counted(after, 'time')} in the head")
    if any(map(is_unnamed, head["results"])):
        notes.append("tests with no metadata.testCaseId are lined up by their description, else their position")
    return [f"suite {suite}: {note}" for note in notes]


def _compare_suite(suite: str, base: Run | None, head: Run | None) -> list[TestChange]:
    # Details sharpen the grouping of repeats, and both sides must be grouped alike.
    detailed = bool(base and head and base.details and head.details)
    (old, old_rows), (new, new_rows) = _grouped(base, detailed), _grouped(head, detailed)
    partners, waiting = line_up(old, old_rows, new, new_rows), dict(enumerate(old))
    changes = []
    for index, test in enumerate(new):
        earlier = waiting.pop(partners.get(index, -1), None)
        changes.append(_compare_test(suite, earlier, old_rows, test, new_rows))
    # A partial head cannot tell which of the tests that it left out still exist.
    absent: Change = "not run" if head and partial_reason(head.payload) else "removed"
    for test in waiting.values():
        changes.append(TestChange(suite, *test[:3], absent, _side(test, old_rows), None, False, None, []))
    return changes


def _compare_test(
    suite: str, old: Test | None, old_rows: list[Result], new: Test, new_rows: list[Result]
) -> TestChange:
    pairs = _pairs(old.variants if old else [], old_rows, new.variants, new_rows)
    rows = [
        ([old_rows[row] for row in was.rows] if was else [], [new_rows[row] for row in now.rows]) for was, now in pairs
    ]
    broken = [reason for pair in rows for reason in newly_broken(*pair)]
    graded = [(was.without(old.ungraded) if old and was else None, now.without(new.ungraded)) for was, now in pairs]
    change, noise, p_value = ("regressed", False, None) if broken else _verdict(graded)
    if change != "regressed" and new.ungraded:
        change, noise, p_value = "not graded", False, None
    after = _side(new, new_rows)
    if old is None:
        kind: Change = "not graded" if change == "not graded" else "added"
        return TestChange(suite, *new[:3], kind, None, after, False, None, [], broken, change == "regressed")
    before = _side(old, old_rows)
    trajectory = trajectory_changes(before.results, after.results)
    if len(old.variants) == len(new.variants):  # Otherwise a pair may have had different vars.
        trajectory += shortened([sentence for pair in rows for sentence in argument_changes(*pair)])
    return TestChange(suite, *new[:3], change, before, after, noise, p_value, trajectory, broken)


def _grouped(run: Run | None, detailed: bool) -> tuple[list[Test], list[Result]]:
    return (group_tests(run.payload, run.details if detailed else None), run.payload["results"]) if run else ([], [])


def _side(test: Test, results: list[Result]) -> Side:
    live = [results[row] for variant in test.variants for row in variant.rows if row not in variant.replayed]
    return Side([results[row] for row in test.rows], test.passes, live)


def _pairs(old: list[Variant], old_rows: list[Result], new: list[Variant], new_rows: list[Result]) -> list[_Pair]:
    """A payload has no vars, so only a description can tell one variant from another."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    before, after = _by_description(old, old_rows), _by_description(new, new_rows)
    shared = [description for description in after if description in before]
    pairs = [pair for description in shared for pair in _paired(before.pop(description), after.pop(description))]
    left = [sorted(chain(*side.values()), key=lambda variant: variant.rows[0]) for side in (before, after)]
    return pairs + _paired(*left)


def _by_description(variants: list[Variant], results: list[Result]) -> dict[str | None, list[Variant]]:
    found: dict[str | None, list[Variant]] = {}
    for variant in variants:
        found.setdefault(results[variant.rows[0]]["description"], []).append(variant)
    return found


def _paired(old: list[Variant], new: list[Variant]) -> list[_Pair]:
    """By place, or worst with worst when their number changed."""
    if len(old) != len(new):
        old, new = (sorted(side, key=lambda variant: variant.rate) for side in (old, new))
    return list(zip_longest(old[: len(new)], new))


def _verdict(pairs: list[_Pair]) -> tuple[Change, bool, float | None]:
    """A variant with no graded row in the base is held to a clean record, so that its failure counts."""
    moves = []
    for base, new in pairs:
        old = base if base and base.rows else new._replace(passes=len(new.rows))
        if new.rows and old.rate != new.rate:
            moves.append((*old.sample, *new.sample))
    if not moves:
        return "unchanged", False, None
    backwards = [(move[2], move[3], move[0], move[1]) for move in moves]
    change: Change = "unchanged"
    if decisive := [move for move in moves if is_drop(*move)]:
        change = "regressed"
    elif decisive := [move for move in backwards if is_drop(*move)]:
        change = "fixed"
    repeated = [chance_of_drop(*move) for move in decisive or moves + backwards if move[1] + move[3] > 2]
    return change, change == "unchanged", min(repeated, default=None)


def _lost_obligations(tests: list[TestChange]) -> list[str]:
    """A test that a partial head did not run may still exist, so it keeps its obligations."""
    had: set[str] = set()
    kept: set[str] = set()
    for test in tests:
        for side, found in ((test.base, had), (test.base if test.change == "not run" else test.head, kept)):
            for result in side.results if side else ():
                found.update(
                    name for name in obligations_of(result) if name not in found and evidence_of(result, name).covers
                )
    return sorted(had - kept)


def _mean(values: list[int | None] | list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
