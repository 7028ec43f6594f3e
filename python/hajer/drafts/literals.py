"""Values as a test must write them, so that the engine passes them on unchanged."""

import json
import re
from typing import Any

# The engine renders braces, loads a file or a package, strips a last newline, and Hajer takes `__` for a CSV column.
_ACTED_ON = re.compile(r"[{}]|^(?:file|package):|\n\Z|__(?:expected|metadata)", re.IGNORECASE)
# Not `$ref`, which the engine follows, nor a name that every JavaScript object has.
_PLAIN_KEY = re.compile(r"(?!__|constructor\Z)\w[\w .-]*")
_LARGEST_EXACT = 2**53 - 1


def is_plain_key(key: str) -> bool:
    return _PLAIN_KEY.fullmatch(key) is not None


def protected(value: Any) -> Any:
    """The value, with a literal in place of each part that would not arrive as it is."""
    if isinstance(value, list):
        return [protected(item) for item in value]
    if isinstance(value, dict):
        if all(map(is_plain_key, value)):
            return {key: protected(item) for key, item in value.items()}
    elif not _would_change(value):
        return value
    # In a config's own text, the engine fills in `{{ env.X }}` wherever it stands.
    return {"$json": re.sub(r"(?<=\{)\{", r"\\u007b", json.dumps(value, ensure_ascii=False))}


def _would_change(value: object) -> bool:
    """JavaScript rounds a large number and makes 40 of 40.0."""
    if isinstance(value, str):
        return _ACTED_ON.search(value) is not None
    return value.is_integer() if isinstance(value, float) else type(value) is int and abs(value) > _LARGEST_EXACT
