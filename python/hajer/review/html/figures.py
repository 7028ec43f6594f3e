"""Values as pages show them. An unknown one is a dash."""

import json
from collections.abc import Callable
from typing import Any

from hajer.review.compare import TestChange

_UNKNOWN = "–"
_JSON = json.JSONEncoder(ensure_ascii=False)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return _UNKNOWN
    if milliseconds < 1000:
        return f"{round(milliseconds)} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(int(milliseconds + 500) // 1000, 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def money(dollars: float | None) -> str:
    if dollars is None:
        return _UNKNOWN
    return f"${dollars:,.{2 if dollars >= 1 or not dollars else 4 if dollars >= 0.001 else 6}f}"


def number(value: float | None) -> str:
    return _UNKNOWN if value is None else f"{round(value):,}"


def percent(part: int, whole: int) -> str:
    """Rounded down, so that only all of them is 100%."""
    return f"{part * 1000 // whole / 10:g}%" if whole else _UNKNOWN


def moment(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def pairs(values: dict[str, Any]) -> list[tuple[str, str]]:
    """Strings as they are, other values as JSON."""
    return [
        (key, value if type(value) is str else str(value) if type(value) is int else _JSON.encode(value))
        for key, value in values.items()
    ]


def movements(test: TestChange) -> list[str]:
    """Such as `tokens 120 → 310`, for each figure that differs between the sides."""
    if test.base is None or test.head is None:
        return []
    moves: list[tuple[str, Callable[[float | None], str], float | None, float | None]] = [
        ("tokens", number, test.base.tokens, test.head.tokens),
        ("cost", money, test.base.cost, test.head.cost),
        ("latency", duration, test.base.latency_ms, test.head.latency_ms),
    ]
    return [f"{name} {show(old)} → {show(new)}" for name, show, old, new in moves if show(old) != show(new)]
