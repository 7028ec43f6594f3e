"""Facts that a gate needs and version 1 has no key for. They travel as coded entries in `warnings`."""

import json
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from hajer.payload.model import Payload

_REPEAT = re.compile(r'\[I_REPEAT\] ([1-9][0-9]{0,8}) runs? of (?:each test|test (".*"))')
_SHARD = re.compile(r"\[I_SHARD\] ([1-9][0-9]{0,8})/([1-9][0-9]{0,8}) of (\d{1,9}) tests, selection ([0-9a-f]+)")
_ROWS = "[I_ROWS] "
_STRETCH = re.compile(r"([0-9]{1,9}):([1-9][0-9]{0,8})x([1-9][0-9]{0,8})x([1-9][0-9]{0,8})")
_STRETCHES_A_NOTE = 50
_ABORTED = "[I_ABORTED] "
_CAUSE_START, _CAUSE_END = 1000, 3000


class Repeats(NamedTuple):
    """How often each test ran. The engine runs all of a test's variants once, then all of them again."""

    default: int
    by_test: dict[str, int]

    def of(self, test_case_id: str) -> int:
        return self.by_test.get(test_case_id, self.default)


class Stretch(NamedTuple):
    """From testIdx `start`, `tests` tests in a row that each have that many variants and repeats."""

    start: int
    tests: int
    variants: int
    repeats: int

    @property
    def end(self) -> int:
        return self.start + self.tests * self.variants * self.repeats


class Shard(NamedTuple):
    """Part `number` of `parts`. `tests` and `selection` count and digest the tests that were split."""

    number: int
    parts: int
    tests: int
    selection: str


def repeat_note(times: int, test_case_id: str | None = None) -> str:
    subject = "each test" if test_case_id is None else f"test {json.dumps(test_case_id)}"
    return f"[I_REPEAT] {times} run{'' if times == 1 else 's'} of {subject}"


def rows_notes(stretches: Iterable[Stretch]) -> list[str]:
    """For tests whose id does not tell which rows are theirs. `stretches` are in order."""
    joined: list[Stretch] = []
    for one in stretches:
        if joined and (last := joined[-1]).end == one.start and last[2:] == one[2:]:
            joined[-1] = last._replace(tests=last.tests + one.tests)
        else:
            joined.append(one)
    words = ["{}:{}x{}x{}".format(*one) for one in joined]
    return [_ROWS + " ".join(words[at : at + _STRETCHES_A_NOTE]) for at in range(0, len(words), _STRETCHES_A_NOTE)]


def is_rows_note(warning: str) -> bool:
    return warning.startswith(_ROWS)


def shard_note(shard: Shard) -> str:
    return f"[I_SHARD] {shard.number}/{shard.parts} of {shard.tests} tests, selection {shard.selection}"


def partial_note(flags: list[str]) -> str:
    """For selections that `filters` cannot express, such as --failed or --filter-pattern."""
    return f"[I_PARTIAL] tests were selected by {', '.join(flags)}"


def abort_note(cause: str) -> str:
    """`cause` is already redacted. A long one keeps both ends, since a traceback names its cause last."""
    if len(cause) > _CAUSE_START + _CAUSE_END:
        cause = f"{cause[:_CAUSE_START]}\n…\n{cause[-_CAUSE_END:]}"
    return _ABORTED + cause


def abort_cause(payload: Payload) -> str | None:
    """Why the run was aborted, or None when it was not. Merged shards may have a cause each."""
    if payload["status"] != "aborted":
        return None
    causes = [note.removeprefix(_ABORTED) for note in payload["warnings"] if note.startswith(_ABORTED)]
    return "\n".join(causes).strip() or "the payload does not say why; see what `hajer eval` printed"


def is_note(warning: str) -> bool:
    """Notes inform; they are not printed as warnings."""
    return warning.startswith("[I_")


def repeats_of(payload: Payload) -> Repeats:
    default, by_test = 1, {}
    for match in filter(None, map(_REPEAT.fullmatch, payload["warnings"])):
        if match[2] is None:
            default = int(match[1])
        else:
            try:
                by_test[json.loads(match[2])] = int(match[1])
            except ValueError:
                continue  # Another client's warning that only looks like ours.
    return Repeats(default, by_test)


def stretches_of(payload: Payload) -> list[Stretch]:
    """In order. Notes that overlap cannot both be true, so then there are none."""
    words = [word for note in filter(is_rows_note, payload["warnings"]) for word in note.split()]
    found = sorted(Stretch(*map(int, match.groups())) for match in filter(None, map(_STRETCH.fullmatch, words)))
    return found if all(one.end <= later.start for one, later in pairwise(found)) else []


def shard_of(payload: Payload) -> Shard | None:
    for match in filter(None, map(_SHARD.fullmatch, payload["warnings"])):
        return Shard(int(match[1]), int(match[2]), int(match[3]), match[4])
    return None


def partial_reason(payload: Payload) -> str | None:
    """Why the run may leave out some of its suite's tests, or None when it is complete."""
    if shard := shard_of(payload):
        return f"shard {shard.number}/{shard.parts}"
    if payload["status"] == "aborted":
        return "aborted"
    return "filtered" if is_filtered(payload) else None


def is_filtered(payload: Payload) -> bool:
    filters, noted = payload["filters"], any(warning.startswith("[I_PARTIAL]") for warning in payload["warnings"])
    return bool(filters["workflowId"] or filters["obligationIds"] or noted)


def suite_of(payload: Payload) -> str:
    """What lines runs of one suite up: its id, else its config path."""
    return payload["suiteId"] or payload["config"]["path"] or ""
