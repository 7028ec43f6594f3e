"""About how many bytes a queued span keeps alive. This runs on the request path."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

_EMPTY_SPAN = 2500
_ITEM = 80


def weight(span: ReadableSpan) -> int:
    # The public properties copy the attributes, events and links, each under a lock.
    total = _EMPTY_SPAN + _of(span._name) + _of_attributes(span._attributes)
    if message := span._status.description:
        total += _of(message)
    for items in (span._events, span._links):
        if items:
            total += sum(5 * _ITEM + _of(getattr(item, "name", 0)) + _of_attributes(item.attributes) for item in items)
    return total


def _of_attributes(attributes: Any) -> int:
    total = 0
    for name, value in (getattr(attributes, "_dict", attributes) or {}).items():
        total += len(name) + (value.__sizeof__() if type(value) is str else _of(value))
    return total


def _of(value: object) -> int:
    if isinstance(value, str | bytes):
        return value.__sizeof__()
    if isinstance(value, tuple | list):
        return _ITEM + sum(map(_of, value))
    return _ITEM + _of_attributes(value) if isinstance(value, Mapping) else _ITEM
