"""About how many bytes a queued span keeps alive. This runs on the request path."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from hajer.tracing.internals import attributes_of, events_and_links

_EMPTY_SPAN = 2500
_ITEM = 80


def weight(span: ReadableSpan) -> int:
    total = _EMPTY_SPAN + _of(span.name) + _of_attributes(attributes_of(span))
    if message := span.status.description:
        total += _of(message)
    for items in events_and_links(span):
        if items:
            total += sum(5 * _ITEM + _of(getattr(item, "name", 0)) + _of(attributes_of(item)) for item in items)
    return total


def _of_attributes(attributes: Mapping[str, Any]) -> int:
    total = 0
    for name, value in attributes.items():
        total += len(name) + (value.__sizeof__() if type(value) is str else _of(value))
    return total


def _of(value: object) -> int:
    if isinstance(value, str | bytes):
        return value.__sizeof__()
    if isinstance(value, tuple | list):
        return _ITEM + sum(map(_of, value))
    return _ITEM + _of_attributes(value) if isinstance(value, Mapping) else _ITEM
