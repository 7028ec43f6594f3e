"""The shards of a run joined into one payload, from the payloads alone."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from hajer.errors import HajerError
from hajer.payload.model import Payload, Result
from hajer.payload.notes import Shard, is_rows_note, repeats_of, shard_note, shard_of, suite_of
from hajer.payload.replays import Replayed, is_replayed_note, replayed_notes
from hajer.payload.totals import totals_of
from hajer.review.flakiness import is_unnamed
from hajer.review.run import Run

# What the shards of one run have in common.
_SHARED: dict[str, Callable[[Payload, Shard], object]] = {
    "number of shards": lambda _, shard: shard.parts,
    "commit": lambda payload, _: payload["git"]["commitSha"] if payload["git"] else None,
    "config": lambda payload, _: payload["config"]["path"],
    "filters": lambda payload, _: (payload["filters"]["workflowId"], sorted(payload["filters"]["obligationIds"])),
    "selection of tests": lambda _, shard: f"{shard.tests} tests, selection {shard.selection}",
    "engine": lambda payload, _: (payload["engine"]["version"], payload["engine"]["lockfileDigest"]),
}
# An empty shard loads no provider and repeats nothing.
_SHARED_WITH_RESULTS: dict[str, Callable[[Payload, Shard], object]] = {
    "repeat count": lambda payload, _: repeats_of(payload).default,
    "providers": lambda payload, _: payload["config"]["providerIds"],
}


def merge_shards(runs: list[Run]) -> list[Payload]:
    """One payload for each suite. The same shards give the same bytes, in whatever order they come."""
    suites: defaultdict[str, list[tuple[Run, Shard]]] = defaultdict(list)
    for run in runs:
        shard = shard_of(run.payload)
        if shard is None and run.payload["status"] == "aborted" and not run.payload["results"]:
            raise HajerError(
                f"{_name(run)} is of a run that was aborted before it chose its tests; "
                "fix the error that `hajer eval` printed for it, and run that shard again"
            )
        if shard is None or shard.number > shard.parts:
            raise HajerError(f"{_name(run)} is not a shard; merge only payloads written by `hajer eval --shard K/N`")
        suites[suite_of(run.payload)].append((run, shard))
    merged = []
    for suite, shards in sorted(suites.items()):
        shards.sort(key=lambda entry: entry[1].number)
        if problem := _mismatch(shards) or _incompleteness(shards):
            raise HajerError(f"suite {suite}: {problem}")
        merged.append(_join([run.payload for run, _ in shards], {shard_note(shard) for _, shard in shards}))
    return merged


def _name(run: Run) -> str:
    return str(run.path or run.payload["runId"])


def _mismatch(shards: list[tuple[Run, Shard]]) -> str | None:
    filled = [(run, shard) for run, shard in shards if run.payload["results"]]
    for facts, entries in ((_SHARED, shards), (_SHARED_WITH_RESULTS, filled)):
        for fact, read in facts.items():
            values = [(read(run.payload, shard), _name(run)) for run, shard in entries]
            for value, name in values:
                if value != values[0][0]:
                    return (
                        f"mismatched shards: they differ in {fact} ({values[0][1]} has {values[0][0]}, {name} has "
                        f"{value}); run every shard on one commit with the same flags"
                    )
    return None


def _incompleteness(shards: list[tuple[Run, Shard]]) -> str | None:
    parts = shards[0][1].parts
    given: dict[int, Run] = {}
    for run, shard in shards:
        if shard.number in given:
            return (
                f"shard {shard.number}/{parts} is repeated, in {_name(given[shard.number])} and {_name(run)}; keep one"
            )
        given[shard.number] = run
    if absent := parts - len(given):
        first = [f"{number}/{parts}" for number in range(1, min(parts, len(given) + 10) + 1) if number not in given]
        names = ", ".join(first) + (f" and {absent - len(first):,} more" if absent > len(first) else "")
        return f"missing shard{'s' if absent > 1 else ''} {names}; give the payload of every shard, empty ones too"
    if not any(run.payload["results"] for run in given.values()):
        return "the shards hold no results at all; check the suite's tests and the filters"
    return None


def _join(payloads: list[Payload], shard_notes: set[str]) -> Payload:
    results, replayed, renumbered = _results(payloads)
    totals = totals_of(payloads)
    aborted = [payload for payload in payloads if payload["status"] == "aborted"]
    codes = [code for payload in aborted or payloads if (code := payload["engineExitCode"]) is not None]
    durations = [time for payload in payloads if (time := payload["stats"]["durationMs"]) is not None]
    warnings = dict.fromkeys(
        warning for payload in payloads for warning in payload["warnings"] if not is_replayed_note(warning)
    )
    merged = next(payload for payload in payloads if payload["results"]).copy()
    merged["runId"] = "evalrun_" + hashlib.sha256(" ".join(one["runId"] for one in payloads).encode()).hexdigest()[:32]
    merged["createdAt"] = min((payload["createdAt"] for payload in payloads), key=datetime.fromisoformat)
    merged["status"] = totals.status(finished=not aborted)
    merged["engineExitCode"] = max(codes, key=abs, default=None)
    merged["engine"] = {**merged["engine"], "evalId": None}
    if (git := merged["git"]) and any(payload["git"] and payload["git"]["dirty"] for payload in payloads):
        merged["git"] = {**git, "dirty": True}
    merged["stats"] = totals.stats(max(durations, default=None))  # Shards run side by side.
    merged["warnings"] = [one for one in warnings if one not in shard_notes and not (renumbered and is_rows_note(one))]
    merged["warnings"] += replayed_notes(replayed)
    merged["results"] = results
    return merged


def _results(payloads: list[Payload]) -> tuple[list[Result], list[Result], bool]:
    """All the rows, those that were replayed, and whether they were renumbered.

    Rows keep their testIdx unless two shards use the same one; then each shard is numbered after the last.
    """
    indexes = [{result["testIdx"] for result in payload["results"]} for payload in payloads]
    clash = sum(map(len, indexes)) != len(set().union(*indexes))
    results: list[Result] = []
    replayed: list[Result] = []
    offset = 0
    for payload, used in zip(payloads, indexes, strict=True):
        moved = [_moved(result, offset) for result in payload["results"]] if offset else payload["results"]
        results += moved
        if noted := Replayed(payload):
            replayed += [new for old, new in zip(payload["results"], moved, strict=True) if old in noted]
        offset += max(used, default=-1) + 1 if clash else 0
    return sorted(results, key=lambda result: (result["testIdx"], result["promptIdx"])), replayed, clash


def _moved(result: Result, offset: int) -> Result:
    moved = result.copy()
    moved["testIdx"] += offset
    if is_unnamed(result):
        moved["testCaseId"] = f"{moved['testIdx']}-{moved['promptIdx']}"
    return moved
