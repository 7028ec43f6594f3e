"""One file's calls, while a run replays them and adds to them."""

import bisect
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hajer.protocol import HttpResponse
from hajer.recordings.folder import damaged, read_recording, write_recording
from hajer.recordings.response import restored, stored


@dataclass
class Call:
    request: object
    response: HttpResponse
    # The order in which this run's live calls were sent. It is 0 for a call from the file.
    ticket: int = 0


class Recording:
    def __init__(self, file: Path, head: dict[str, object]) -> None:
        self.file, self._head = file, head
        self.key_variables: set[str] = set()
        # By digest, the most occurrences that one test or process has asked for.
        self.used: Counter[str] = Counter()
        self.has_passed = self.has_failed = self._is_changed = False
        self._calls: dict[str, list[Call]] | None = None

    @property
    def calls(self) -> dict[str, list[Call]]:
        """By digest, in the order of their occurrence."""
        if self._calls is None:
            recording, calls = read_recording(self.file), dict[str, list[Call]]()
            try:
                for call in recording["calls"] if recording else ():
                    calls.setdefault(call["digest"], []).append(Call(call["request"], restored(call["response"])))
                self.key_variables.update(recording.get("keyVariables", ()))
            except (KeyError, TypeError, ValueError) as error:
                raise damaged(self.file) from error
            self._calls = calls
        return self._calls

    def take(self, digest: str, taken: Counter[str]) -> Call | None:
        """The next occurrence for whoever has `taken` those before it."""
        calls = self.calls.get(digest, [])
        if taken[digest] >= len(calls):
            return None
        taken[digest] += 1
        self.used[digest] = max(self.used[digest], taken[digest])
        return calls[taken[digest] - 1]

    def add(self, digest: str, call: Call, taken: Counter[str]) -> None:
        bisect.insort(self.calls.setdefault(digest, []), call, key=lambda each: each.ticket)
        self.take(digest, taken)
        self._is_changed = True

    def drop_unused(self) -> None:
        for digest, calls in self.calls.items():
            self._is_changed |= len(calls) > self.used[digest]
            del calls[self.used[digest] :]

    def save(self) -> bool:
        """Whether it wrote. It then lets go of the calls, which a large suite could not all hold."""
        entries: list[dict[str, Any]] = [
            {"digest": digest, "request": call.request, "response": stored(call.response)}
            for digest, calls in (self.calls.items() if self._is_changed else ())
            for call in calls
            # A refusal may be about the account. It is kept only where the test expects it.
            if call.response["status"] < 400 or self.has_passed or not call.ticket
        ]
        # Not by time, which varies for parallel calls. A conversation's requests grow, so they stay in order.
        entries.sort(key=lambda entry: (len(json.dumps(entry["request"])), entry["digest"]))
        if entries:
            write_recording(self.file, self._head | {"keyVariables": sorted(self.key_variables)}, entries)
        self._calls, self._is_changed = None, False
        return bool(entries)
