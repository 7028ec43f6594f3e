"""What a list shows of a trace, and the terms by which it is found. Both grow as its spans arrive, in any order."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from hajer.conventions import ALIASES, STORED_CHARS, TOOL_NAME
from hajer.payload.model import Span
from hajer.server.tables import DAY_MS, text_key

SERVICE = "service.name"
_NAMED_BY = {"workflow": "hajer.workflow.id", "session": "session.id", "user": "user.id", "service": SERVICE}
_MOST_NAMES = 50


class Summary(NamedTuple):
    """`first` ranks the span that `name` is from. `names` gives, for each kind, when each name was first seen."""

    start_ns: int
    end_ms: int
    first: list[int]
    name: str
    names: dict[str, dict[str, int]]

    def all(self, kind: str) -> list[str]:
        """Earliest first. A kind is `workflow`, `session`, `user`, `service` or `failed`, for failed spans' names."""
        seen = self.names.get(kind, {})
        return sorted(seen, key=lambda name: (seen[name], name)) if len(seen) > 1 else list(seen)

    def whole(self, kind: str) -> list[str]:
        return list(filter(_is_whole, self.all(kind)))

    def one(self, kind: str) -> str | None:
        return next(iter(self.all(kind)), None)

    @property
    def start_ms(self) -> int:
        return self.start_ns // 1_000_000

    @property
    def sessions(self) -> list[str]:
        return self.whole("session")


def read_summary(stored: bytes) -> Summary:
    return Summary(*json.loads(stored.decode()))


def summarize(team_id: str, spans: Iterable[tuple[int, Span]], received_at: int) -> tuple[Summary, set[str]]:
    """Of some spans of one trace, each with its start in nanoseconds."""
    ordered = sorted(spans, key=lambda pair: pair[0])
    names: dict[str, dict[str, int]] = {}
    tools: set[str] = set()
    for start_ns, span in ordered:
        attributes = span["attributes"]
        for kind, key in _NAMED_BY.items():
            if key in attributes and (name := attributes[key]) not in (None, ""):
                names.setdefault(kind, {}).setdefault(str(name)[:STORED_CHARS], start_ns)
        if span["status"] == "error":
            names.setdefault("failed", {}).setdefault(span["name"], start_ns)
        if TOOL_NAME in attributes:
            aliases = attributes.get(ALIASES)
            tools.update(map(str, [attributes[TOOL_NAME], *(aliases if isinstance(aliases, list) else ())]))
    found = [(kind, name) for kind in ("workflow", "session", "user") for name in names.get(kind, ())]
    found += [("tool", name) for name in tools] + [("errors", "1")] * ("failed" in names)
    # A root names the trace, even where another machine's clock has a child begin before it.
    first, title = min(([int(bool(span["parentSpanId"])), start_ns], span["name"]) for start_ns, span in ordered)
    # A clock that is far ahead must not keep its traces at the top of every list.
    start_ns = min(ordered[0][0], (received_at + DAY_MS) * 1_000_000)
    end_ms = max(span["endTime"] or span["startTime"] for _, span in ordered)
    summary = Summary(start_ns, end_ms, first, title, {kind: _earliest(seen.items()) for kind, seen in names.items()})
    return summary, {term(team_id, kind, name) for kind, name in found if _is_whole(name)}


def merge(one: Summary, other: Summary) -> Summary:
    first, name = min((one.first, one.name), (other.first, other.name))
    names = {
        kind: _earliest([*one.names.get(kind, {}).items(), *other.names.get(kind, {}).items()])
        for kind in one.names | other.names
    }
    return Summary(min(one.start_ns, other.start_ns), max(one.end_ms, other.end_ms), first, name, names)


def term(team_id: str, kind: str, name: str) -> str:
    return text_key([team_id, kind, name])


def _is_whole(name: str) -> bool:
    """Many ids redact to one marker, so a redacted one names nothing."""
    return "[redacted:" not in name


def _earliest(seen: Iterable[tuple[str, int]]) -> dict[str, int]:
    kept: dict[str, int] = {}
    for name, start_ns in sorted(seen, key=lambda pair: pair[::-1]):
        if len(kept) < _MOST_NAMES:
            kept.setdefault(name, start_ns)
    return kept
