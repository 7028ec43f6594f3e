"""Which results rest on recorded model calls. They say nothing of latency, spend or flakiness."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import TypedDict

from hajer.payload.model import Payload, Result

_NOTE = "[I_REPLAYED] "
# promptIdx:first testIdx-last testIdx
_RANGE = re.compile("([0-9]{1,9}):([0-9]{1,9})-([0-9]{1,9})")
_RANGES_A_NOTE = 50


class _Noted(TypedDict):
    """A payload, or its warnings while it is being built."""

    warnings: list[str]


def replayed_notes(results: Iterable[Result]) -> list[str]:
    ranges: list[list[int]] = []
    for prompt, test in sorted((result["promptIdx"], result["testIdx"]) for result in results):
        if ranges and ranges[-1][0] == prompt and ranges[-1][2] == test - 1:
            ranges[-1][2] = test
        else:
            ranges.append([prompt, test, test])
    words = ["{}:{}-{}".format(*one) for one in ranges]
    return [_NOTE + " ".join(words[at : at + _RANGES_A_NOTE]) for at in range(0, len(words), _RANGES_A_NOTE)]


def is_replayed_note(warning: str) -> bool:
    return warning.startswith(_NOTE)


class Replayed:
    """`result in Replayed(payload)`. It is false as a whole where no result was replayed."""

    def __init__(self, payload: _Noted) -> None:
        words = (word for note in filter(is_replayed_note, payload["warnings"]) for word in note.split())
        self._ranges = sorted(tuple(map(int, match.groups())) for match in filter(None, map(_RANGE.fullmatch, words)))

    def __bool__(self) -> bool:
        return bool(self._ranges)

    def __contains__(self, result: Result) -> bool:
        prompt, test = result["promptIdx"], result["testIdx"]
        at = bisect_right(self._ranges, (prompt, test + 1))
        return at > 0 and self._ranges[at - 1][0] == prompt and test <= self._ranges[at - 1][2]


def count_replayed(payload: Payload) -> int:
    replayed = Replayed(payload)
    return sum(result in replayed for result in payload["results"]) if replayed else 0
