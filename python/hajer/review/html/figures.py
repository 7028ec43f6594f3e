"""Values as pages show them. An unknown one is a dash."""

import json
from html import escape
from typing import Any

from markupsafe import Markup

from hajer.review import phrases

_UNKNOWN = "–"
_JSON = json.JSONEncoder(ensure_ascii=False)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return _UNKNOWN
    if milliseconds < 1000:
        return f"{round(milliseconds) or '<1'} ms"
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
    return phrases.percent(100 * part / whole) if whole else _UNKNOWN


def moment(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def definitions(values: dict[str, Any]) -> Markup:
    """The inside of a `<dl>`. Most of a large report is these, so they are not left to a template loop."""
    terms = [f"<dt>{escape(key, False)}</dt><dd>{escape(_text(value), False)}</dd>" for key, value in values.items()]
    return Markup("".join(terms))


def _text(value: object) -> str:
    return value if type(value) is str else str(value) if type(value) is int else _JSON.encode(value)
