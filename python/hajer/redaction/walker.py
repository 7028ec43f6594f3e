"""A redacted, JSON-safe and bounded copy of any value."""

import enum
import itertools
import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

from hajer.redaction.cards import is_card, is_expiry
from hajer.redaction.names import (
    LABEL_KEYS,
    PROBABILITY,
    category_of,
    credential_named,
    fitting_end,
    is_value_name,
    names_a_secret,
)
from hajer.redaction.patterns import compiled, marker

_DEEPEST = 32
_MOST_SIBLINGS = 32
_OMITTED = "…"
_CARD = marker("CARD")


class Walker:
    """Copies one value. What it counts is never more than the JSON's length, so nothing that fits is left out."""

    def __init__(self, text: Callable[[str, int], str], limit: int, *, enabled: bool) -> None:
        self._text = text
        self._room = limit
        self._enabled = enabled
        self._parents: list[int] = []

    def copy(self, value: object) -> object:
        if isinstance(value, str):
            return self._string(value)
        if value is None or isinstance(value, bool):
            self._room -= 4
            return value
        if isinstance(value, int | float):
            return self._number(value)
        if len(self._parents) >= _DEEPEST or id(value) in self._parents:
            return self._string(_OMITTED)
        self._parents.append(id(value))
        try:
            return self._compound(value)
        except Exception:  # The application's own object may fail in any way.
            return self._string(f"<{type(value).__name__}>")
        finally:
            self._parents.pop()

    def _compound(self, value: Any) -> object:
        if isinstance(value, Mapping):
            return self._members(value)
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._compound(dict(zip(value._fields, value, strict=False)))
        if isinstance(value, list | tuple | Set | deque):
            return self._items(value)
        if isinstance(value, bytes | bytearray):
            return self._string(value.decode(errors="replace"))
        if isinstance(value, enum.Enum):
            return self.copy(value.value)
        kind = type(value)
        if hasattr(kind, "__dataclass_fields__"):
            # A field that its class keeps out of reprs is kept out of here.
            names = [field.name for field in sys.modules["dataclasses"].fields(value) if field.repr]
            return self._compound({name: getattr(value, name) for name in names})
        if hasattr(kind, "model_dump"):
            return self.copy(value.model_dump())
        return self._string(value.isoformat() if hasattr(kind, "isoformat") else str(value))

    def _string(self, value: str) -> str:
        text = self._text(value, max(self._room, 1))
        # A marker that did not fit leaves room, which later values must not take.
        self._room -= len(text) + 2 if text or not value else max(self._room, 2)
        return text

    def _number(self, value: int | float) -> object:
        if isinstance(value, float):
            number: int | float = float(value)
            if not math.isfinite(number):
                return self.copy(None)
        elif (number := int(value)).bit_length() > 2048:  # Python refuses to print an integer of many digits.
            return self._string(_OMITTED)
        if self._enabled and is_card_number(number):
            return self._string(_CARD)
        self._room -= len(repr(number))
        return number

    def _items(self, items: Iterable[object]) -> list[object]:
        copied: list[object] = []
        self._room -= 1
        previous: object = None
        for item in items:
            if self._room <= 0:
                copied.append(_OMITTED)
                break
            copied.append(self.copy(_beside_name(previous, item) if self._enabled else item))
            previous = item
            self._room -= 1
        return copied

    def _members(self, members: Mapping[Any, object]) -> dict[str, object]:
        copied: dict[str, object] = {}
        self._room -= 1
        after_card = False
        for key, item in members.items():
            if self._room <= 0:
                copied[_OMITTED] = _OMITTED
                break
            name = key if isinstance(key, str) else key.decode(errors="replace") if isinstance(key, bytes) else str(key)
            shown = unused_key(copied, self._string(name))
            hidden = hidden_by_name(name, item) if self._enabled else None
            if self._enabled and is_value_name(name) and (label := _credential_label(members)):
                hidden = hidden_by_name(label, item)
            elif after_card and is_expiry(name, item):
                hidden = _CARD
            elif hidden and name == "token" and _has_probability(members):
                hidden = None
            copied[shown] = self.copy(hidden or item)
            after_card = after_card or (self._enabled and copied[shown] == _CARD)
            self._room -= 2
        return copied


def is_card_number(number: int | float) -> bool:
    return 1e12 <= number < 1e19 and number == int(number) and is_card(str(int(number)))


def hidden_by_name(name: str, value: object) -> str | None:
    """The marker for a value whose name gives it away."""
    category = category_of(name)
    if category is None or value is None or isinstance(value, bool):
        return None
    if category == "SECRET":
        return _hidden(value)
    if (isinstance(value, int) and 0 < value < 1e18) or hasattr(type(value), "isoformat"):
        value = str(value)
    return marker(category) if isinstance(value, str) and fitting_end(category, value) else None


def _hidden(value: object) -> str | None:
    """The marker for a secret, unless there is nothing to hide."""
    is_marker = isinstance(value, str) and compiled(r"(?:\[redacted:[A-Z_]{1,16}\])?").fullmatch(value)
    return None if value is None or isinstance(value, bool) or is_marker else marker("SECRET")


def _credential_label(members: Mapping[Any, object]) -> str | None:
    first = itertools.islice(members.items(), _MOST_SIBLINGS)
    labels = (item for key, item in first if isinstance(key, str) and key.lower().endswith(LABEL_KEYS))
    return next((str(label) for label in labels if credential_named(label)), None)


def _has_probability(members: Mapping[Any, object]) -> bool:
    return any(compiled(PROBABILITY).fullmatch(str(key)) for key in itertools.islice(members, _MOST_SIBLINGS))


def _beside_name(previous: object, item: object) -> object:
    """A list's item, hidden where it follows a flag such as `--token`, or is a pair such as a header."""
    if isinstance(previous, str) and previous.startswith("--") and "=" not in previous and names_a_secret(previous):
        return item if isinstance(item, str) and item.startswith("--") else _hidden(item) or item
    if isinstance(item, list | tuple) and len(item) == 2 and not hasattr(item, "_fields"):
        name = item[0].decode(errors="replace") if isinstance(item[0], bytes) else item[0]
        if names_a_secret(name) and (hidden := _hidden(item[1])):
            return name, hidden
    return item


def unused_key(taken: Mapping[str, object], key: str) -> str:
    """Two keys can redact to the same text, and neither's value may be lost."""
    number = len(taken)
    unused = key
    while unused in taken:
        number += 1
        unused = f"{key} ({number})"
    return unused
