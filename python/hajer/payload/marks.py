"""Which outputs were clipped, and which assertions are members of a set, as coded notes.

A note names a text by its digest, so it stays true when results are merged, renumbered or trimmed.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hajer.payload.model import Payload, Result

_CLIPPED, _MEMBERS = "[I_CLIPPED] ", "[I_MEMBERS] "
_PLACES = re.compile(r"(\w+):((?:[0-9]{1,9},)*[0-9]{1,9})")
_WORDS_A_NOTE = 50


class Marks(NamedTuple):
    """`members` are places in the result's assertions. Each belongs to the last one before it that is no member."""

    clipped: bool = False
    members: tuple[int, ...] = ()


def digest(value: object) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=6).hexdigest()


def marks_notes(marked: Iterable[tuple[Result, Marks]]) -> list[str]:
    notes: dict[str, set[str]] = {_CLIPPED: set(), _MEMBERS: set()}
    for result, (clipped, members) in marked:
        if clipped:
            notes[_CLIPPED].add(digest(result["output"]))
        if members:
            notes[_MEMBERS].add(f"{_assertions_digest(result)}:{','.join(map(str, members))}")
    return [
        code + " ".join(words[at : at + _WORDS_A_NOTE])
        for code, words in zip(notes, map(sorted, notes.values()), strict=True)
        for at in range(0, len(words), _WORDS_A_NOTE)
    ]


class NotedMarks:
    def __init__(self, payload: Payload) -> None:
        self._clipped = set(_words(payload, _CLIPPED))
        self._members: defaultdict[str, set[tuple[int, ...]]] = defaultdict(set)
        for match in filter(None, map(_PLACES.fullmatch, _words(payload, _MEMBERS))):
            self._members[match[1]].add(tuple(map(int, match[2].split(","))))

    def of(self, result: Result) -> Marks:
        """Assertions that read the same in two tests, and are grouped differently, are left ungrouped."""
        clipped = bool(self._clipped) and digest(result["output"]) in self._clipped
        groupings = self._members.get(_assertions_digest(result), ()) if self._members else ()
        return Marks(clipped, *groupings) if len(groupings) == 1 else Marks(clipped)


def _words(payload: Payload, code: str) -> list[str]:
    return [word for note in payload["warnings"] if note.startswith(code) for word in note.split()[1:]]


def _assertions_digest(result: Result) -> str:
    return digest([(one["type"], one["reason"]) for one in result["assertions"]])
