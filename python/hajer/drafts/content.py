"""A recorded value, read back, and the ways in which it may not be what the application had."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from hajer.conventions import CLIP_SLACK, EXPORTED_CHARS, STORED_CHARS
from hajer.redaction import Redactor

_STAND_IN = re.compile(r"<(?:[A-Za-z_]\w*|too large)>")


class Content(NamedTuple):
    value: Any
    is_clipped: bool


def read(recorded: object, redactor: Redactor, *, is_text: bool = False) -> Content:
    """Redacted, since a file may hold raw spans and a draft is committed."""
    value, is_clipped = recorded, False
    if isinstance(recorded, str):
        is_clipped = any(0 <= limit - len(recorded) < CLIP_SLACK for limit in (STORED_CHARS, EXPORTED_CHARS))
        try:
            if not is_text:
                value, is_clipped = json.loads(recorded, parse_constant=int), False
        except (ValueError, RecursionError):
            value = _start_of(recorded) if is_clipped else recorded
    return Content(redactor.value(value, sys.maxsize // 8), is_clipped)


def _start_of(text: str) -> object:
    """What is left of clipped JSON."""
    with suppress(ImportError, ValueError):
        from pydantic_core import from_json

        if text.startswith(("{", "[")):
            return from_json(text, allow_partial="trailing-strings")
    return text


def marks(place: str, content: Content) -> Iterator[str]:
    if content.is_clipped:
        yield f"{place} was clipped, so its end is missing; complete it"
    yield from _hidden(place, content.value)


def _hidden(place: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _hidden(f"{place}.{key}", key if "[redacted:" in key else item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _hidden(f"{place}[{index}]", item)
    elif value == "…":
        yield f"{place} was clipped; complete it"
    elif isinstance(value, str) and "[redacted:" in value:
        yield f"{place} was redacted; put in a made-up value"
    elif isinstance(value, str) and "~/" in value:
        yield f"{place} has ~, which redaction may have put for a home folder; check it"
    elif isinstance(value, str) and _STAND_IN.fullmatch(value):
        yield f"{place} was not recorded, and {value} stands for it; put in a value, or remove it"
